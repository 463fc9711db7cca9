"""The Portable transport: moves one FlowFile at a time, through NiFi's public Python API."""

import json
import tempfile
from typing import IO, Any

from nifiapi.flowfiletransform import FlowFileTransformResult
from py4j.protocol import Py4JJavaError

from nifi_udf.core import flowfile_stream
from nifi_udf.core.errors import Failure, LimitError, PropertyError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.status import STATUS_ATTRIBUTES
from nifi_udf.core.udf import FAILURE, PACKAGED, SUCCESS, Emission, Input, Outcome
from nifi_udf.host.internals import Internals
from nifi_udf.host.java import cause_of, speed_up_bytes
from nifi_udf.host.routing import Router
from nifi_udf.host.transport import Finished, Run

HEAP_SHARE = 10  # content crosses as one base64 line, of which Java makes several copies


class Portable:
    def __init__(
        self, jvm: Any, settings: Settings, router: Router, logger: Any, internals: Internals
    ) -> None:
        speed_up_bytes()
        self._evaluated = settings.per_input
        self._router = router
        self._logger = logger
        self._internals = internals
        self._jackson = jvm.com.fasterxml.jackson.databind.ObjectMapper()
        self._limit = min(jvm.java.lang.Runtime.getRuntime().maxMemory() // HEAP_SHARE, 1 << 29)
        self._blanked = set(STATUS_ATTRIBUTES)

    def exchange(self, context: Any, flowfile: Any, run: Run, finished: Finished) -> Any:
        item = self._read(context, flowfile)
        with Spool(file := tempfile.TemporaryFile()) as spool:
            outcomes = run([item], spool)
            spool.flush()
            try:
                result = self._result(item.flowfile, outcomes[0], file)
            except LimitError as error:
                failed = Outcome([], failure=Failure.of(error, (), self._router.location))
                outcomes = self._router.route([item], {0: failed})
                result = self._result(item.flowfile, outcomes[0], file)
        if outcomes[0].emissions[0].relationship == FAILURE and self._router.fails_again(item):
            self._internals.penalize(flowfile)
        finished([item], outcomes)
        return result

    def _result(self, source: FlowFile, outcome: Outcome, file: IO[bytes]) -> Any:
        if outcome.many:
            return self._packaged(source, outcome, file)
        (emission,) = outcome.emissions
        self._check_size("output", emission.size)
        attributes = self._changes(source, emission)
        return FlowFileTransformResult(emission.relationship, attributes, _read(file, emission))

    def _read(self, context: Any, flowfile: Any) -> Input:
        java_attributes = flowfile.getAttributes()
        attributes = json.loads(self._jackson.writeValueAsString(java_attributes))
        evaluated: dict[str, str] = {}
        try:
            self._check_size("input", flowfile.getSize())
            for name in self._evaluated:
                evaluated[name] = evaluate(context, name, java_attributes)
        except (LimitError, PropertyError) as problem:
            return Input(FlowFile(b"", attributes), evaluated, problem)
        return Input(FlowFile(bytes(flowfile.getContentsAsBytes()), attributes), evaluated)

    def _packaged(self, source: FlowFile, outcome: Outcome, file: IO[bytes]) -> Any:
        package = bytearray()
        for emission in outcome.emissions:
            attributes = {**source.attributes, **self._changes(source, emission)}
            del attributes["uuid"]
            if emission.relationship != SUCCESS or "udf.relationship" in attributes:
                attributes["udf.relationship"] = emission.relationship
            size = source.size if emission.offset < 0 else emission.size
            package += flowfile_stream.member_header(attributes, size)
            self._check_size("package of outputs", len(package) + size)
            package += source.content if emission.offset < 0 else _read(file, emission) or b""
        attributes = self._router.identity | {"mime.type": flowfile_stream.MIME_TYPE}
        return FlowFileTransformResult(PACKAGED, attributes, bytes(package))

    def _changes(self, source: FlowFile, emission: Emission) -> dict[str, str]:
        changes = {}
        for name, value in emission.attributes.items():
            if value is not None:
                changes[name] = value
            elif name in source.attributes:
                changes[name] = ""
                if name not in self._blanked:
                    self._blanked.add(name)
                    self._logger.warn(
                        f"The Portable transport can't remove the attribute {name!r}, and empties "
                        "it instead. The Direct transport removes it."
                    )
        return changes

    def _check_size(self, what: str, size: int) -> None:
        if size > self._limit:
            raise LimitError(
                f"The {what} is larger than {self._limit:,} bytes, the most that the Portable "
                "transport can carry with NiFi's heap; set Transport to Direct"
            )


def evaluate(context: Any, name: str, java_attributes: Any) -> str:
    # Java's value: the Python wrapper's shortcut turns `${filename}.json` into `${filename}`.
    expression = context.getProperty(name).property_value
    try:
        return expression.evaluateAttributeExpressions(java_attributes).getValue() or ""
    except Py4JJavaError as error:
        raise PropertyError.in_expression(name, cause_of(error)) from None


def _read(file: IO[bytes], emission: Emission) -> bytes | None:
    return None if emission.offset < 0 else Span(file, emission.offset, emission.size).read()
