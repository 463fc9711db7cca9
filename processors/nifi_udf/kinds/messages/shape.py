"""Tells from a script's text whether it is its own loop, which validation must never run."""

import ast
from collections.abc import Sequence

from nifi_udf.scripts.syntax import own_nodes

PROCESS = "process"


def defines(trees: Sequence[ast.Module], function: str) -> bool:
    def binds(node: ast.AST) -> bool:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            return node.name == function
        if isinstance(node, ast.alias):
            return (node.asname or node.name) == function
        return isinstance(node, ast.Name) and node.id == function and type(node.ctx) is ast.Store

    return any(binds(node) for tree in trees for node in own_nodes(tree))


def consumes(trees: Sequence[ast.Module], function: str) -> bool:
    """It has a Consumer, and either uses it or has no function to call instead."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    if not (names := _names_for("Consumer", nodes)):
        return False
    for node in nodes:
        if isinstance(node, ast.Assign) and _mentioned(node.value) & names:
            names |= _mentioned(node.targets[0])
        elif isinstance(node, ast.withitem) and _mentioned(node.context_expr) & names:
            names |= _mentioned(node.optional_vars or node)
    loops = (node.iter for node in nodes if isinstance(node, ast.For | ast.comprehension))
    iterates = any(_mentioned(iterable) & names for iterable in loops)
    return iterates or _calls("ack", nodes) or not defines(trees, function)


def produces(trees: Sequence[ast.Module], function: str) -> bool:
    """It has a Producer, and no function that is left for the processor to call."""
    nodes = [node for tree in trees for node in ast.walk(tree)]
    top_level = [node for tree in trees for node in own_nodes(tree)]
    is_left = defines(trees, function) and not any(
        isinstance(node, ast.Call) and _name(node.func) == function for node in nodes
    )
    return bool(_names_for("Producer", nodes)) and (_calls("produce", top_level) or not is_left)


def is_message_script(trees: Sequence[ast.Module], function: str) -> bool:
    """A loop, or a plain `process(msg)`."""
    function = function or PROCESS
    return consumes(trees, function) or any(
        isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and node.name == function
        and all("on_error" in _mentioned(each) for each in node.decorator_list)
        and [each.arg for each in node.args.args[:1]] in (["msg"], ["message"])
        for tree in trees
        for node in tree.body
    )


def _names_for(client: str, nodes: Sequence[ast.AST]) -> set[str]:
    """Empty unless it comes from one of our packages: Kafka's clients have the same names."""
    ours, names = ("workflow", "nifi_udf"), set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module in ours:
            names |= {each.asname or client for each in node.names if each.name in (client, "*")}
        elif isinstance(node, ast.Import):
            modules = {each.asname or each.name for each in node.names if each.name in ours}
            uses = (each for each in nodes if isinstance(each, ast.Attribute))
            if modules and any(e.attr == client and _mentioned(e.value) & modules for e in uses):
                names.add(client)
    return names if any(_name(node) in names for node in nodes) else set()


def _calls(method: str, nodes: Sequence[ast.AST]) -> bool:
    return any(isinstance(node, ast.Attribute) and node.attr == method for node in nodes)


def _mentioned(expression: ast.AST) -> set[str]:
    return {name for node in ast.walk(expression) if (name := _name(node))}


def _name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None
