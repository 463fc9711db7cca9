"""What a function's source says of it, without calling it."""

import ast
from collections.abc import Iterator

from nifi_udf.scripts.loading import Script

Definition = ast.FunctionDef | ast.AsyncFunctionDef


def definition(script: Script, function: object) -> Definition | None:
    """The `def` of one of the script's own functions."""
    code = getattr(function, "__code__", None)
    if not code or code.co_filename not in script.files:
        return None
    for node in ast.walk(ast.parse(script.code(code.co_filename))):
        if isinstance(node, Definition) and node.name == code.co_name:
            first_line = min(each.lineno for each in (node, *node.decorator_list))
            if first_line == code.co_firstlineno:
                return node
    return None


def results(node: ast.AST) -> Iterator[ast.expr]:
    """What a function yields, or returns other than None."""
    for each in own_nodes(node):
        if isinstance(each, ast.Yield | ast.YieldFrom):
            yield each
        elif isinstance(each, ast.Return) and each.value and ast.unparse(each.value) != "None":
            yield each.value


def forgets_result(node: Definition) -> bool:
    """Whether a function can end, always without a result, and doesn't say so with `-> None`."""
    if node.returns and ast.unparse(node.returns).strip("'") == "None":
        return False
    returns = any(isinstance(each, ast.Return) for each in own_nodes(node))
    return not any(results(node)) and (returns or not isinstance(node.body[-1], ast.Raise))


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes of a module or a function, less the insides of what it defines."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, Definition | ast.ClassDef):
            yield from own_nodes(child)
