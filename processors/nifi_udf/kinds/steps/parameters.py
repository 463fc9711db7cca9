"""What a signature and its overrides say of each parameter."""

import enum
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic_core import to_json, to_jsonable_python

from nifi_udf.calling.conversion import value_converter
from nifi_udf.calling.parameters import annotation_of
from nifi_udf.core import json
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.masked_output import without_secrets
from nifi_udf.kinds.steps.annotations import StepParameter
from nifi_udf.kinds.steps.docstrings import description_of
from nifi_udf.scripts.catalog import Function

EMPTY: Any = inspect.Parameter.empty


@dataclass(frozen=True)
class Hint:
    """An annotation, with `Annotated` and `Optional` taken off."""

    type: Any
    optional: bool = False
    metadata: tuple[Any, ...] = ()

    @classmethod
    def of(cls, annotation: Any) -> "Hint":
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is Annotated:
            inner = cls.of(arguments[0])
            return cls(inner.type, inner.optional, inner.metadata + arguments[1:])
        if origin in (typing.Union, types.UnionType) and types.NoneType in arguments:
            others = tuple(each for each in arguments if each is not types.NoneType)
            inner = cls.of(typing.Union[others])  # noqa: UP007
            return cls(inner.type, True, inner.metadata)
        return cls(annotation)

    @property
    def choices(self) -> tuple[Any, ...]:
        if self.type is bool:
            return True, False
        if typing.get_origin(self.type) is Literal:
            return tuple(each for each in typing.get_args(self.type) if each is not None)
        return tuple(self.type) if isinstance(self.type, enum.EnumMeta) else ()

    @property
    def item(self) -> Any:
        """The annotation of a list's items."""
        return next(iter(typing.get_args(self.type)), EMPTY)


@dataclass(frozen=True)
class Parameter:
    function: Function
    name: str
    annotation: Any
    hint: Hint
    default: Any  # the signature's, or EMPTY
    override: StepParameter

    @classmethod
    def of(
        cls, function: Function, declared: inspect.Parameter, listed: Mapping[str, StepParameter]
    ) -> "Parameter":
        annotation = annotation_of(function, declared)
        if annotation is EMPTY and isinstance(declared.default, int | float):
            annotation = type(declared.default)
        hint = Hint.of(annotation)
        marks = *hint.metadata, listed.get(declared.name), StepParameter()
        override = next(each for each in marks if isinstance(each, StepParameter))
        return cls(function, declared.name, annotation, hint, declared.default, override)

    @property
    def description(self) -> str:
        """From the override, a pydantic `Field` or the docstring."""
        marks = self.override, *self.hint.metadata
        given = (getattr(each, "description", None) for each in marks)
        return str(next(filter(None, given), None) or description_of(self.function.call, self.name))

    @property
    def required(self) -> bool:
        if self.override.required is not None:
            return bool(self.override.required)
        has_default = self.default is not EMPTY or self.override.default_value is not None
        return not (has_default or self.hint.optional)

    @property
    def is_script(self) -> bool:
        return (self.override.type_override or "").lower() == "script"

    @cached_property
    def unchecked_type(self) -> Any:
        """Values of exactly this type need no validation. None if `Annotated` constrains them."""
        is_free = all(isinstance(each, StepParameter) for each in self.hint.metadata)
        return self.hint.type if is_free else None

    @cached_property
    def converter(self) -> Callable[[Any], Any] | None:
        """None for a type that neither text nor JSON can give."""
        try:
            return value_converter(self.name, self.annotation)
        except ScriptError:
            return None

    @cached_property
    def is_secret(self) -> bool:
        from nifi_udf.kinds.steps.schemas import draft_7  # pydantic is slow to import

        schema = {} if self.annotation is EMPTY else draft_7(self.annotation)
        return b'"writeOnly":true' in to_json(schema)  # how pydantic marks one, at any depth

    @property
    def default_text(self) -> str | None:
        """The default, if it may be shown and its text reads back as the same value."""
        if self.is_secret:
            return None
        if self.override.default_value is not None:
            return as_text(self.override.default_value)
        if self.default is EMPTY or self.default is None or not self.converter:
            return None
        try:
            text = as_text(self.default)
            return text if self.converter(text) == self.default else None
        except ValueError:
            return None

    def convert(self, value: Any) -> Any:
        """An argument from a mapped value, which is None if the mapping found nothing."""
        if value is None:
            if self.default is not EMPTY:
                return self.default
            if self.required and not self.hint.optional:
                raise PropertyError(f"The mapping of {self.name!r} gave no value")
            return None
        if type(value) is self.unchecked_type or not self.converter:
            return value
        if self.hint.type is str and isinstance(value, Exception):
            return as_text(value)
        return self.converter(value)


def as_text(value: Any) -> str:
    """Text as it is, an exception as its message, and anything else as JSON. So True is `true`."""
    if isinstance(value, Exception):
        return without_secrets(str(value))
    if isinstance(value, dict | list | json.LongFloat):
        return json.dumps(value).decode()
    plain = to_jsonable_python(value)
    return plain if isinstance(plain, str) else to_json(plain).decode()
