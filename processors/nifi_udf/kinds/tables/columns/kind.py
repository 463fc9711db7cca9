"""Chooses a script's column functions, puts them in order, and makes one Udf of them."""

import functools
import inspect
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from nifi_udf.calling.parameters import Binder
from nifi_udf.calling.properties import CONCURRENT_CALLS
from nifi_udf.calling.results import OutputSet
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Scratch
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.kind import require_result
from nifi_udf.kinds.tables.columns.binding import Column, bind
from nifi_udf.kinds.tables.columns.decorator import ColumnSpec
from nifi_udf.kinds.tables.columns.table import Columns
from nifi_udf.kinds.tables.outputs import Transform
from nifi_udf.scripts.catalog import Catalog, Function
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION


def chosen_columns(script: Script, settings: Settings) -> Columns | None:
    """Those that Function names, or else all. None if the processor has another kind to run."""
    catalog = Catalog(script)
    offered = _offered(catalog)
    if not offered or "(" in settings[FUNCTION]:
        return None
    if settings[FUNCTION]:
        chosen = [catalog.find(name.strip()) for name in settings[FUNCTION].split(",")]
    else:
        specs = [each.spec for each in catalog.functions if each.spec]
        if any(e.processor == ColumnSpec.processor and type(e) is not ColumnSpec for e in specs):
            return None
        chosen = [each for name, each in offered.items() if not name.startswith("_")]
        chosen = chosen or list(offered.values())
    if others := [each for each in chosen if not isinstance(each.spec, ColumnSpec)]:
        if len(chosen) > 1:
            raise ScriptError(f"Function can list only column functions, and not {others[0].name}")
        return None
    columns = _in_order(script, settings, chosen, offered)
    leaving = [each for each in columns if any(each.name == one.name for one in chosen)]
    threads = ThreadPoolExecutor(settings[CONCURRENT_CALLS], "nifi-udf row")
    script.on_close.callback(threads.shutdown, wait=False, cancel_futures=True)
    versions = [str(each.spec.version or "") for each in leaving]
    version = ",".join(versions) if all(versions) else ""
    call = leaving[0].function.call
    return Columns(call, columns=columns, leaving=leaving, threads=threads, version=version)


def with_shortcuts(udf: Udf, columns: Columns) -> Udf:
    """Where the calls run in one process, inputs can overlap and skip Arrow."""
    transform = udf.call
    assert isinstance(transform, Transform)
    if transform.scheduler.pool:
        return udf
    from nifi_udf.kinds.tables.columns.shortcut import Shortcut, has_shortcut  # not for Ray's nodes

    if has_shortcut(transform.settings) and not transform.scheduler.cache:
        udf = replace(udf, call=Shortcut(transform, columns))
    if any(each.is_async for each in columns.columns):
        udf = replace(udf, call=functools.partial(_unstreamed, udf.call), is_async=True)
    return udf


def _offered(catalog: Catalog) -> dict[str, Function]:
    """By name. Of two names for one function the later stands, and an instance for its class."""
    found = {id(e.call): e for e in catalog.functions if isinstance(e.spec, ColumnSpec)}
    made = {type(inspect.unwrap(each.call)) for each in found.values()}
    offered: dict[str, Function] = {}
    for each in found.values():
        if inspect.isclass(each.call) and each.call in made:
            continue
        if (other := offered.setdefault(each.name, each)) is not each:
            raise ScriptError(
                f"Two column functions are named {each.name}, at {other.location} and "
                f"{each.location}; rename one"
            )
    return offered


def _in_order(
    script: Script, settings: Settings, chosen: list[Function], offered: dict[str, Function]
) -> list[Column]:
    """The chosen functions and those that they take, each after its own."""
    binder = Binder(script, settings)
    done: dict[str, Column] = {}

    def visit(function: Function, takers: list[str]) -> None:
        name = function.name
        if name in takers:
            circle = " → ".join([*takers[takers.index(name) :], name])
            raise ScriptError(f"{function.location}: column functions take each other: {circle}")
        if name in done:
            return
        require_result(script, function)
        try:
            column = bind(function, binder, offered)
        except (ScriptError, PropertyError) as error:
            raise ScriptError(f"{function.location}: {name}: {error}") from None
        for each in column.taken:
            if each.is_computed:
                visit(offered[each.key], [*takers, name])
        done[name] = column

    for function in chosen:
        visit(function, [])
    return list(done.values())


def _unstreamed(call: Callable[[Input], Any], item: Input) -> Any:
    """Has each output whole before it is written, as another input may write while a row waits."""
    result = call(item)
    if not isinstance(result, OutputSet):
        return result

    def whole(outputs: Any) -> Iterator[Output]:
        for each in outputs:
            yield replace(each, content=FlowFile(Scratch().keep(each.content)))

    result.outputs = whole(result.outputs)
    return result
