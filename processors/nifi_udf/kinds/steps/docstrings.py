"""Descriptions from a docstring in Google, NumPy or Sphinx style."""

import inspect
from typing import Any


def description_of(function: Any, parameter: str | None = None) -> str:
    """What the docstring says of a function, or of one of its parameters, with lines unwrapped."""
    from docstring_parser import parse  # a process that only calls the function never needs it

    target = getattr(function, "func", function)
    methods = ("__init__", "__call__") if inspect.isclass(target) else ()
    holders = [target, *(vars(target)[name] for name in methods if name in vars(target))]
    parsed = [parse(inspect.getdoc(each) or "") for each in holders]
    texts = {each.arg_name: each.description for docstring in parsed for each in docstring.params}
    text = (texts.get(parameter) if parameter else parsed[0].description) or ""
    return "\n\n".join(" ".join(each.split()) for each in text.strip().split("\n\n"))
