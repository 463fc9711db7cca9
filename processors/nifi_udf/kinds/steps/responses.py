"""From what a step returns to a response, and from a response to a FlowFile."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from types import GeneratorType
from typing import Any

from pydantic_core import to_jsonable_python

from nifi_udf.calling.results import is_many
from nifi_udf.core.copies import as_yielded
from nifi_udf.core.errors import LimitError, ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output, unless_failure
from nifi_udf.kinds.steps.context import PipelineStepResponse
from nifi_udf.kinds.steps.parameters import as_text

GLOBALS = "$globals."
MAX_ITEMS = 1_000_000

_AS_IT_IS = (str, bytes, bytearray, memoryview, dict, list, FlowFile)


def response_of(result: Any, *, lazy: bool = False) -> PipelineStepResponse:
    """Unless `lazy`, an iterator becomes a list, since several steps may read it."""
    response = result if isinstance(result, PipelineStepResponse) else PipelineStepResponse(result)
    primary, named = response.primary_return, response.named_returns
    if isinstance(unless_failure(primary), Output):
        raise ResultError("A step returns a value or a PipelineStepResponse, not an Output")
    if named is not None and not isinstance(named, (dict, Mapping)):  # dict is the quick test
        raise ResultError(f"named_returns must be a dict, not {type(named).__name__}")
    if lazy or not (is_many(primary) or (named and any(map(is_many, named.values())))):
        return response
    named = named and {name: _rereadable(each) for name, each in named.items()}
    return PipelineStepResponse(_rereadable(primary), named)


def _rereadable(value: Any) -> Any:
    return listed(value) if is_many(value) else value


def listed(items: Iterable[Any]) -> list[Any]:
    first = itertools.islice(items, MAX_ITEMS + 1)
    found = as_yielded(first) if type(items) is GeneratorType else list(first)
    if len(found) > MAX_ITEMS:
        raise LimitError(f"A step gave more than {MAX_ITEMS:,} items; put more into each")
    return found


def fork_items(primary: Any) -> Iterator[Any]:
    # Text, a dict and a model can be iterated too, but never with the meaning intended.
    is_one = isinstance(primary, str | bytes | Mapping) or hasattr(primary, "model_dump")
    if is_one or not isinstance(primary, Iterable):
        found = "no value" if primary is None else f"a {type(primary).__name__}"
        raise ResultError(f"A fork needs a list of items, but got {found}")
    return iter(primary)


def branch_taken(primary: Any, declared: Collection[str]) -> str:
    try:
        name = primary if type(primary) is str else as_text(primary)
    except ValueError:
        name = f"a {type(primary).__name__}"
    if name not in declared:
        raise ResultError(
            f"The branch gave {name[:100]!r}, which is not one of its results "
            f"({', '.join(declared) or 'it has none'}); add it to branch_results"
        )
    return name


def attribute_name(name: str) -> str:
    """That of a named result."""
    if not isinstance(name, str) or "$" not in name:
        return name
    if name.startswith("$globalLink."):
        raise ResultError(f"{name} would be mapped again, which is never done; use {GLOBALS}NAME")
    return name.removeprefix(GLOBALS).removeprefix("$")


def attributes_of(named: Mapping[str, Any] | None) -> dict[str, Any]:
    return {attribute_name(name): value for name, value in named.items()} if named else {}


def output_of(primary: Any, attributes: dict[str, Any]) -> Output:
    if primary is None or isinstance(primary, _AS_IT_IS) or hasattr(primary, "read"):
        return Output(primary, attributes)
    try:
        plain = to_jsonable_python(primary)
    except ValueError:
        return Output(primary, attributes)  # Results will explain
    if isinstance(plain, _AS_IT_IS):
        return Output(plain, attributes)
    return Output(as_text(primary), {"mime.type": "application/json"} | attributes)
