"""MessageTransform and MessageAction."""

import functools
import inspect
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from typing import Any

from nifi_udf.calling.parameters import Argument
from nifi_udf.core.errors import ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input, Udf
from nifi_udf.kinds.kind import Kind
from nifi_udf.kinds.messages import shape
from nifi_udf.kinds.messages.loop import Loop
from nifi_udf.kinds.messages.message import RawDeserializer, as_message, as_output, received
from nifi_udf.kinds.messages.process import bind_process, predefine, whole_script, yielded
from nifi_udf.kinds.messages.properties import MESSAGE_PROPERTIES, PAYLOAD_FORMAT
from nifi_udf.kinds.messages.topics import Topic, record_of
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION
from nifi_udf.storage.scope import current_scope


class _Transform:
    """Turns what `process` gives into results."""

    def __init__(self, settings: Settings) -> None:
        self._serialize = settings[PAYLOAD_FORMAT][1]
        self._topic = Topic.of(current_scope().stores)

    def read(self, result: Any, source: FlowFile) -> Any:
        if result is None:
            return None
        if hasattr(result, "__next__"):
            return self._each(result, source)
        records: list[bytes] = []
        output = self._output(result, source, records)
        self._retain(records)
        return output

    async def read_async(self, result: Any, source: FlowFile) -> Any:
        if inspect.isasyncgen(result):
            return self._each_async(result, source)
        return self.read(await result, source)

    def _each(self, results: Iterator[Any], source: FlowFile) -> Iterator[Output]:
        records: list[bytes] = []
        for result in yielded(results):
            yield self._output(result, source, records)
        self._retain(records)

    async def _each_async(
        self, results: AsyncIterator[Any], source: FlowFile
    ) -> AsyncIterator[Output]:
        records: list[bytes] = []
        async for result in results:
            if result is not None:
                yield self._output(result, source, records)
        self._retain(records)

    def _output(self, result: Any, source: FlowFile, records: list[bytes]) -> Output:
        message = as_message(result)
        output = as_output(message, self._serialize, source)
        if self._topic:
            records.append(record_of(message, output.content))
        return output

    def _retain(self, records: list[bytes]) -> None:
        if self._topic:
            self._topic.retain(records)


class _Action:
    """Ignores what `process` gives, and passes the input on."""

    def __init__(self, settings: Settings) -> None:
        self._topic = Topic.of(current_scope().stores)

    def read(self, result: Any, source: FlowFile) -> Output:
        if inspect.iscoroutine(result) or inspect.isasyncgen(result):
            raise _never_awaited(result)
        if inspect.isgenerator(result) or isinstance(result, map):
            for _ in yielded(result):
                pass
        if self._topic:
            self._topic.retain([record_of(received(source, RawDeserializer), source.content)])
        return Output()

    async def read_async(self, result: Any, source: FlowFile) -> Output:
        if inspect.isasyncgen(result):
            async for _ in result:
                pass
            return self.read(None, source)
        return self.read(await result, source)


def _never_awaited(result: Any) -> ResultError:
    if inspect.iscoroutine(result):
        result.close()
    return ResultError(
        f"The action gave a {type(result).__name__} that nothing ran; await it in an "
        "`async def`. A decorator's wrapper must be `async def` too"
    )


def _build(reading: type[_Transform | _Action], script: Script, settings: Settings) -> Udf:
    predefine(script, settings)
    reader = reading(settings)
    if shape.consumes(script.parse(), settings[FUNCTION] or shape.PROCESS):
        return _with_loop(script, reader)
    deserialize = settings[PAYLOAD_FORMAT][0]
    udf = bind_process(script, settings, lambda item: received(item.flowfile, deserialize))
    call: Argument = udf.call
    read = reader.read_async if udf.is_async else reader.read
    return replace(udf, call=lambda item: read(call(item), item.flowfile))


def _with_loop(script: Script, reader: _Transform | _Action) -> Udf:
    loop = Loop(script, current_scope().stores)
    is_action = isinstance(reader, _Action)

    def call(item: Input) -> Any:
        outputs = loop.hand(item.flowfile)
        if len(outputs) > 1:
            return iter(outputs)
        if outputs:
            return outputs[0]
        return reader.read(None, item.flowfile) if is_action else None

    udf = whole_script(script, call)
    if not current_scope().stores.dry:
        script.on_close.callback(loop.stop)
        loop.start()
    return udf


TRANSFORM = Kind(functools.partial(_build, _Transform), MESSAGE_PROPERTIES, loads_script=True)
ACTION = Kind(functools.partial(_build, _Action), MESSAGE_PROPERTIES, loads_script=True)
