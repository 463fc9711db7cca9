"""One step as a whole processor."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from nifi_udf.calling.conversion import content_reader
from nifi_udf.calling.parameters import Argument, Binder, unshared
from nifi_udf.calling.survey import note_parameter, note_takes_any
from nifi_udf.core.errors import ContentError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.members import is_merged
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.status import OK
from nifi_udf.core.udf import Input, Udf, declared_relationships
from nifi_udf.kinds.kind import Kind, udf_of, version_of
from nifi_udf.kinds.merged import TRIGGER, Members
from nifi_udf.kinds.steps.context import PipelineContext
from nifi_udf.kinds.steps.library import BRANCH, FORK, JOIN, Library, Step
from nifi_udf.kinds.steps.parameters import EMPTY, Hint, Parameter
from nifi_udf.kinds.steps.responses import (
    attributes_of,
    branch_taken,
    fork_items,
    output_of,
    response_of,
)
from nifi_udf.scripts.catalog import Function
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION


def build(script: Script, settings: Settings) -> Udf:
    library = Library(script, required=True)
    step = library.find(settings[FUNCTION])
    require_results(step)
    binder = Binder(script, settings)
    function = Function(step.function.name, library.callable(step))
    call = binder.bind(function, kwargs=_arguments(step, binder))

    def plain(item: Input) -> Output:
        response = response_of(call(item))
        return output_of(response.primary_return, attributes_of(response.named_returns))

    def branch(item: Input) -> Output:
        response = response_of(call(item))
        taken = branch_taken(response.primary_return, step.results)
        return Output(None, attributes_of(response.named_returns), relationship=taken)

    def fork(item: Input) -> Iterator[Output]:
        response = response_of(call(item), lazy=True)
        shared = attributes_of(response.named_returns)
        for each in map(response_of, fork_items(response.primary_return)):
            yield _retyped(each.primary_return, shared | attributes_of(each.named_returns))

    def join(item: Input) -> Output:
        members = Members(item.flowfile, settings)
        if is_merged(item.flowfile):
            members.check()
        response = response_of(call(item))
        if (primary := response.primary_return) is None:
            primary = _joined(members, _by_mime_type)
        return _retyped(primary, members.left_out() | attributes_of(response.named_returns))

    calls: dict[str, Argument] = {BRANCH: branch, FORK: fork, JOIN: join}
    return udf_of(
        script,
        function,
        calls.get(step.type, plain),
        version_of(script, step.qualified_name),
        relationships=declared_relationships(step.results),
        stale=("record.count",) if step.type in (FORK, JOIN) else (),
    )


def require_results(step: Step) -> None:
    if step.type == BRANCH and not step.results:
        raise ScriptError(
            f"{step.function.location}: {step.function.name}: a branch needs results to route by; "
            "add @branch_results(...), or a return type of bool, Literal or an enum"
        )


def new_context(item: Input, binder: Binder) -> PipelineContext:
    return PipelineContext(item.flowfile, {**item.flowfile.attributes, **binder.config(item)})


def _arguments(step: Step, binder: Binder) -> dict[str, Argument]:
    """Those that the Binder can't find by itself."""
    arguments = step.injections(binder, lambda item: new_context(item, binder))
    if PipelineContext in step.injected.values():
        note_takes_any()
    declared = inspect.signature(step.function.call).parameters
    for parameter in step.parameters:
        name, override = parameter.name, parameter.override
        if override.content:
            arguments[name] = _content(parameter, step, binder.settings)
            continue
        note_parameter(step.function, declared[name], {name: override})
        if parameter.is_script and name in binder.settings.per_input:
            raise ScriptError(f"{name!r} is a script, so it can't hold Expression Language")
        if name not in binder.configured and (
            override.default_value is not None or not parameter.required
        ):
            arguments[name] = unshared(functools.partial(parameter.convert, override.default_value))
    return arguments


def read_content(parameter: Parameter) -> Callable[[FlowFile], Any]:
    if parameter.hint.type not in (str, bytes):
        return content_reader(parameter.annotation)
    read = content_reader(parameter.hint.type)
    return read if parameter.unchecked_type else lambda flowfile: parameter.convert(read(flowfile))


def _content(parameter: Parameter, step: Step, settings: Settings) -> Argument:
    if step.type != JOIN:
        read = read_content(parameter)
        return lambda item: read(item.flowfile)
    wanted = Hint.of(parameter.hint.item).type
    read = _by_mime_type if wanted in (EMPTY, Any) else content_reader(wanted)
    return lambda item: _joined(Members(item.flowfile, settings), read)


def _joined(members: Members, read: Callable[[FlowFile], Any]) -> list[Any]:
    """The results of a fork's items, in their order. One that was filtered or held gives None."""
    arrived = list(members.with_status())
    found = [(member, status) for member, status in arrived if status != TRIGGER]
    if len({member.attributes.get("fragment.identifier") for member, _ in found}) > 1:
        raise ContentError(
            "The members come from more than one fork; set MergeContent's Merge Strategy to "
            "Defragment"
        )
    try:
        found.sort(key=lambda each: int(each[0].attributes.get("fragment.index", 0)))
        count = int(found[0][0].attributes.get("fragment.count", 0)) if found else 0
    except ValueError:
        raise ContentError(
            "A member's fragment.index or fragment.count is not a whole number"
        ) from None
    if len(arrived) < count:
        raise ContentError(
            f"Only {len(arrived)} of the fork's {count} items are here; set MergeContent's Merge "
            "Strategy to Defragment, and connect filtered and failure to it too"
        )
    return [read(member) if status == OK else None for member, status in found]


def _by_mime_type(member: FlowFile) -> Any:
    is_json = member.attributes.get("mime.type") == "application/json"
    return member.json() if is_json else member.text


def _retyped(primary: Any, attributes: dict[str, Any]) -> Output:
    """A part is not of its whole's mime.type, nor a whole of its package's."""
    if primary is None:
        return Output("null", {"mime.type": "application/json"} | attributes)
    output = output_of(primary, attributes)
    if isinstance(output.content, str | bytes):
        mime_type = "text/plain" if isinstance(output.content, str) else "application/octet-stream"
        output.attributes = {"mime.type": mime_type, **(output.attributes or {})}
    return output


STEP = Kind(build)
