"""Metalus's mappings, compiled once. Only the pipeline's own text is parsed, never a value."""

import functools
import operator
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from nifi_udf.calling.parameters import Constant
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.kinds.steps.context import PipelineStepResponse
from nifi_udf.kinds.steps.parameters import as_text
from nifi_udf.kinds.steps.state import State

Resolver = Callable[[State], Any]
Path = Sequence[str | int]

LAST_STEP = "laststepid"

_PREFIX = "[!@#$?&%]"
_ALTERNATIVE = re.compile(r"(?<!\\)\|\|")
_WHOLE = re.compile(rf"({_PREFIX})([^{{].*)", re.DOTALL)
_EMBEDDED = re.compile(rf"(?<!\\)({_PREFIX})\{{([^{{}}]+)\}}")
_ESCAPE = re.compile(rf"\\(?={_PREFIX}\{{|\|\|)")
_SEGMENT = re.compile(r"([^.\[\]]+)|\[(\d{1,9})\]")
_PATH = re.compile(r"[^.\[\]]+(\[\d{1,9}\]|\.[^.\[\]]+)*")
_HINT = "If it is meant as text, put a backslash before"

_INPUT: dict[str, Callable[[FlowFile], Any]] = {
    "content": operator.attrgetter("content"),
    "text": operator.attrgetter("text"),
    "json": FlowFile.json,
}
_RESPONSE_FIELDS = {"primaryReturn": "primary_return", "namedReturns": "named_returns"}
_PART = {"@": ["primary_return"], "#": ["named_returns"], "$": []}


@dataclass(frozen=True)
class Mapper:
    """Compiles the mappings of one pipeline, and refuses a name that can never resolve."""

    pipeline_id: str
    step_ids: Collection[str]
    pipeline_ids: Collection[str]
    credentials: Collection[str]

    def compile(self, value: Any) -> Resolver:
        """A dict or a list is made anew at each call, as a step may change it."""
        if isinstance(value, str):
            return self._alternatives(value)
        if isinstance(value, dict):
            if value.keys() == {"className", "object"}:  # the parameter's annotation is the class
                return self.compile(value["object"])
            fields = {name: self.compile(each) for name, each in value.items()}
            return lambda state: {name: each(state) for name, each in fields.items()}
        if isinstance(value, list):
            return functools.partial(_list, [self.compile(each) for each in value])
        return Constant(value)

    def is_literal(self, value: Any) -> bool:
        """Whether it holds no mapping, at any depth."""
        if isinstance(value, dict | list):
            return all(map(self.is_literal, value.values() if isinstance(value, dict) else value))
        return isinstance(self.compile(value), Constant)

    def _alternatives(self, text: str) -> Resolver:
        parts = _ALTERNATIVE.split(text)
        if len(parts) == 1:
            return self._single(text)
        earlier = [self._single(part.strip(), may_miss=True) for part in parts[:-1]]
        last = self._single(parts[-1].strip())
        if any(isinstance(each, Constant) for each in earlier):
            raise ScriptError(f"in {text!r}, only the last alternative can be text. {_HINT} ||")

        def first(state: State) -> Any:
            for each in earlier:
                if not is_empty(value := each(state)):
                    return value
            return last(state)

        return first

    def _single(self, text: str, *, may_miss: bool = False) -> Resolver:
        if not _EMBEDDED.search(text) and (whole := _WHOLE.fullmatch(text)):
            return self._reference(whole[1], whole[2].strip())
        pieces = _EMBEDDED.split(re.sub(rf"^\\(?={_PREFIX}(?!\{{))", "", text))
        literals = [_ESCAPE.sub("", each) for each in pieces[::3]]
        names = pieces[2::3]
        references = list(map(self._reference, pieces[1::3], names))
        if not references:
            return Constant(literals[0])
        is_alone = literals == ["", ""]

        def interpolate(state: State) -> Any:
            result = literals[0]
            for name, reference, literal in zip(names, references, literals[1:], strict=True):
                if (value := reference(state)) is None:
                    if may_miss:
                        return None
                    raise PropertyError(
                        f"{name!r} has no value to put into {text!r}; give it one, or add an "
                        "alternative after ||"
                    )
                if is_alone and _is_structure(value):
                    return value
                result += as_text(value) + literal
            return result

        return interpolate

    def _reference(self, prefix: str, name: str) -> Resolver:
        def refuse(reason: str) -> ScriptError:
            return ScriptError(f"the mapping {prefix + name!r} {reason}. {_HINT} {prefix}")

        if prefix == "?":
            raise refuse("would map a value again, which is never done; use $ or !")
        if prefix == "&":
            if name not in self.pipeline_ids:
                raise refuse("names no pipeline")
            return Constant(name)
        if prefix == "%":
            if name not in self.credentials:
                raise refuse("names no dynamic property")
            return lambda state: state.credentials[name]
        if not _PATH.fullmatch(name):
            raise refuse("is not a name followed by .fields and [indexes]")
        path: list[str | int] = [key or int(index) for key, index in _SEGMENT.findall(name)]
        if prefix == "!":
            return lambda state: _descend(state.context.globals, path)

        if path[0] == self.pipeline_id and path[0] not in self.step_ids and path[1:]:
            del path[0]
        head, rest = str(path[0]), [*_PART[prefix], *path[1:]]
        if head.lower() == LAST_STEP:
            return lambda state: _descend(state.last, rest)
        if head in self.step_ids:
            return lambda state: _descend(state.context.results.get(head), rest)
        if prefix == "$" and head in _INPUT:
            return lambda state: _descend(_INPUT[head](state.flowfile), rest)
        raise refuse(f"names no step; there are {', '.join(self.step_ids)}")


def is_empty(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


def _is_structure(value: Any) -> bool:
    try:
        return isinstance(to_jsonable_python(value), dict | list)
    except ValueError:
        return not isinstance(value, Exception)


def _list(items: Sequence[Resolver], state: State) -> list[Any]:
    keep = str(state.context.globals.get("dropNoneFromLists")).lower() == "false"
    return [value for each in items if (value := each(state)) is not None or keep]


def _descend(value: Any, path: Path) -> Any:
    position = 0
    while position < len(path) and value is not None:
        key, width = path[position], 1
        if isinstance(key, int):
            is_list = isinstance(value, Sequence) and not isinstance(value, str | bytes)
            value = value[key] if is_list and key < len(value) else None
        elif type(value) is PipelineStepResponse:
            value = _field(value, _RESPONSE_FIELDS.get(key, key))
        elif isinstance(value, Mapping):
            value, width = _entry(value, path[position:])
        else:
            value = _field(value, key)
        position += width
    return value


def _entry(entries: Mapping[Any, Any], path: Path) -> tuple[Any, int]:
    """A name such as `mime.type` has dots of its own, so the longest that exists wins."""
    for width in range(len(path), 0, -1):
        if (key := ".".join(map(str, path[:width]))) in entries:
            return entries[key], width
    return None, 1


def _field(holder: Any, name: str) -> Any:
    if name == "message" and isinstance(holder, Exception):
        return as_text(holder)
    value = None if name.startswith("_") else getattr(holder, name, None)
    return None if callable(value) else value
