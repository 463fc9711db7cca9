"""TableUDF: finds a script's table function, and fills its parameters from the properties."""

import inspect

from nifi_udf.calling.parameters import Argument, Binder, Constant, service_of
from nifi_udf.calling.survey import note_column
from nifi_udf.core.errors import PropertyError, ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Udf
from nifi_udf.kinds.kind import Kind, version_of
from nifi_udf.kinds.merged import FAILED_MEMBERS, LIMITS
from nifi_udf.kinds.tables.columns.kind import chosen_columns, with_shortcuts
from nifi_udf.kinds.tables.functions import ScalarUDTF, TableFunction
from nifi_udf.kinds.tables.outputs import Transform
from nifi_udf.kinds.tables.parallel.scheduling import Scheduler
from nifi_udf.kinds.tables.properties import OUTPUT_FLOWFILES, PER_PARTITION, PROPERTIES
from nifi_udf.kinds.tables.results import SKIPPED
from nifi_udf.kinds.tables.versions import fingerprint
from nifi_udf.scripts.catalog import Catalog, Function
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION


def build(script: Script, settings: Settings) -> Udf:
    columns = chosen_columns(script, settings)
    function = columns.function if columns else _choose(script, settings[FUNCTION])
    udtf = columns or function.spec
    try:
        if not isinstance(udtf, TableFunction):
            raise ScriptError(
                f"it is for the processor {udtf.processor}, not TableUDF"
                if udtf
                else "decorate it with @udf, @udtf or @scalar_udtf"
            )
        if settings[OUTPUT_FLOWFILES] == PER_PARTITION and not udtf.is_partitioned:
            raise ScriptError(f"it has no partition_by, which {PER_PARTITION!r} needs")
        arguments = (
            columns.arguments if columns else _arguments(udtf, function.name, script, settings)
        )
    except (ScriptError, PropertyError) as error:
        raise ScriptError(f"{function.location}: {function.name}: {error}") from None
    taken = dict.fromkeys(script.resources.properties)
    taken |= {key.rpartition(".")[2] if columns else key: each for key, each in arguments.items()}
    public = {
        name: source.value if isinstance(source, Constant) else settings.values.get(name)
        for name, source in taken.items()
        if name not in settings.sensitive
    }
    hashed = version_of(script, udtf.version, fingerprint(public))
    scheduler = Scheduler(build, script, settings, udtf, function.name, function.location, taken)
    udf = Udf(
        name=function.name,
        version=udtf.version if udtf.has_own_version else hashed,
        call=Transform(udtf, arguments, settings, script.files, function.location, scheduler),
        location=function.location,
        files=script.files,
        relationships=(SKIPPED, *udtf.relationships),
        splits_inputs=scheduler.pool is not None,
    )
    return with_shortcuts(udf, columns) if columns else udf


def _choose(script: Script, name: str) -> Function:
    if "(" in name:
        raise ScriptError("TableUDF takes no formula; give arguments as dynamic properties")
    catalog = Catalog(script)
    if not name:  # given `dedupe = Dedupe(threshold=4)`, the class itself is not meant
        specs = [each.spec for each in catalog.functions if isinstance(each.spec, TableFunction)]
        made = {id(spec.func) for spec in specs if spec.is_configured}
        factories = [spec for spec in specs if id(spec.func) in made and not spec.is_configured]
        catalog.functions = [
            f for f in catalog.functions if all(f.spec is not s for s in factories)
        ]
    return catalog.choose(name, TableFunction.processor)


def _arguments(
    udtf: TableFunction, name: str, script: Script, settings: Settings
) -> dict[str, Argument]:
    """The sources of the parameters that properties fill. The table fills the others."""
    binder, function = Binder(script, settings), Function(name, udtf.func)
    if not isinstance(udtf, ScalarUDTF):
        from_table = list(udtf.call_parameters)[:1]
    elif udtf.input_columns is None:
        from_table = [
            name
            for name, each in udtf.call_parameters.items()
            if name not in binder.configured and not service_of(function, each)
        ]
        for parameter in map(udtf.call_parameters.__getitem__, from_table):
            if parameter.default is not parameter.empty:  # the others are columns, as a rule
                note_column(function, parameter)
    else:
        from_table = [*udtf.parameters, udtf.id_parameter or ""]
    arguments = binder.keywords(function, udtf.call_parameters, from_table)
    if udtf.is_class:
        arguments |= binder.keywords(function, inspect.signature(udtf.constructor).parameters, ())
    return arguments


TABLE = Kind(
    build,
    (*PROPERTIES, FAILED_MEMBERS, *LIMITS),
    {SKIPPED: "The source rows that on_error skipped, with their errors."},
    supports_ray=True,
)
