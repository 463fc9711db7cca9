"""Works out what each function's own processor must declare, as plain data: its blueprint."""

import keyword
import pkgutil
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from nifi_udf.calling.survey import surveying
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import FILTERED, PACKAGED, SUCCESS
from nifi_udf.host import bundle
from nifi_udf.host.parameters import descriptor_of
from nifi_udf.host.properties import properties_of
from nifi_udf.kinds.steps.docstrings import description_of
from nifi_udf.kinds.steps.library import BRANCH, FORK, Library, Step
from nifi_udf.kinds.steps.parameters import Parameter
from nifi_udf.kinds.steps.single import require_results
from nifi_udf.kinds.steps.templates import template
from nifi_udf.scripts.catalog import Catalog, Function
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION
from nifi_udf.services.service import wanted_by

# By the bundled processor that runs such a function. Only those in use are imported.
KINDS = {
    "MapUDF": "nifi_udf.kinds.map:MAP",
    "ReduceUDF": "nifi_udf.kinds.reduce.kind:REDUCE",
    "TableUDF": "nifi_udf.kinds.tables.kind:TABLE",
    "StepGroup": "nifi_udf.kinds.steps.single:STEP",
}
_VALIDATORS = (int, "LONG_VALIDATOR"), (float, "NUMBER_VALIDATOR")


class Code(str):
    """Python code of our own. All other text is written as a literal."""


class Blueprint(NamedTuple):
    name: str
    processor: str
    function: str
    description: str
    tags: list[str]
    descriptors: list[dict[str, Any]]  # the arguments of each PropertyDescriptor
    relationships: Sequence[str] = ()
    unused_relationships: Sequence[str] = ()


class _Unfit(Exception):
    """The function is sound, but no processor can call it."""


def blueprints_of(script: Script) -> tuple[list[Blueprint], list[str]]:
    """The blueprints of a script's functions, and a warning for each that gets none."""
    steps = Library(script).steps
    subjects: list[tuple[Function, Step | None]] = [(step.function, step) for step in steps]
    subjects += [(function, None) for function in _udfs(script)]
    taken = {file.stem.lower(): "a bundled processor" for file in bundle.processor_files()}
    found, warnings, problems = [], [], []
    for function, step in subjects:
        subject = f"{function.location}: {function.name}"
        try:
            blueprint = _of_step(script, step) if step else _of_udf(script, function)
        except _Unfit as reason:
            warnings.append(f"{subject} gets no processor: {reason}")
            continue
        except ScriptError as error:
            problems.append(str(error))
            continue
        name, kind = blueprint.name, pkgutil.resolve_name(KINDS[blueprint.processor])
        reserved = {each.name for each in properties_of(kind)}
        if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
            problems.append(f"{subject}: {name!r} can't name a processor; rename the function")
        elif (holder := taken.setdefault(name.lower(), subject)) is not subject:
            problems.append(f"{subject}: the name {name} is taken by {holder}; rename the function")
        for clash in sorted(reserved & {each["name"] for each in blueprint.descriptors}):
            problems.append(f"{subject}: every processor has the property {clash}; rename yours")
        found.append(blueprint)
    if problems:
        raise ScriptError("\n".join(problems))
    if not found:
        advice = (
            f"{script.name} has nothing to generate; mark a function with @map_udf, @reduce_udf "
            "or @udtf, or with @step_function in a @step_object class"
        )
        raise ScriptError("\n".join(warnings) or advice)
    return found, warnings


def camel_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[\W_]+", name))


def _udfs(script: Script) -> Iterable[Function]:
    # Of a class and its instance, or of two names for one function, the later stands.
    return {
        (camel_case(each.name), each.body): each
        for each in Catalog(script).functions
        if each.spec and each.spec.processor in KINDS.keys() - {"StepGroup"}
        if not each.name.startswith("_")
    }.values()


def _of_step(script: Script, step: Step) -> Blueprint:
    require_results(step)
    texts = template(step, script.name)
    parameters = [each for each in step.parameters if not each.override.content]
    parameters += (Parameter.of(step.function, each, {}) for each in step.services)
    unused = [] if step.type == FORK else [FILTERED, PACKAGED]
    if step.type == BRANCH and SUCCESS not in step.results:
        unused.append(SUCCESS)
    return Blueprint(
        name=camel_case(step.function.name),
        processor="StepGroup",
        function=step.qualified_name,
        description=texts["description"] or texts["displayName"],
        tags=[texts["category"], texts["displayName"], step.type, "step", "python"],
        descriptors=list(_descriptors(parameters)),
        relationships=[name for name in step.results if name != SUCCESS],
        unused_relationships=unused,
    )


def _of_udf(script: Script, function: Function) -> Blueprint:
    assert function.spec
    processor = function.spec.processor
    kind = pkgutil.resolve_name(KINDS[processor])
    with surveying() as survey:
        udf = kind.build(script, Settings({FUNCTION.name: function.name}))
    parameters = {each[1].name: Parameter.of(*each) for each in survey.parameters}
    return Blueprint(
        name=camel_case(function.name),
        processor=processor,
        function=function.name,
        description=description_of(function.call) or f"Calls the Python function {function.name}.",
        tags=[processor.removesuffix("UDF").lower(), "udf", "python"],
        descriptors=list(_descriptors(parameters.values(), survey.columns)),
        relationships=udf.relationships,
    )


def _descriptors(
    parameters: Iterable[Parameter], columns: Sequence[str] = ()
) -> Iterator[dict[str, Any]]:
    for parameter in parameters:
        if not (parameter.converter or wanted_by(parameter.annotation)):
            if parameter.required:
                raise _Unfit(f"its parameter {parameter.name!r} can't be written as text or JSON")
            continue
        each = descriptor_of(parameter)
        validators = [name for kind, name in _VALIDATORS if parameter.hint.type is kind]
        arguments = {
            "name": each.name,
            "description": each.description,
            "required": each.required or None,
            "sensitive": each.sensitive or None,
            "default_value": None if each.name in columns else each.default,  # or it would win
            "allowable_values": each.choices or None,
            "controller_service_definition": each.service or None,
        }
        if validators or (parameter.required and not each.service):
            validator = validators[0] if validators else "NON_EMPTY_VALIDATOR"
            arguments["validators"] = Code(f"[StandardValidators.{validator}]")
        # NiFi allows no expression beside allowable values, and a secret is taken as typed.
        if not (each.choices or each.sensitive or each.service or parameter.is_script):
            scope = Code("ExpressionLanguageScope.FLOWFILE_ATTRIBUTES")
            arguments["expression_language_scope"] = scope
        yield {key: value for key, value in arguments.items() if value is not None}
