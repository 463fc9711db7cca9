"""A result that says more than its content."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeVar

from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.errors import Rejected, ResultError
from nifi_udf.core.udf import FAILURE

T = TypeVar("T")


@dataclass(slots=True)
class Output:
    """One outgoing FlowFile.

    Args:
        content: Bytes or text; a dict, list or model, for JSON; or an open file or an iterator
            of chunks, which is streamed. None keeps the input's content without copying it.
        attributes: Set on top of the input's. A value of None removes the attribute.
        filename: The `filename` attribute.
        relationship: `success`, or one that the function declares. `failure` sends the input
            there with these attributes, in place of all outputs.
    """

    content: Any = None
    attributes: Mapping[str, Any] | None = None
    _: KW_ONLY
    filename: str | None = None
    relationship: str = "success"


def unless_failure(result: T) -> T:
    """The result, unless it is an Output for `failure`, which raises Rejected."""
    if isinstance(result, Output) and result.relationship == FAILURE:
        if result.content is not None:
            raise ResultError("An Output for failure keeps the input's content, so give it none")
        named = {} if result.filename is None else {"filename": result.filename}
        raise Rejected(as_attributes(result.attributes or {}) | as_attributes(named))
    return result
