"""ReduceUDF: a function over all members of a window, or of a merged FlowFile."""

import contextlib
import functools
import inspect
import pickle
import sys
import typing
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, TypeVar, overload

from nifi_udf.calling.conversion import content_reader, value_converter
from nifi_udf.calling.parameters import Argument, annotation_of
from nifi_udf.calling.results import as_output, converted, each_result
from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.errors import ContentError, Failure, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.policy import ErrorPolicy, OnError
from nifi_udf.core.settings import Settings
from nifi_udf.core.text import CHARACTER_SET
from nifi_udf.core.udf import Input, Outcome, Udf, declared_relationships
from nifi_udf.kinds.kind import Kind, choose_and_bind, udf_of
from nifi_udf.kinds.merged import FAILED_MEMBERS, LIMITS, Members
from nifi_udf.kinds.reduce.groups import KEY, Groups
from nifi_udf.kinds.reduce.windows import GRACE, WINDOW, Part, Window, first_when_interrupted, sort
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
    """The input of one call: the members that share a key, and the FlowFile that they come in."""

    members: Callable[[], Iterable[FlowFile]] = tuple
    key: Hashable = None
    window: Window | None = None
    contents: Callable[[], Iterable[FlowFile]] | None = None  # quicker, with no attributes


class _Once(Iterator[Any]):
    """Members that refuse a second pass, which would find none and give a wrong total."""

    def __init__(self, members: Iterator[Any]) -> None:
        self._members = members
        self._has_ended = self._is_sliced = False

    def __iter__(self) -> "_Once":
        # A reader that takes slices comes back after the end, to learn that there are no more.
        self._is_sliced |= "islice" in sys._getframe(1).f_code.co_names
        if self._has_ended and not self._is_sliced:
            raise RuntimeError(
                "The members have been read already, and an iterator gives them only once; "
                "to go over them again, make the first parameter list[...]"
            )
        return self

    def __next__(self) -> Any:
        try:
            return next(self._members)
        except StopIteration:
            self._has_ended = True
            raise


class _Reducer:
    """Calls the function once with all of an input's members, or once for each key."""

    def __init__(self, script: Script, settings: Settings) -> None:
        self._settings = settings
        self._files = script.files
        self._read: Callable[[FlowFile], Any] = lambda member: member
        self._as_key: Callable[[Any], Hashable] = lambda text: text  # for an attribute
        binder = job_binder(script, settings)
        binder.variables["KEY"] = _key
        binder.provide = self._provide
        self.bound, self.spec = choose_and_bind(script, binder, ReduceSpec(), self._subject)

    def __call__(self, item: Input) -> Any:
        if isinstance(part := item.evaluated, Part):
            return self._reduce(item, part) if part.is_sorted else self._sort(item, part)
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
        with contextlib.closing(Groups(item.flowfile.character_set)) as groups:
            groups.fill(members, functools.partial(self._key_of, item))
            for key in groups.offsets:
                own = functools.partial(groups.members, key)
                group = _Group(item.flowfile, item.evaluated, members=own, key=key)
                for result in each_result(self.bound.call(group)):
                    yield _with_attributes(result, item, {KEY: key})

    def _key_of(self, item: Input, member: FlowFile) -> Hashable:
        if callable(key := self.spec.key):
            present = self.bound.present
            return key(present(item, member) if present else self._convert(member))
        if key is None or key not in member.attributes:
            raise ContentError(
                f"The member {member.filename!r} has no attribute {key!r} to group by; "
                "only the Merge Format 'FlowFile Stream, v3' keeps attributes"
            )
        return self._as_key(member.attributes[key])

    def _sort(self, item: Input, part: Part) -> bytes:
        function = self.bound.function

        def failed(error: Exception) -> Outcome:
            failure = Failure.of(error, self._files, function.location)
            return Outcome([], failure=failure, skip=function.policy.skip_rule(error))

        members = zip(part.offsets, part.members(item), strict=True)
        found = sort(members, functools.partial(self._key_in_window, item), failed)
        for group in found.groups if part.is_repeated else ():
            own = replace(part, offsets=group.offsets, is_sorted=True)
            group.first = first_when_interrupted(own, item)
        return pickle.dumps(found)

    def _reduce(self, item: Input, part: Part) -> Any:
        members = functools.partial(part.members, item)
        key = self._key_in_window(item, next(members())) if callable(self.spec.key) else None
        attributes = item.flowfile.attributes
        key = self._as_key(attributes.get(KEY)) if key is None else key
        flowfile = FlowFile(b"", attributes, item.flowfile.character_set)
        contents = functools.partial(members, with_attributes=False)
        return self.bound.call(
            _Group(flowfile, part, members=members, key=key, window=part.window, contents=contents)
        )

    def _key_in_window(self, item: Input, member: FlowFile) -> Hashable:
        """Raises for a member that the function couldn't read, or that has no key."""
        key, present = self.spec.key, self.bound.present
        value = self._read(member)
        if callable(key):
            if (found := key(present(item, member) if present else value)) in (None, ""):
                raise ContentError(f"The member has no key: the key function gave {found!r}")
            return found
        if key is None:
            return None
        if (text := member.attributes.get(key)) == "":
            raise ContentError(f"The member has no key: its attribute {key!r} is empty")
        if text is None:
            raise ContentError(
                f"The member has no attribute {key!r} to group by; set it before this processor, "
                f"or read the content with a function, as in key=lambda member: member[{key!r}]"
            )
        return self._as_key(text)

    def _convert(self, member: FlowFile) -> Any:
        try:
            return self._read(member)
        except ContentError as error:
            raise ContentError(f"In the member {member.filename!r}: {error}") from None

    def _provide(self, function: Function, parameter: inspect.Parameter) -> Argument | None:
        """`key` and `window`, which win over a parameter's default."""
        key = function.spec.key if isinstance(function.spec, ReduceSpec) else None
        if parameter.name == "key" and key is not None:
            if isinstance(key, str) and (wanted := annotation_of(function, parameter)) is not str:
                self._as_key = value_converter(key, wanted)
            return _key
        if parameter.name != "window":
            return None
        if self._settings[WINDOW]:
            return lambda group: group.window
        if parameter.default is parameter.empty and annotation_of(function, parameter) is Window:
            raise ScriptError("it takes a Window, so set the property Window, such as to '1 min'")
        return None

    def _subject(self, function: Function, annotation: Any) -> Argument:
        """The first argument: the members, each converted to the annotated type."""
        origin = typing.get_origin(annotation) or annotation
        if origin not in (inspect.Parameter.empty, Any, Iterator, Iterable, Generator, list):
            raise ScriptError("its first parameter gets the members, so make it Iterator[...]")
        self._read = content_reader((*typing.get_args(annotation), Any)[0])
        takes_flowfiles = self._read in (content_reader(Any), content_reader(FlowFile))

        def source(group: Any) -> Any:
            members: Iterator[Any] = (
                map(self._read, group.contents())
                if group.contents and not takes_flowfiles
                else map(self._convert, group.members())
            )
            return list(members) if origin is list else _Once(members)

        return source


def _with_attributes(result: Any, item: Input, ours: Mapping[str, Any]) -> Output:
    """A result as an Output that has our attributes, unless it sets them itself."""
    output = as_output(result, item.flowfile)
    return replace(output, attributes={**ours, **as_attributes(output.attributes or {})})


def _key(group: _Group) -> Hashable:
    return group.key


def build(script: Script, settings: Settings) -> Udf:
    reducer = _Reducer(script, settings)
    udf = udf_of(
        script,
        reducer.bound.function,
        reducer,
        reducer.spec.version,
        relationships=reducer.spec.relationships,
        stale=("mime.type", "record.count"),
    )
    # To skip a merged FlowFile for one key's error would drop all its other keys.
    has_all_keys = reducer.spec.key is not None and not settings[WINDOW]
    return replace(udf, policy=replace(udf.policy, final=())) if has_all_keys else udf


REDUCE = Kind(
    build, (WINDOW, GRACE, *FOLDERS, FAILED_MEMBERS, *LIMITS), advanced=(*FOLDERS, CHARACTER_SET)
)
