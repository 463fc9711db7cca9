"""Descriptions from a docstring in Google, NumPy or Sphinx style."""

import inspect
from typing import Any

import docstring_parser

from nifi_udf.steps.parameters import Parameter


class Descriptions:
    def __init__(self, function: Any) -> None:
        parsed = docstring_parser.parse(inspect.getdoc(function) or "")
        self.of_function = _unwrapped(parsed.description or "")
        self._parameters = {each.arg_name: each.description or "" for each in parsed.params}

    def of(self, parameter: Parameter) -> str:
        """From the override, a pydantic `Field` or the docstring."""
        marks = parameter.override, *parameter.hint.metadata
        given = filter(None, (getattr(each, "description", None) for each in marks))
        return str(next(given, None) or _unwrapped(self._parameters.get(parameter.name, "")))


def _unwrapped(text: str) -> str:
    return "\n\n".join(" ".join(each.split()) for each in text.strip().split("\n\n"))
