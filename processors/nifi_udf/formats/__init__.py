"""The formats: how each is recognised, read and written."""

import functools
import importlib
import re
from collections.abc import Iterable, Iterator
from posixpath import splitext
from typing import Any, NamedTuple

import pyarrow as pa

from nifi_udf.core.errors import ContentError, ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.members import MAX_EXPANDED, is_merged
from nifi_udf.formats.batches import gathered
from nifi_udf.formats.common import Options
from nifi_udf.formats.files import COMPRESSED, decompressed, in_utf_8
from nifi_udf.formats.stored import Stored

_WRITE_BYTES = 1 << 20
_imported = functools.cache(importlib.import_module)
_NO_TABLE = re.compile(  # what Spark and people put beside tables
    r"_SUCCESS|\..*\.crc|.*\.(md|md5|sha1|sha256|sha512)|(md5|sha\d+)sums(\.txt)?"
    r"|_?(read.?me([-_ ]\w+)?|liesmich|lisez.?moi|leeme|licen[cs]e|copying|notice|changelog)"
    r"(\.(txt|rst|rtf|html?|pdf|docx?))?",
    re.IGNORECASE,
)


class Format(NamedTuple):
    """Its module has `read` and `write`, and is imported when needed. First spellings are ours."""

    name: str
    module: str
    mime_types: tuple[str, ...]
    suffixes: tuple[str, ...]

    def read(self, files: list[FlowFile], options: Options) -> Stored:
        stored: Stored = self._code.read(in_utf_8(files) if self is CSV else files, options)
        return stored

    def write(
        self, schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
    ) -> Iterator[bytes]:
        write = self._code.write_lines if self is JSON_LINES else self._code.write
        # CSV knows an untouched column by its address, which joining batches would change.
        size = _WRITE_BYTES // 16 if self is CSV else _WRITE_BYTES
        chunks: Iterator[bytes] = write(schema, gathered(batches, size), options)
        return chunks

    def renamed(self, filename: str) -> str:
        """`filename`, unless its suffix would lie about the content."""
        filename = COMPRESSED.sub("", filename)
        suffix = splitext(filename)[1]
        if suffix.lower() in _SUFFIXES and suffix.lower() not in self.suffixes:
            return filename.removesuffix(suffix) + self.suffixes[0]
        return filename

    @property
    def _code(self) -> Any:
        return _imported(f"{__name__}.{self.module}")


CSV = Format(
    "CSV", "csv", ("text/csv", "application/csv", "text/tab-separated-values"), (".csv", ".tsv")
)
JSON = Format("JSON", "json", ("application/json", "text/json"), (".json",))
JSON_LINES = Format(
    "JSON Lines",
    "json",
    ("application/x-ndjson", "application/jsonl", "application/x-jsonlines"),
    (".jsonl", ".ndjson"),
)
PARQUET = Format(
    "Parquet",
    "parquet",
    ("application/parquet", "application/vnd.apache.parquet", "application/x-parquet"),
    (".parquet", ".pq"),
)
ARROW = Format(
    "Arrow",
    "arrow",
    ("application/vnd.apache.arrow.file", "application/vnd.apache.arrow.stream"),
    (".arrow", ".arrows", ".feather"),
)
AVRO = Format(
    "Avro", "avro", ("application/avro-binary", "application/avro", "avro/binary"), (".avro",)
)
EXCEL = Format(
    "Excel",
    "excel",
    ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",),
    (".xlsx", ".xlsm"),
)
LANCE = Format("Lance", "lance", (), (".lance",))
MIXED = Format("Mixed", "mixed", (), ())  # only read, from members of several formats
FORMATS = {each.name: each for each in (CSV, JSON, JSON_LINES, PARQUET, ARROW, AVRO, EXCEL, LANCE)}
_UNWRITTEN = {".xls", ".xlsb", ".xlsm", ".ods", ".lance", ".orc", ".zip", ".tar", ".tgz", ".7z"}
_SUFFIXES = {".zip", ".tar", ".pkg", ".xml"}.union(*(each.suffixes for each in FORMATS.values()))


def named(filename: str) -> Format | None:
    """The format that an output's filename asks for, if any."""
    suffix = splitext(COMPRESSED.sub("", filename))[1].lower()
    if suffix in _UNWRITTEN:
        raise ResultError(
            f"A table can't be written as {suffix}; end {filename!r} in .csv, .tsv, .json, .jsonl, "
            ".parquet, .arrow, .avro or .xlsx, with .gz or .zst to compress it"
        )
    return next((each for each in FORMATS.values() if suffix in each.suffixes), None)


def format_of(flowfile: FlowFile, is_member: bool = False) -> Format:
    mime_type = flowfile.attributes.get("mime.type", "").partition(";")[0].strip().lower()
    suffix = splitext(COMPRESSED.sub("", flowfile.filename))[1].lower()
    by_type = [each for each in FORMATS.values() if mime_type in each.mime_types]
    by_name = [each for each in FORMATS.values() if suffix in each.suffixes]
    if found := by_type + by_name:
        return found[0]
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise ContentError(f"A {suffix} workbook can't be read; save it as .xlsx or CSV")
    raise ContentError(
        f"Neither the mime.type {mime_type!r} nor the filename {flowfile.filename!r} tells the "
        f"table's format; set Input Format to one of {', '.join(FORMATS)}"
        + ", or leave this member out if it is no table"
        * is_member
    )


def table_files(
    flowfile: FlowFile,
    chosen: Format | None,
    members: Iterable[FlowFile],
    max_expanded: int = MAX_EXPANDED,
) -> tuple[Format, list[FlowFile]]:
    """The files that make up the input's table, and the format that they share."""
    files = [flowfile]
    if is_merged(flowfile):
        files = [each for each in members if not _NO_TABLE.fullmatch(each.filename)]
        if any(each.filename == "[Content_Types].xml" for each in files):  # a workbook is a zip
            return chosen or EXCEL, [flowfile]
        if any(each.attributes.get("path", "").rstrip("/").endswith("_versions") for each in files):
            return chosen or LANCE, files
    found = {chosen or format_of(each, each is not flowfile) for each in files}
    is_mixed = len({each.module for each in found}) > 1
    shared = MIXED if is_mixed else max(found, default=chosen or CSV)
    return shared, decompressed(files, max_expanded)
