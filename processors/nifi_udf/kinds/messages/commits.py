"""Tells from a source's code whether it calls `store.commit()`.

That must be known before its first message, which otherwise leaves by the clock.
"""

import ast
import contextlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from nifi_udf.scripts.imports import own_files
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.syntax import Definition


def calls_commit(script: Script) -> bool:
    nodes = list(_reached(script))
    stores = {"store"}
    for node in nodes:
        if isinstance(node, ast.alias) and node.name == "store" and node.asname:
            stores.add(node.asname)
        elif isinstance(node, ast.Assign) and _name(node.value) in stores:
            stores.update(filter(None, map(_name, node.targets)))
    return any(
        isinstance(node, ast.Attribute) and node.attr == "commit" and _name(node.value) in stores
        for node in nodes
    )


def _reached(script: Script) -> Iterator[ast.AST]:
    """The script's nodes, and those of its own modules but for definitions that nothing names."""
    waiting: list[ast.AST] = [*script.parse()]
    unnamed: defaultdict[str, list[ast.AST]] = defaultdict(list)
    files = own_files(script.source, script.sources) if isinstance(script.source, Path) else {}
    for code in files.values():
        with contextlib.suppress(SyntaxError, ValueError):  # its import will say so
            for each in ast.parse(code).body:
                if isinstance(each, Definition | ast.ClassDef):
                    unnamed[each.name].append(each)
                else:
                    waiting.append(each)
    for node in (node for tree in waiting for node in ast.walk(tree)):
        waiting += unnamed.pop(_name(node), ())
        yield node


def _name(node: ast.AST) -> str:
    """The name that a node refers to, or its last part."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name) | ast.alias(name=name):
            return name
    return ""
