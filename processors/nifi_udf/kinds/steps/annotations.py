"""Marks functions as steps. These only record: the library reports all mistakes together."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar, TypeVar

from nifi_udf.scripts.catalog import Spec

F = TypeVar("F")
C = TypeVar("C", bound=type)


@dataclass(frozen=True)
class StepParameter:
    """Overrides what the signature says of a parameter. It goes inside `Annotated`.

    Args:
        type_override: The template's type. A `script` is never mapped or evaluated.
        required: By default, whether the signature has no default and doesn't allow None.
        default_value: Used in place of the signature's default.
        language: That of a script.
        class_name: That of an object.
        parameter_type: The type's name in the template.
        description: By default, from the docstring.
        content: Take the FlowFile's content, in place of a property.
    """

    type_override: str | None = None
    required: bool | None = None
    default_value: Any = field(default=None, hash=False)
    language: str | None = None
    class_name: str | None = None
    parameter_type: str | None = None
    description: str | None = None
    _: KW_ONLY
    content: bool = False


@dataclass(frozen=True)
class StepSpec(Spec):
    """What the decorators on one function have said, in any order. A class has an empty one."""

    processor: ClassVar[str] = "StepGroup"

    marked: bool = False
    id: str = ""
    display_name: str = ""
    description: str = ""
    type: str = "Pipeline"
    category: str = ""
    tags: tuple[str, ...] = ()
    parameters: Mapping[str, StepParameter] = field(default_factory=dict)
    primary_type: Any = None
    secondary_types: Mapping[str, Any] | None = None
    branch_results: tuple[Any, ...] = ()


def step_object(cls: C | None = None) -> C:
    """Mark a class as holding steps. Unmarked classes are skipped.

    If a step takes `self`, the class is made once at each start, with no arguments.
    """
    if not isinstance(cls, type):
        raise TypeError(
            "@step_object goes on a class, with no parentheses; mark its functions with "
            "@step_function(...)"
        )
    return StepSpec().attach(cls)


def step_function(
    id: str,
    display_name: str = "",
    description: str = "",
    type: str = "Pipeline",
    category: str = "",
    tags: Iterable[str] = ("batch",),
) -> Callable[[F], F]:
    """Mark a function of a `step_object` as a step. It stays the same function.

    Args:
        id: A GUID that no other step has.
        display_name: By default, from the function's name.
        description: By default, from the docstring.
        type: `Pipeline`, `branch`, `fork`, `join` or `step-group`, in any case.
        category: The group that it is listed in. By default, the class's name.
        tags: For the template.
    """
    if callable(id):
        raise TypeError('step_function needs an id: @step_function("a GUID", ...)')
    return _recording(
        marked=True,
        id=id,
        display_name=display_name,
        description=description,
        type=type,
        category=category,
        tags=(tags,) if isinstance(tags, str) else tuple(tags),
    )


def step_parameters(
    parameters: Mapping[str, StepParameter] | None = None, /, **more: StepParameter
) -> Callable[[F], F]:
    """Give several parameters their `StepParameter`. One inside `Annotated` wins."""
    return _recording(parameters={**(parameters or {}), **more})


def step_results(
    primary_type: Any, secondary_types: Mapping[str, Any] | None = None
) -> Callable[[F], F]:
    """Say what a step's `PipelineStepResponse` holds, as types or as their names."""
    return _recording(primary_type=primary_type, secondary_types=secondary_types)


def branch_results(*names: str) -> Callable[[F], F]:
    """List what a branch may return. By default, from a `bool`, `Literal` or enum return type."""
    if len(names) == 1 and isinstance(listed := names[0], list | tuple):
        names = tuple(listed)
    return _recording(branch_results=names)


def _recording(**fields: Any) -> Callable[[F], F]:
    def record(target: F) -> F:
        function = getattr(target, "__func__", target)  # under staticmethod or classmethod
        earlier = getattr(function, "__udf__", None)
        replace(earlier if isinstance(earlier, StepSpec) else StepSpec(), **fields).attach(function)
        return target

    return record
