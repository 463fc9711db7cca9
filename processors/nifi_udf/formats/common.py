"""What the formats' readers and writers share."""

import contextlib
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from nifi_udf.core.errors import ContentError, UdfError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import CHUNK
from nifi_udf.formats.arrays.casting import UNFIT, cast, plain_type
from nifi_udf.formats.batches import mapped
from nifi_udf.formats.stored import Stored
from nifi_udf.formats.table import Table


def bad_row_error(file: FlowFile, line: int, text: str, problem: str) -> ContentError:
    return ContentError(f"Line {line:,} of {file.filename!r}, {text[:100]!r}, {problem}")


def _refuse_row(file: FlowFile, line: int, text: str, problem: str) -> None:
    raise bad_row_error(file, line, text, problem)


class Options(NamedTuple):
    separator: str = ""
    header_line: int | None = None  # 0 for a table with no header
    sheet: str = ""
    escape_formulas: bool = False
    dataset: str = ""  # where a Lance dataset lies, if not in the content
    types: Mapping[str, pa.DataType] = {}  # Input Schema
    expected: Collection[str] = ()  # the names of the columns that the function speaks of
    input: Table | None = None  # for a writer, if the input had the same format
    source: Table | None = None  # for a writer, the input in whatever format
    # A reader tells this of a row that it can't parse, on every pass, and then goes on.
    bad_row: Callable[[FlowFile, int, str, str], None] = _refuse_row
    attributes: dict[str, Any] | None = None  # for a writer to add to
    decimal: str = ""  # Decimal Separator
    keeps_separators: bool = False  # whether CSV leaves with the input's, of cells and decimals
    is_declared: bool = True  # whether the result's types come from output_schema
    totals: str = "Keep"  # or Drop or Fail, for a row that sums up others


@contextlib.contextmanager
def reading(name: str, file: FlowFile) -> Iterator[None]:
    """Names the cause of whatever a library raises on a damaged file."""
    try:
        yield
    except (UdfError, MemoryError):
        raise
    except Exception as error:
        raise ContentError(
            f"{file.filename!r} is not {name}, or is damaged or cut short ({str(error)[:300]}); "
            "check Input Format, or copy the file again"
        ) from None


def concatenated(name: str) -> ContentError:
    return ContentError(
        f"The content is several {name} files end to end; give MergeContent the Merge Format "
        "'FlowFile Stream, v3', or use MergeRecord"
    )


def contains(file: FlowFile, pattern: bytes, end: int) -> bool:
    """Whether a short pattern occurs within about the first `end` bytes."""
    with file.open() as stream:
        for start in range(0, end, CHUNK):
            stream.seek(start)
            if re.search(pattern, stream.read(min(CHUNK, end - start) + 64)):
                return True
    return False


def united(
    files: Sequence[FlowFile],
    schema_of: Callable[[FlowFile], pa.Schema],
    batches_of: Callable[[FlowFile, list[str]], Iterator[pa.RecordBatch]],
) -> Stored:
    """Typed files as one table. A column that a file lacks is null there."""
    files = [each for each in files if each.size or len(files) == 1]
    schemas = [pa.schema([f.with_type(plain_type(f.type)) for f in schema_of(e)]) for e in files]
    try:
        schema = pa.schema(schemas[0] if schemas else [])
        if len(schemas) > 1:
            schema = pa.unify_schemas(schemas, promote_options="permissive")
    except UNFIT as error:
        raise ContentError(f"The merged tables don't agree: {error}") from None

    def column(batch: pa.RecordBatch, name: str) -> pa.Array:
        present = name in batch.schema.names
        try:
            return cast(batch[name] if present else pa.nulls(len(batch)), schema.field(name).type)
        except UNFIT as error:
            raise ContentError(f"The merged tables don't agree on {name!r}: {error}") from None

    def read(names: list[str]) -> Iterator[pa.RecordBatch]:
        for file, own in zip(files, schemas, strict=True):
            present = [name for name in names if name in own.names] or own.names[:1]
            for batch in batches_of(file, present):
                yield pa.record_batch([column(batch, name) for name in names], names=names)

    return Stored(schema, read)


def written(
    open_writer: Callable[[io.BytesIO], Any], batches: Iterable[pa.RecordBatch]
) -> Iterator[bytes]:
    """The bytes of one of Arrow's writers, as it gives them."""
    sink = io.BytesIO()

    def write(batch: pa.RecordBatch) -> bytes:
        writer.write_batch(batch)
        return drained(sink)

    with open_writer(sink) as writer:
        yield from mapped(write, batches, threads=1)
    yield drained(sink)


def drained(sink: io.BytesIO) -> bytes:
    data = sink.getvalue()
    sink.seek(0)
    sink.truncate()
    return data
