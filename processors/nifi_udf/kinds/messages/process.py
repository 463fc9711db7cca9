"""Finds and binds a message script's `process`."""

from nifi_udf.calling.parameters import Argument, Binder, service_of
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Udf
from nifi_udf.kinds.kind import BoundFunction, spec_of, version_of
from nifi_udf.kinds.messages.message import Message
from nifi_udf.kinds.messages.properties import RETAIN_TOPIC, brick_variables
from nifi_udf.kinds.messages.shape import PROCESS
from nifi_udf.scripts.catalog import Catalog, Spec
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION
from nifi_udf.storage.properties import NOT_SHARED, lacks_store

SPEC = Spec.without_decorator("MessageTransform")


def predefine(script: Script, settings: Settings) -> None:
    if settings[RETAIN_TOPIC] and lacks_store(settings):  # now, and not after each call has run
        raise ScriptError(f"Retain Topic needs a store. {NOT_SHARED}")
    script.names |= {"Message": Message, **brick_variables(settings)}


def bind_process(
    script: Script, settings: Settings, message: Argument, *, optional: bool = False
) -> BoundFunction:
    """Load the script. `message` fills the first parameter, which may be `optional`."""
    predefine(script, settings)
    script.load()
    catalog = Catalog(script)
    has_process = any(each.name == PROCESS for each in catalog.functions)
    function = catalog.choose(settings[FUNCTION] or (PROCESS if has_process else ""))
    spec_of(function, SPEC)
    binder, first = Binder(script, settings), function.first_parameter
    takes_message = not optional or (
        first is not None
        and first.name not in binder.configured
        and not service_of(function, first)
        and (first.default is first.empty or first.default is None)
    )
    return BoundFunction(function, binder.bind(function, [message] if takes_message else []))


def whole_script(script: Script, call: Argument) -> Udf:
    """For a script that is its own loop."""
    return Udf(script.name, version_of(script), call, script.name, script.files)
