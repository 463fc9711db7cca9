"""`onTrigger` for a RecordTransform."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from nifiapi_shim.expressions.json_text import refuse_constant
from nifiapi_shim.expressions.values import printed
from nifiapi_shim.java.bridge import call_python
from nifiapi_shim.java.contexts import ProcessContext
from nifiapi_shim.java.errors import ILLEGAL_STATE, NULL_POINTER, JavaError, let_through
from nifiapi_shim.java.input_flowfile import AttributeMap
from nifiapi_shim.java.record import Record
from nifiapi_shim.java.session import Session
from nifiapi_shim.records.json_format import raw_json, with_its_json
from nifiapi_shim.records.schema import RecordSchema, Row, Struct, infer, malformed
from nifiapi_shim.records.settings import Writer

READER, WRITER = "Record Reader", "Record Writer"

Destination = tuple[str, frozenset[tuple[str, Any]] | None]  # a relationship and a partition
Groups = dict[Destination, list[Row]]


def trigger_records(processor: Any, session: Session, context: ProcessContext) -> None:
    if (flowfile := session.get()) is None:
        return
    reader, writer = (context.getProperty(name).asControllerService() for name in (READER, WRITER))
    groups: Groups = defaultdict(list)
    try:
        with session.read(flowfile) as stream:
            schema, rows = reader.read(stream.read(), flowfile.attributes)
        for destination, row in _transform(processor, flowfile, schema, rows) if rows else ():
            if destination not in groups:  # the writer may refuse the schema before it is open
                attributes = flowfile.attributes
                writer.write(writer.schema(infer([row]), attributes), [], attributes)
            groups[destination].append(with_its_json(row))
        written = {key: _write(writer, group, flowfile) for key, group in groups.items()}
    except Exception as error:
        let_through(error)
        context._log._report("ERROR", f"Failed to transform {flowfile}; routing to failure", error)
        if groups:  # NiFi removes its outputs before it closes them, and so rolls back
            raise JavaError(ILLEGAL_STATE, f"an output of {flowfile} is still open") from None
        session.transfer(flowfile, "failure")
        return
    for (relationship, partition), group in groups.items():
        content, attributes = written[relationship, partition]
        attributes |= {"record.count": str(len(group)), "mime.type": writer.mime_type}
        attributes |= {k: printed(v) for k, v in partition or ()}
        output = session.put_attributes(session.create(flowfile), attributes)
        session.transfer(session.write(output, [content]), relationship)
    session.adjust_counter("Records Read", len(rows))
    session.adjust_counter("Record Written", len(rows))  # NiFi's spelling
    session.transfer(flowfile, "original")


def _write(writer: Writer, rows: list[Row], flowfile: Record) -> tuple[bytes, dict[str, str]]:
    schema = writer.schema(infer(rows[:1]), flowfile.attributes)
    return writer.write(schema, rows, flowfile.attributes), writer.attributes(schema)


def _transform(
    processor: Any, flowfile: Record, schema: Struct, rows: list[Row]
) -> Iterator[tuple[Destination, Row]]:
    arguments = raw_json(rows), RecordSchema(schema), AttributeMap(flowfile)
    for result in call_python(processor, "transformRecord", *arguments):
        if (serialized := call_python(result, "getRecordJson")) is None:
            raise JavaError(NULL_POINTER, "a result has no record: RecordTransform can't drop one")
        if not isinstance(row := json.loads(serialized, parse_constant=refuse_constant), dict):
            raise malformed(f"a record must be a dict, not {type(row).__name__}")
        call_python(result, "getSchema")  # unbound by now, so Java gets null and infers one
        relationship = call_python(result, "getRelationship")
        partition = call_python(result, "getPartition")
        yield (relationship, None if partition is None else frozenset(partition.items())), row
