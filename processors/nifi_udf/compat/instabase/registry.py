"""The functions that a script registers, with `register(name_to_fn)` or with `register_fn`."""

import ast
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from nifi_udf.scripts import syntax
from nifi_udf.scripts.catalog import Function
from nifi_udf.scripts.loading import Script

REGISTERED = "__udf_registered__"  # the global in which `register_fn` lists a module's functions


@dataclass(frozen=True)
class Registered(Function):
    registered: bool = True
    tracked: bool = False  # it takes and returns Values


def functions(script: Script, defined: list[Function]) -> list[Function]:
    """The registered functions, and then the others, less `register` itself."""
    hooks = {each.body: each for each in defined if _is_register_hook(script, each)}
    found = [each for hook in hooks.values() for each in _registered_by(hook)]
    found += [each for module in script.modules for each in vars(module).get(REGISTERED, ())]
    # One name may have a plain and a tracked variant; no provenance is kept, so plain wins.
    plain = {each.name for each in found if not each.tracked}
    kept: list[Function] = [each for each in found if not (each.tracked and each.name in plain)]
    return kept + [each for each in defined if not _is_register_hook(script, each)]


def _is_register_hook(script: Script, function: Function) -> bool:
    """Whether it is named `register`, and does nothing for its caller but fill its one argument."""
    if function.name != "register" or function.spec:
        return False
    if not (node := syntax.definition(script, function.body)) or len(node.args.args) != 1:
        return False
    registry = node.args.args[0].arg
    if registry == "name_to_fn":
        return True
    returned = {ast.unparse(each) for each in syntax.results(node)}
    words = {
        each.value if isinstance(each, ast.Constant) else each.arg
        for each in ast.walk(node)
        if isinstance(each, ast.Constant | ast.keyword)
    }
    calls = [ast.unparse(each.func) for each in ast.walk(node) if isinstance(each, ast.Call)]
    if words & {"fn", "fn_v"}:
        return returned <= {registry}
    fills = any(each == f"{registry}.update" or each.endswith(".register") for each in calls)
    return fills and not returned and not node.returns and registry not in ("msg", "message")


def _registered_by(hook: Function) -> Iterator[Registered]:
    entries: dict[str, Any] = {}
    hook.call(entries)
    for name, entry in entries.items():
        variants = entry if isinstance(entry, Mapping) else {}
        if not (key := next((k for k in ("fn", "fn_v") if callable(variants.get(k))), None)):
            raise TypeError(f"register() must map {name!r} to {{'fn': a function}}")
        yield Registered(name, entry[key], tracked=key == "fn_v")
