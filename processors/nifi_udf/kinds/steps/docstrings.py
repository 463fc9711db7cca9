"""Descriptions from a docstring in Google, NumPy or Sphinx style."""

import inspect
from typing import Any

import docstring_parser

from nifi_udf.kinds.steps.parameters import Parameter


class Descriptions:
    def __init__(self, function: Any) -> None:
        target = getattr(function, "func", function)
        methods = ("__init__", "__call__") if inspect.isclass(target) else ()
        holders = [target, *(vars(target)[name] for name in methods if name in vars(target))]
        parsed = [docstring_parser.parse(inspect.getdoc(each) or "") for each in holders]
        self.of_function = _unwrapped(parsed[0].description or "")
        self._parameters = {
            each.arg_name: each.description or ""
            for docstring in parsed
            for each in docstring.params
        }

    def of(self, parameter: Parameter) -> str:
        """From the override, a pydantic `Field` or the docstring."""
        marks = parameter.override, *parameter.hint.metadata
        given = filter(None, (getattr(each, "description", None) for each in marks))
        return str(next(given, None) or _unwrapped(self._parameters.get(parameter.name, "")))


def _unwrapped(text: str) -> str:
    return "\n\n".join(" ".join(each.split()) for each in text.strip().split("\n\n"))
