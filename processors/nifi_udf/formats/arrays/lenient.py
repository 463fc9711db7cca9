"""pandas' casts in a function's code that ask for null where a value doesn't fit.

Polars and DuckDB have such casts too, but couldn't be kept from using the text before them.
"""

import ast
import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

_OF_PANDAS = {"to_numeric", "to_datetime"}
# Ends the reason of a column that stays in doubt for all but these casts.
CAST_FIRST = ". Or cast it before any other use, and use what the cast gives"

Names = Mapping[str, Any]  # what each stands for: a piece of code, or a global's value


class LenientCast(NamedTuple):
    column: str
    pattern: str = ""  # of dates
    day_first: bool = False


def lenient_casts(function: Callable[..., Any]) -> list[LenientCast]:
    """Those that name their column, also in its module's functions that it uses."""
    known = getattr(function, "__globals__", {})
    functions, casts = [function], list[LenientCast]()
    for each in functions:
        nodes = _nodes(each)
        names = known | dict(_bindings(nodes))
        casts += (cast for node in nodes for cast in _casts(node, names))
        for used in (known.get(node.id) for node in nodes if isinstance(node, ast.Name)):
            if inspect.isfunction(used) and used.__globals__ is known and used not in functions:
                functions.append(used)
    return casts


def _nodes(function: Callable[..., Any]) -> list[ast.AST]:
    try:
        code = inspect.getsource(function)
        return list(ast.walk(ast.parse(f"if True:\n{code}" if code[0].isspace() else code)))
    except (OSError, TypeError, SyntaxError):  # it has no source, or is a lambda amid other code
        return []


def _bindings(nodes: list[ast.AST]) -> Iterator[tuple[str, ast.expr]]:
    for node in nodes:
        if isinstance(node, ast.For | ast.comprehension):
            yield ast.unparse(node.target), node.iter
        elif isinstance(node, ast.Assign):
            yield ast.unparse(node.targets[0]), node.value


def _casts(node: ast.AST, names: Names) -> Iterator[LenientCast]:
    if not isinstance(node, ast.Call):
        return
    keywords = set(map(ast.unparse, node.keywords))
    if "errors='coerce'" not in keywords:
        return
    given = [*node.args, *(each.value for each in node.keywords)]
    if _is_of_pandas(node.func):
        subject = given[0]
    elif (
        isinstance(node.func, ast.Attribute)
        and node.func.attr == "apply"
        and _is_of_pandas(given[0])
    ):
        subject = node.func.value
    else:
        return
    pattern = next((text for each in given for text in _texts(each, names) if "%" in text), "")
    for name in _columns(subject, names):
        yield LenientCast(name, pattern, "dayfirst=True" in keywords)


def _columns(node: ast.AST, names: Names) -> list[str]:
    """Of `frame.name` or `frame["name"]`."""
    if isinstance(node, ast.Attribute):
        return [node.attr]
    return _texts(node.slice, names) if isinstance(node, ast.Subscript) else []


def _texts(given: Any, names: Names) -> list[str]:
    """Of a text, a list of them, or a name for either."""
    if isinstance(given, ast.Name):
        return _texts(names.get(given.id), {**names, given.id: None})
    if isinstance(given, ast.Constant | ast.List | ast.Tuple):
        given = given.value if isinstance(given, ast.Constant) else given.elts
    if isinstance(given, list | tuple):
        return [text for each in given for text in _texts(each, names)]
    return [given] if isinstance(given, str) else []


def _is_of_pandas(node: ast.AST) -> bool:
    """Only through the module, as a name imported from it may predate the hook."""
    return isinstance(node, ast.Attribute) and node.attr in _OF_PANDAS
