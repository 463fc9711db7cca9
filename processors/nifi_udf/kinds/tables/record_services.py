"""Record Reader and Record Writer: NiFi's own services, as one more format."""

import contextlib
import functools
import json
import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa

from nifi_udf import formats
from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.errors import ContentError, ResultError, ScriptError, ServiceError, Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Scratch, Span, chunks, named_spool
from nifi_udf.formats.arrays.columns import CHILD_INDEX, SOURCE_ROW_ID, listed
from nifi_udf.formats.common import Options, united
from nifi_udf.formats.files import AVRO_MAGIC, start_of
from nifi_udf.formats.record_services.reading import MAX_FIELDS, Rows
from nifi_udf.formats.record_services.writing import Blocks
from nifi_udf.formats.stored import Stored
from nifi_udf.kinds.tables import properties
from nifi_udf.kinds.tables.properties import RECORD_READER, RECORD_WRITER
from nifi_udf.services.java import call_in_jar

_REPLACED = {
    RECORD_READER.name: (properties.INPUT_FORMAT, properties.HEADER_LINE, properties.LANCE_DATASET),
    RECORD_WRITER.name: (properties.OUTPUT_FORMAT,),
}
_FILE_FAULT = "nifiudf.Records$FileFault"
_XML = formats.Format("XML", "xml", ("application/xml",), (".xml",))
_TEXT = formats.Format("Text", "text", ("text/plain",), (".txt",))
_log = logging.getLogger("nifi_udf")


def check(settings: Settings) -> None:
    """Refuse a property that a service would overrule."""
    for service, replaced in _REPLACED.items():
        for each in replaced if settings.values.get(service) else ():
            if settings.values.get(each.name, "").strip() not in ("", each.default):
                raise ScriptError(f"{service} takes the place of {each.name}; clear one of them")


def or_services(
    settings: Settings,
    flowfile: FlowFile,
    read: formats.Format | None,
    write: formats.Format | None,
) -> tuple[formats.Format | None, formats.Format | None]:
    """`read` and `write`, or the services that take their place for this input."""
    has_reader, has_writer = map(settings.values.get, _REPLACED)
    if not (has_reader or has_writer):
        return read, write
    services = RecordServices("NiFi's records", "record_services", ("",), ())
    services.settings, services.flowfile, services.read_so_far = settings, flowfile, {}
    if has_reader:
        read, write = services, write or _named_format(flowfile)
    return read, services if has_writer else write


class RecordServices(formats.Format):
    """The two services, for one input."""

    settings: Settings
    flowfile: FlowFile
    read_so_far: dict[FlowFile, Rows]
    _mime_type = ""  # of the latest output

    def read(self, files: list[FlowFile], options: Options) -> Stored:
        return united(files, lambda f: self._rows(f).schema, lambda f, n: self._rows(f).batches(n))

    def write(
        self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
    ) -> Iterator[bytes]:
        """Writes at once, as the name of the output depends on the writer's MIME type."""
        given = next((rows.root for rows in self.read_so_far.values()), None)
        blocks, own = Blocks(schema, given), options.attributes or {}
        stored = Scratch().keep(each.to_pybytes() for each in blocks.encode(batches))
        kept = FlowFile(stored, {k: v for k, v in as_attributes(own).items() if v})
        try:
            answer, content = self._call("write", RECORD_WRITER.name, kept, blocks.schema())
        except ServiceError as error:
            # Its message starts with the property's name.
            raise ResultError(f"The result can't be written by the {error}") from None
        if _field_names(self.flowfile.attributes.get("avro.schema", "")) == answer["fields"]:
            own.pop("avro.schema", None)  # it still holds, and the next reader may need it
        self._mime_type = answer["mimeType"]
        own |= {"mime.type": self._mime_type, **answer["attributes"]}
        if lost := [name for name in answer["lacking"] if name not in (SOURCE_ROW_ID, CHILD_INDEX)]:
            _warn_once(self.settings.service_address, listed(lost))
        return chunks(content.open())

    def renamed(self, filename: str) -> str:
        known = (
            each for each in (*formats.FORMATS.values(), _XML) if self._mime_type in each.mime_types
        )
        written = next(known, _TEXT if self._mime_type.startswith("text/") else None)
        if written is formats.JSON and formats.JSON_LINES.renamed(filename) == filename:
            return filename  # NiFi calls JSON Lines application/json too
        return written.renamed(filename) if written else filename

    def _rows(self, file: FlowFile) -> Rows:
        if file not in self.read_so_far:
            start = start_of(file)
            if start.startswith(AVRO_MAGIC):
                from nifi_udf.formats import avro  # a Ray node may lack its packages

                avro.check_end(file)  # AvroReader takes a cut for the end
            try:
                read = self._call("read", RECORD_READER.name, file, MAX_FIELDS, _is_xml(start))
            except ServiceError as error:
                raise ContentError(f"{file.filename!r} can't be read by the {error}") from None
            self.read_so_far[file] = Rows(*read)
        return self.read_so_far[file]

    def _call(self, method: str, service: str, file: FlowFile, *more: Any) -> tuple[Any, Span]:
        """A method of Records.java on a file's content. Gives its answer and what it appended."""
        attributes = {**self.flowfile.attributes, **file.attributes}
        with named_spool() as (spool, path):
            for chunk in chunks(file.open()):
                spool.write(chunk)
            spool.flush()
            try:
                answer = call_in_jar(
                    self.settings, "Records", method, service, path, attributes, *more
                )
            except ServiceError as error:
                if _FILE_FAULT in error.classes:
                    raise Unavailable(f"Can't use the temporary folder ({error})") from None
                raise
        size = os.fstat(spool.file.fileno()).st_size
        return answer, Span(spool.file, spool.size, size - spool.size)


def _named_format(flowfile: FlowFile) -> formats.Format:
    """Ours for the input's mime.type or filename. JSON holds whatever the others are."""
    with contextlib.suppress(ContentError):
        if (found := formats.format_of(flowfile)) not in (formats.EXCEL, formats.LANCE):
            return found
    return formats.JSON


def _is_xml(start: bytes) -> bool:
    """In any encoding. Syslog starts with the like of <34>."""
    text = start.translate(None, b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")
    return not text or (text.startswith(b"<") and not text[1:2].isdigit())


def _field_names(avro_schema: str) -> list[str] | None:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        return [each["name"] for each in json.loads(avro_schema)["fields"]]
    return None


@functools.lru_cache(64)
def _warn_once(start: str, columns: str) -> None:
    """`start` is anything that each start of a processor has for itself."""
    _log.warning("The Record Writer's schema leaves out the columns %s", columns)
