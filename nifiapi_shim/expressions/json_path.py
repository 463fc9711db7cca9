"""The common part of Jayway's JsonPath, whose results differ from those of RFC 9535."""

import json
import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from nifiapi_shim.expressions.json_text import dumps, refuse_constant
from nifiapi_shim.expressions.values import EXPRESSION_ERROR, Value, text
from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.java.record import BLANK

Place = tuple[Any, Any]  # a container, and a key in it

_STEP = re.compile(
    r"""(?P<deep>\.(?=\.[^.]))?(?:
        (?P<all>\.\*|\.?\[\*\])
      | \.(?P<name>[^.\[\]()\s*]+)(?![^.\[])
      | \.?\[\s*(?P<quote>['"])(?P<quoted>[^'"\\]*)(?P=quote)\s*\]
      | \.?\[(?P<indexes>\s*-?\d+\s*(?:,\s*-?\d+\s*)*)\]
      | \.?\[(?P<slice>-?\d+:|:-?\d+|\d+:\d+)\]
      | \.?\[\?\((?P<filter>[^()]*)\)\]
    )""",
    re.VERBOSE,
)
_CONDITION = re.compile(
    r"""\s*@((?:\.[\w-]+)*)\s*(?:(==|!=|<=|>=|<|>)\s*('[^'\\]*'|"[^"\\]*"|[-\d.]+|true|false|null))?\s*"""
)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_MISSING = object()


class _NotFound(Exception):
    pass


class Step(NamedTuple):
    keys: Callable[[Any], Iterable[Any]]  # those of a value that the step selects
    definite: bool
    deep: bool


def is_json(subject: str) -> bool:
    trimmed = subject.strip(BLANK)
    try:
        return trimmed[:1] + trimmed[-1:] in ("[]", "{}") and _parse(trimmed) is not None
    except JavaError:
        return False


def compile_path(path: str) -> list[Step]:
    if not (path := path.strip()) or path.endswith("."):
        raise JavaError(EXPRESSION_ERROR, f"Invalid JSON Path expression: {path}")
    rest, steps = path[1:] if path[0] in "$@" else f".{path}", []
    while rest:
        if not (match := _STEP.match(rest)):
            raise NotEmulated(f"{rest} in a JsonPath")
        steps.append(_step(match))
        rest = rest[match.end() :]
    return steps


def read(subject: str, path: str) -> str:
    measured = re.sub(r"\.(length|size)\(\)$", "", path)
    steps = compile_path(measured)
    definite = all(step.definite for step in steps)
    if measured != path and not definite:
        raise NotEmulated(f"a function after the indefinite JsonPath {measured}")
    try:
        found = [container[key] for container, key in _find([_parse(subject)], steps)]
    except _NotFound:
        return ""
    result: Any = found[0] if definite else found
    if measured != path:
        return str(len(result)) if isinstance(result, dict | list) else ""
    while isinstance(result, list) and len(result) == 1:
        result = result[0]
    return dumps(result) if isinstance(result, dict | list) else text(result) or ""


def delete(subject: str, path: str) -> str:
    root = [_parse(subject)]
    places = _places(root, path)
    for container, key in sorted(places, key=lambda at: -at[1] if isinstance(at[1], int) else 0):
        del container[key]
    return dumps(root[0]) if root else ""


def set_value(subject: str, path: str, value: Value) -> str:
    root = [_parse(subject)]
    for container, key in _places(root, path):
        if container is root:
            return ""
        container[key] = _scalar(value)
    return dumps(root[0])


def add(subject: str, path: str, value: Value) -> str:
    root = [_parse(subject)]
    for container, key in _places(root, path):
        if not isinstance(container[key], list | None):
            return ""
        if container[key] is not None:
            container[key].append(_scalar(value))
    return dumps(root[0])


def put(subject: str, path: str, name: str, value: Value) -> str:
    root = [_parse(subject)]
    targets = [container[key] for container, key in _places(root, path)]
    if not targets or not all(isinstance(target, dict | None) for target in targets):
        return ""
    for target in targets:
        if target is not None:
            target[name] = _scalar(value)
    return dumps(root[0])


def _scalar(value: Value) -> Value:
    if not isinstance(value, str | int | float | None):
        raise NotEmulated("a date as a value in JSON")
    return value


def _parse(subject: str) -> Any:
    """Like Jackson, this stops after the first value."""
    try:
        return json.JSONDecoder(parse_constant=refuse_constant).raw_decode(subject.lstrip())[0]
    except ValueError:
        raise JavaError(EXPRESSION_ERROR, "Subject is empty or contains invalid JSON") from None


def _places(root: list[Any], path: str) -> list[Place]:
    try:
        return _find(root, compile_path(path))
    except _NotFound:
        return []


def _find(root: list[Any], steps: list[Step]) -> list[Place]:
    """What is missing is an error up to the first indefinite step, and passed over after it."""
    places: list[Place] = [(root, 0)]
    definite = True
    for step in steps:
        values = [container[key] for container, key in places]
        if step.deep:
            values = [each for value in values for each in _descendants(value)]
        places = [(value, key) for value in values for key in step.keys(value)]
        definite &= step.definite
        if definite and not places:
            raise _NotFound
    return places


def _descendants(value: Any) -> Iterator[Any]:
    yield value
    for key in _all_keys(value):
        yield from _descendants(value[key])


def _step(match: re.Match[str]) -> Step:
    name = match["name"] or match["quoted"]
    deep = bool(match["deep"])
    if deep and name is None:
        raise NotEmulated(f"{match[0]} in a JsonPath")
    if name is not None:
        return Step(lambda v: [name] if isinstance(v, dict) and name in v else [], not deep, deep)
    if match["all"]:
        return Step(_all_keys, False, deep)
    if match["filter"] is not None:
        return Step(partial(_filtered, match["filter"]), False, deep)
    if match["slice"]:
        part = slice(*(int(end) if end else None for end in match["slice"].split(":")))
        return Step(lambda v: range(len(v))[part] if isinstance(v, list) else [], False, deep)
    indexes = [int(each) for each in match["indexes"].split(",")]
    return Step(partial(_indexed, indexes), len(indexes) == 1, deep)


def _all_keys(value: Any) -> Iterable[Any]:
    if isinstance(value, list):
        return range(len(value))
    return list(value) if isinstance(value, dict) else ()


def _indexed(indexes: list[int], value: Any) -> list[int]:
    size = len(value) if isinstance(value, list) else 0
    return [index % size for index in indexes if -size <= index < size]


def _filtered(conditions: str, value: Any) -> list[int]:
    if not isinstance(value, list):
        raise NotEmulated("a JsonPath filter on something other than an array")
    choices = [each.split("&&") for each in conditions.split("||")]
    return [
        index
        for index, item in enumerate(value)
        if any(all(_holds(condition, item) for condition in choice) for choice in choices)
    ]


def _holds(condition: str, item: Any) -> bool:
    if not (match := _CONDITION.fullmatch(condition)):
        raise NotEmulated(f"{condition} in a JsonPath filter")
    names, sign, literal = match.groups()
    for name in names.split(".")[1:]:
        item = item.get(name, _MISSING) if isinstance(item, dict) else _MISSING
    if not sign:
        return item is not _MISSING
    wanted = literal[1:-1] if literal[0] in "'\"" else _parse(literal)
    kinds = {float if type(each) is int else type(each) for each in (item, wanted)}
    if kinds == {str, float}:
        raise NotEmulated(f"comparing text with a number, as {condition} does in a JsonPath filter")
    if sign in _COMPARISONS:
        return kinds in ({str}, {float}) and _COMPARISONS[sign](item, wanted)
    return (len(kinds) == 1 and item == wanted) == (sign == "==")
