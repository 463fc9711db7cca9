"""MessageTransform and MessageAction."""

from typing import Any

from nifi_udf.calling.parameters import Argument
from nifi_udf.calling.results import converted, discard
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.kind import Kind, require_result, udf_of
from nifi_udf.kinds.messages import shape
from nifi_udf.kinds.messages.loop import Loop
from nifi_udf.kinds.messages.message import RawDeserializer, received
from nifi_udf.kinds.messages.process import bind_process, predefine, whole_script
from nifi_udf.kinds.messages.properties import MESSAGE_PROPERTIES, PAYLOAD_FORMAT
from nifi_udf.kinds.messages.topics import Production
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION
from nifi_udf.storage.scope import current_scope


def _transform(script: Script, settings: Settings) -> Udf:
    if _is_loop(script, settings):
        return _with_loop(script, unanswered=lambda item: None)
    deserialize, serialize = settings[PAYLOAD_FORMAT]
    process = bind_process(script, settings, lambda item: received(item.flowfile, deserialize))
    require_result(script, process.function)

    def call(item: Input) -> Any:
        made = Production(item.flowfile)
        return converted(process.call(item), lambda it: made.output_of(it, serialize), made.retain)

    return udf_of(script, process.function, call)


def _action(script: Script, settings: Settings) -> Udf:
    if _is_loop(script, settings):
        return _with_loop(script, unanswered=_pass_on)
    deserialize = settings[PAYLOAD_FORMAT][0]
    process = bind_process(script, settings, lambda item: received(item.flowfile, deserialize))

    def call(item: Input) -> Output:
        discard(process.call(item))
        return _pass_on(item)

    return udf_of(script, process.function, call)


def _pass_on(item: Input) -> Output:
    if (production := Production(item.flowfile)).retains:
        production.keep(received(item.flowfile, RawDeserializer), item.flowfile.content)
        production.retain()
    return Output()


def _is_loop(script: Script, settings: Settings) -> bool:
    return shape.consumes(script.parse(), settings[FUNCTION] or shape.PROCESS)


def _with_loop(script: Script, unanswered: Argument) -> Udf:
    """For a script that is its own loop. `unanswered` is the result if it produces nothing."""
    stores = current_scope().stores
    predefine(script, stores.settings)
    loop = Loop(script, stores)

    def call(item: Input) -> Any:
        outputs = loop.hand(item.flowfile)
        if not outputs:
            return unanswered(item)
        return iter(outputs) if len(outputs) > 1 else outputs[0]

    udf = whole_script(script, call)
    if not stores.dry:
        script.on_close.callback(loop.stop)
        loop.start()
    return udf


TRANSFORM = Kind(_transform, MESSAGE_PROPERTIES, loads_script=True)
ACTION = Kind(_action, MESSAGE_PROPERTIES, loads_script=True)
