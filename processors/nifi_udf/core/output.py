"""A result that says more than its content."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(slots=True)
class Output:
    """One outgoing FlowFile.

    Args:
        content: Bytes or text; a dict, list or model, for JSON; or an open file or an iterator
            of chunks, which is streamed. None keeps the input's content without copying it.
        attributes: Set on top of the input's. A value of None removes the attribute.
        filename: The `filename` attribute.
        relationship: `success`, or one that the function declares.
    """

    content: Any = None
    attributes: Mapping[str, Any] | None = None
    _: KW_ONLY
    filename: str | None = None
    relationship: str = "success"
