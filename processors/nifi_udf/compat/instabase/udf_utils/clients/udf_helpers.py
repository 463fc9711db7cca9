"""A FlowFile needs no ibmsg envelope, so these pass the content through."""


def get_output_ibmsg(
    input_filepath: str, step_folder: str, content: str | bytes
) -> tuple[bytes, None]:
    return get_output_ibmsg_from_ibdoc(step_folder, content), None


def get_output_ibmsg_from_ibdoc(step_folder: str, serialized: str | bytes) -> bytes:
    return serialized.encode() if type(serialized) is str else bytes(serialized)  # type: ignore[arg-type]
