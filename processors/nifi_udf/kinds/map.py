"""A function per FlowFile."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, overload

from nifi_udf.calling.parameters import content_argument
from nifi_udf.core.policy import ErrorPolicy, OnError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Udf, declared_relationships
from nifi_udf.kinds.kind import Kind, choose_and_bind, udf_of
from nifi_udf.kinds.variables import FOLDERS, job_binder
from nifi_udf.scripts.catalog import Spec
from nifi_udf.scripts.loading import Script

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class MapSpec(Spec):
    processor: ClassVar[str] = "MapUDF"

    relationships: tuple[str, ...] = ()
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
    spec = MapSpec(declared_relationships(relationships), str(version))
    return spec.decorate(function, ErrorPolicy.of(on_error))


def build(script: Script, settings: Settings) -> Udf:
    bound, spec = choose_and_bind(script, job_binder(settings), MapSpec(), content_argument)
    return udf_of(
        script, bound.function, bound.call, spec.version, relationships=spec.relationships
    )


MAP = Kind(build, FOLDERS)
