"""A function per FlowFile."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, overload

from nifi_udf.calling.lists import ListSubject
from nifi_udf.calling.parameters import Argument, content_argument
from nifi_udf.core.policy import ErrorPolicy, OnError
from nifi_udf.core.settings import Settings
from nifi_udf.core.text import CHARACTER_SET
from nifi_udf.core.udf import Udf, declared_relationships
from nifi_udf.kinds.kind import Kind, choose_and_bind, udf_of
from nifi_udf.kinds.variables import FOLDERS, job_binder
from nifi_udf.scripts.catalog import Function, Spec
from nifi_udf.scripts.loading import Script

F = TypeVar("F", bound=Callable[..., Any])

BATCH_SIZE = 1_000


@dataclass(frozen=True)
class MapSpec(Spec):
    processor: ClassVar[str] = "MapUDF"
    needs_result: ClassVar[bool] = True

    relationships: tuple[str, ...] = ()
    version: str = ""
    batch_size: int | None = None  # of the list, if the function takes one


@overload
def map_udf(function: F, /) -> F: ...
@overload
def map_udf(
    *,
    relationships: Iterable[str] = (),
    on_error: OnError = None,
    version: str = "",
    batch: bool = False,
    batch_size: int | None = None,
) -> Callable[[F], F]: ...
def map_udf(
    function: F | None = None,
    /,
    *,
    relationships: Iterable[str] = (),
    on_error: OnError = None,
    version: str = "",
    batch: bool = False,
    batch_size: int | None = None,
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
        batch: The function takes a list of inputs, and gives one result for each, in order.
        batch_size: The most inputs in that list. By default 1,000.
    """
    if batch_size is not None and not (batch and type(batch_size) is int and batch_size > 0):
        raise ValueError("batch_size must be a whole number above 0, and needs batch=True")
    size = (batch_size or BATCH_SIZE) if batch else None
    spec = MapSpec(declared_relationships(relationships), str(version), size)
    return spec.decorate(function, ErrorPolicy.of(on_error))


def build(script: Script, settings: Settings) -> Udf:
    binder = job_binder(script, settings)
    lists = ListSubject(binder)

    def subject(function: Function, annotation: Any) -> Argument:
        takes_list = getattr(function.spec, "batch_size", None)
        return (lists if takes_list else content_argument)(function, annotation)

    (function, call, _), spec = choose_and_bind(script, binder, MapSpec(), subject)
    list_call = spec.batch_size and lists.list_call(function, call, spec.batch_size)
    return udf_of(
        script, function, call, spec.version, relationships=spec.relationships, list_call=list_call
    )


MAP = Kind(build, FOLDERS, advanced=(*FOLDERS, CHARACTER_SET))
