"""A function per FlowFile."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar, overload

from nifi_udf.calling.conversion import content_reader
from nifi_udf.calling.parameters import Argument
from nifi_udf.core.policy import ErrorPolicy, OnError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Udf, declared_relationships
from nifi_udf.kinds.kind import Kind, choose_and_bind, version_of
from nifi_udf.kinds.variables import FOLDERS, flow_binder, record_variable
from nifi_udf.scripts.catalog import Spec
from nifi_udf.scripts.loading import Script

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class MapSpec(Spec):
    processor: ClassVar[str] = "MapUDF"

    relationships: tuple[str, ...] = ()
    policy: ErrorPolicy = field(default_factory=ErrorPolicy)
    version: str = ""


@overload
def map_udf(function: F, /) -> F: ...
@overload
def map_udf(
    *, relationships: Iterable[str] = (), on_error: OnError = None, version: str = ""
) -> Callable[[F], F]: ...
def map_udf(
    function: F | None = None,
    /,
    *,
    relationships: Iterable[str] = (),
    on_error: OnError = None,
    version: str = "",
) -> F | Callable[[F], F]:
    """Mark a function for MapUDF. It stays the same function, so a test can call it.

    >>> @map_udf
    ... def shout(text: str):
    ...     return text.upper()
    >>> shout("hello")
    'HELLO'

    Args:
        relationships: Those that its outputs may name, besides `success`.
        on_error: `Retry`, `Skip` and `Fail` matchers. By default an error fails the input.
        version: For the attribute `udf.version`. By default a hash of the script's code.
    """
    spec = MapSpec(declared_relationships(relationships), ErrorPolicy.of(on_error), str(version))
    return spec.attach if function is None else spec.attach(function)


def build(script: Script, settings: Settings) -> Udf:
    binder = flow_binder(settings, record_variable(settings))
    function, spec, call = choose_and_bind(script, settings, binder, MapSpec(), content_source)
    return Udf(
        name=function.name,
        version=spec.version or version_of(script, function.name),
        call=call,
        location=function.location,
        files=script.files,
        relationships=spec.relationships,
        policy=spec.policy,
        is_async=function.is_async,
    )


def content_source(annotation: Any) -> Argument:
    read = content_reader(annotation)
    return lambda item: read(item.flowfile)


MAP = Kind(build, FOLDERS)
