"""Notes which properties a function can receive, while its parameters are being bound."""

import contextlib
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from nifi_udf.scripts.catalog import Function


@dataclass
class Survey:
    # Each with its function, and with a step's overrides by name.
    parameters: list[tuple[Function, Parameter, Mapping[str, Any]]] = field(default_factory=list)
    services: list[str] = field(default_factory=list)  # the parameters that take one
    columns: list[str] = field(default_factory=list)  # those that otherwise take a table's column
    takes_any: bool = False  # as through CONFIG or **kwargs
    problems: list[str] = field(default_factory=list)  # values that are missing or don't convert


_current: ContextVar[Survey | None] = ContextVar("survey", default=None)


@contextlib.contextmanager
def surveying() -> Iterator[Survey]:
    """Within it, binding goes on past a bad value. So what is bound must not be called."""
    token = _current.set(survey := Survey())
    try:
        yield survey
    finally:
        _current.reset(token)


def note_parameter(
    function: Function, parameter: Parameter, overrides: Mapping[str, Any] | None = None
) -> None:
    if survey := _current.get():
        survey.parameters.append((function, parameter, overrides or {}))


def note_column(function: Function, parameter: Parameter) -> None:
    if survey := _current.get():
        note_parameter(function, parameter)
        survey.columns.append(parameter.name)


def note_service(name: str) -> None:
    if survey := _current.get():
        survey.services.append(name)


def note_takes_any() -> None:
    if survey := _current.get():
        survey.takes_any = True


def refuse(function: Function, error: Exception) -> None:
    """Raise the error or, during a survey, note it."""
    if not (survey := _current.get()):
        raise error
    survey.problems.append(f"{function.location}: {function.name}: {error}")
