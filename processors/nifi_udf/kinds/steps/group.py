"""A pipeline of steps, run within one call."""

from pathlib import Path

from nifi_udf.calling.parameters import Binder
from nifi_udf.calling.survey import note_takes_any
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.masked_output import masked_output, without_secrets
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Property, Settings, positive_integer
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.kind import Kind, version_of
from nifi_udf.kinds.steps import single
from nifi_udf.kinds.steps.compiler import Compiler
from nifi_udf.kinds.steps.definition import parse_pipelines
from nifi_udf.kinds.steps.engine import walk
from nifi_udf.kinds.steps.library import Library
from nifi_udf.kinds.steps.responses import attributes_of, output_of
from nifi_udf.kinds.steps.state import State
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION

PIPELINE = Property(
    "Pipeline",
    "A pipeline in Metalus's JSON, or a list of them of which the first runs. Set this, or "
    "Pipeline File, or Function to run a single step.",
    str.strip,
)
PIPELINE_FILE = Property(
    "Pipeline File",
    "The path of a file that holds the pipeline. An edit takes effect at the next start.",
    str.strip,
)
MAX_STEPS = Property(
    "Max Steps",
    "An input goes to failure once a pipeline has run this many steps for it, which ends an "
    "endless loop. Each item of a fork and each step-group has its own count.",
    positive_integer,
    default="10000",
)


def build(script: Script, settings: Settings) -> Udf:
    if sum(bool(settings[each]) for each in (PIPELINE, PIPELINE_FILE, FUNCTION)) != 1:
        raise ScriptError("Set exactly one of Pipeline, Pipeline File and Function")
    if settings[FUNCTION]:
        return single.build(script, settings)
    library = Library(script, required=True)
    definitions = parse_pipelines(settings[PIPELINE] or _read(settings[PIPELINE_FILE], script))
    binder, max_steps = Binder(script, settings), settings[MAX_STEPS]
    pipeline = Compiler(library, definitions, binder, script.files).compile()
    note_takes_any()  # as globals
    script.on_close.enter_context(masked_output(settings.secrets({})))  # a worker has none yet

    def call(item: Input) -> Output:
        context = single.new_context(item, binder)
        credentials = {name: context.globals[name] for name in settings.dynamic}
        state = State(context, credentials, max_steps, item.flowfile)
        walk(pipeline.first, state)
        named = attributes_of(state.last.named_returns if state.last else None)
        content = pipeline.result(state) if pipeline.result else state.content
        attributes = state.attributes | named
        for name, value in state.new_globals.items():  # such as a token for the later steps
            if isinstance(value, str) and attributes.get(name) == value:
                attributes[name] = without_secrets(value)
        return output_of(content, attributes)

    return Udf(
        name=definitions[0].name or definitions[0].id or "pipeline",
        version=version_of(script, definitions),
        call=call,
        location="Pipeline",
        files=script.files,
        is_async=any(step.function.is_async for step in library.steps),
    )


def _read(name: str, script: Script) -> str:
    path = Path(name).expanduser().resolve()
    try:
        return script.read(str(path)).decode()
    except OSError as error:
        raise ScriptError(f"Pipeline File {path} can't be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ScriptError(f"Pipeline File {path} is not UTF-8 text; save it as UTF-8") from None


STEP_GROUP = Kind(build, (PIPELINE, PIPELINE_FILE, MAX_STEPS))
