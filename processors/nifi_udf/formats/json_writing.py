"""Writes JSON and JSON Lines, with what the function didn't touch as the input had it."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.casting import UNFIT
from nifi_udf.formats.arrays.columns import ORIGINAL, dropped_from
from nifi_udf.formats.common import Options
from nifi_udf.formats.json_rows import unparsed_values
from nifi_udf.formats.json_shape import Shape
from nifi_udf.formats.records import ENCODER, json_values
from nifi_udf.formats.threads import mapped

_FEW_ROWS = 100  # below which each call of Arrow costs more than it saves
_UNESCAPED = bytes(set(range(32, 256)) - set(b'"\\'))

Piece: TypeAlias = (
    str | pa.Array | list[str]
)  # of each row's line: one text for all, or each row's own


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    """An array, unless one object came and one leaves."""
    pieces = (bytes(lines)[:-1] for lines in write_lines(schema, batches, options))
    first = b"\n".join(itertools.islice(pieces, 2))
    if (
        options.input
        and options.input.stored.details.is_one_object
        and first
        and b"\n" not in first
    ):
        yield first
        return
    yield b"[" + first.replace(b"\n", b",")
    for lines in pieces:
        yield b"," + lines.replace(b"\n", b",")
    yield b"]"


def write_lines(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes | memoryview]:
    given = options.input
    shape = given.stored.details.shape if given else Shape()
    # A scalar function's own columns are new, whatever their names.
    manner = Shape() if ORIGINAL in schema.names else shape

    def columns(batch: pa.RecordBatch) -> list[pa.Array]:
        """A time that was only passed through keeps its spelling, and so its offset."""
        found: list[pa.Array] = batch.columns
        for place, field in enumerate(schema):
            if given and pa.types.is_temporal(field.type):
                found[place] = given.untouched(field.name, found[place]) or found[place]
        return found

    def lines(columns: list[pa.Array]) -> bytes | memoryview:
        members = [
            [_original(column, dropped_from(field) & shape.fields.keys())]
            if field.name == ORIGINAL
            else _member(field.name, column, manner)
            for field, column in zip(schema, columns, strict=True)
        ]
        # Each member starts with a comma, and which is a row's first may differ from row to row.
        first, *rest = itertools.chain(*members)
        if isinstance(first, str):
            return _joined(["{" + first[1:], *rest, "}\n"], len(columns[0]))
        text = b"\n" + _joined(["{", first, *rest, "}\n"], len(columns[0]))
        return text.replace(b"\n{,", b"\n{")[1:]

    return mapped(lines, map(columns, batches))


def _member(name: str, column: pa.Array, manner: Shape) -> list[Piece]:
    key = f",{ENCODER.encode(name).decode()}:"
    if len(column) >= _FEW_ROWS and not column.null_count:
        if pa.types.is_integer(column.type):
            return [key, column.cast(pa.string())]
        if column.type == pa.string() and not _needs_escapes(column):
            return [key + '"', column, '"']
    try:
        values = json_values(column)
        if name in manner.fields:
            values = manner.fields[name].restyled(values)
        texts = ENCODER.encode_lines(values)[:-1].decode()
    except UNFIT as error:
        raise ResultError(f"The column {name!r} can't be written as JSON: {error}") from None
    if column.null_count and manner.omits_null(name):
        return [["" if each == "null" else key + each for each in texts.split("\n")]]
    if len(column) < _FEW_ROWS:
        return [key, texts.split("\n")]
    return [key, pc.split_pattern(pa.scalar(texts, pa.string()), "\n").values]


def _original(column: pa.Array, dropped: set[str]) -> list[str]:
    """All that stood between each row's braces."""
    rows = [row or b"{}" for row in column.to_pylist()]
    if dropped:
        records = map(unparsed_values, rows)
        rows = [ENCODER.encode({k: v for k, v in r.items() if k not in dropped}) for r in records]
    # A line break is never inside a string, and so neither is the space beside it.
    texts = (b"".join(map(bytes.strip, row[1:-1].splitlines())).decode() for row in rows)
    return [each and "," + each for each in texts]


def _joined(pieces: list[Piece], rows: int) -> bytes | memoryview:
    if rows < _FEW_ROWS:
        columns = [[each] * rows if isinstance(each, str) else each for each in pieces]
        return "".join(itertools.chain.from_iterable(zip(*columns, strict=True))).encode()
    arrays = [
        _scalar(e) if type(e) is str else pa.array(e) if type(e) is list else e for e in pieces
    ]
    _, offsets, data = pc.binary_join_element_wise(*arrays, _scalar("")).buffers()
    return memoryview(data).cast("B")[: memoryview(offsets).cast("i")[rows]]


def _needs_escapes(texts: pa.Array) -> bool:
    _, offsets, data = texts.buffers()
    ends = memoryview(offsets).cast("i")
    own = memoryview(data or b"")[ends[texts.offset] : ends[texts.offset + len(texts)]]
    return bool(bytes(own).translate(None, _UNESCAPED))


@functools.lru_cache(1024)
def _scalar(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.string())
