"""ReduceUDF: a function over all members of a merged FlowFile."""

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar, overload

from nifi_udf.calling.conversion import content_reader
from nifi_udf.calling.parameters import Argument
from nifi_udf.calling.results import as_output, converted, each_result
from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.errors import ContentError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.policy import ErrorPolicy, OnError
from nifi_udf.core.settings import Settings
from nifi_udf.core.text import CHARACTER_SET
from nifi_udf.core.udf import Input, Udf, declared_relationships
from nifi_udf.kinds.kind import Kind, choose_and_bind, udf_of
from nifi_udf.kinds.merged import FAILED_MEMBERS, LIMITS, Members
from nifi_udf.kinds.reduce.groups import Groups
from nifi_udf.kinds.variables import FOLDERS, job_binder
from nifi_udf.scripts.catalog import Function, Spec
from nifi_udf.scripts.loading import Script

F = TypeVar("F", bound=Callable[..., Any])
Key = str | Callable[[Any], Hashable] | None


@dataclass(frozen=True)
class ReduceSpec(Spec):
    processor: ClassVar[str] = "ReduceUDF"
    needs_result: ClassVar[bool] = True

    key: Key = None
    relationships: tuple[str, ...] = ()
    version: str = ""


@overload
def reduce_udf(function: F, /) -> F: ...
@overload
def reduce_udf(
    *,
    key: Key = None,
    relationships: Iterable[str] = (),
    on_error: OnError = None,
    version: str = "",
) -> Callable[[F], F]: ...
def reduce_udf(
    function: F | None = None,
    /,
    *,
    key: Key = None,
    relationships: Iterable[str] = (),
    on_error: OnError = None,
    version: str = "",
) -> F | Callable[[F], F]:
    """Mark a function for ReduceUDF. The other options are those of `map_udf`.

    >>> @reduce_udf
    ... def total(numbers: Iterator[int]):
    ...     return {"total": sum(numbers)}
    >>> total(iter([1, 2]))
    {'total': 3}

    Args:
        key: An attribute's name, or a function of a member as the iterator gives it. There is
            then one call for each value, which a parameter named `key` receives.
    """
    if not (key is None or isinstance(key, str) or callable(key)):
        raise TypeError(f"key takes an attribute's name or a function, not {key!r}")
    spec = ReduceSpec(key, declared_relationships(relationships), str(version))
    return spec.decorate(function, ErrorPolicy.of(on_error))


@dataclass(slots=True)
class _Group(Input):
    """The input of one call: the merged FlowFile, and the members that share a key."""

    members: Callable[[], Iterable[FlowFile]] = tuple
    key: Hashable = None


class _Reducer:
    """Calls the function once with all of an input's members, or once for each key."""

    def __init__(self, script: Script, settings: Settings) -> None:
        self._convert: Callable[[FlowFile], Any] = lambda member: member
        binder = job_binder(script, settings)
        binder.variables["KEY"] = _key
        binder.provide = _key_in_place_of_default
        self.bound, self.spec = choose_and_bind(script, binder, ReduceSpec(), self._subject)
        self._settings = settings

    def __call__(self, item: Input) -> Any:
        members = Members(item.flowfile, self._settings)

        def with_counts(result: Any) -> Output:
            members.check()
            return _with_attributes(result, item, members.left_out())

        if self.spec.key is None:
            result = self.bound.call(
                _Group(item.flowfile, item.evaluated, members=members.__iter__)
            )
        else:
            result = self._per_key(item, members)
        return converted(result, with_counts, members.check)

    def _per_key(self, item: Input, members: Members) -> Iterator[Output]:
        with contextlib.closing(Groups()) as groups:
            groups.fill(members, functools.partial(self._key_of, item))
            for key in groups.offsets:
                own = functools.partial(groups.members, key)
                group = _Group(item.flowfile, item.evaluated, members=own, key=key)
                for result in each_result(self.bound.call(group)):
                    yield _with_attributes(result, item, {"reduce.key": key})

    def _key_of(self, item: Input, member: FlowFile) -> Hashable:
        if callable(key := self.spec.key):
            present = self.bound.present
            return key(present(item, member) if present else self._convert(member))
        if key is None or key not in member.attributes:
            raise ContentError(
                f"The member {member.filename!r} has no attribute {key!r} to group by; "
                "only the Merge Format 'FlowFile Stream, v3' keeps attributes"
            )
        return member.attributes[key]

    def _subject(self, function: Function, annotation: Any) -> Argument:
        """The first argument: the members, each converted to the annotated type."""
        origin = typing.get_origin(annotation) or annotation
        if origin not in (inspect.Parameter.empty, Any, Iterator, Iterable, Generator, list):
            raise ScriptError("its first parameter gets the members, so make it Iterator[...]")
        read = content_reader((*typing.get_args(annotation), Any)[0])

        def convert(member: FlowFile) -> Any:
            try:
                return read(member)
            except ContentError as error:
                raise ContentError(f"In the member {member.filename!r}: {error}") from None

        def source(group: Any) -> Any:
            members = map(convert, group.members())
            return list(members) if origin is list else members

        self._convert = convert
        return source


def _with_attributes(result: Any, item: Input, ours: Mapping[str, Any]) -> Output:
    """A result as an Output that has our attributes, unless it sets them itself."""
    output = as_output(result, item.flowfile)
    return replace(output, attributes={**ours, **as_attributes(output.attributes or {})})


def _key(group: _Group) -> Hashable:
    return group.key


def _key_in_place_of_default(function: Function, parameter: inspect.Parameter) -> Argument | None:
    has_key = isinstance(function.spec, ReduceSpec) and function.spec.key is not None
    return _key if has_key and parameter.name == "key" else None


def build(script: Script, settings: Settings) -> Udf:
    reducer = _Reducer(script, settings)
    return udf_of(
        script,
        reducer.bound.function,
        reducer,
        reducer.spec.version,
        relationships=reducer.spec.relationships,
        stale=("mime.type", "record.count"),
    )


REDUCE = Kind(build, (*FOLDERS, FAILED_MEMBERS, *LIMITS), advanced=(*FOLDERS, CHARACTER_SET))
