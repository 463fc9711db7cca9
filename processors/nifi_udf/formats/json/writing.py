"""Writes JSON and JSON Lines, with what the function didn't touch as the input had it."""

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from msgspec import Raw

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.casting import UNFIT, is_text, plain_type, quick_cast
from nifi_udf.formats.arrays.columns import DIGITS, ORIGINAL, dropped_from
from nifi_udf.formats.batches import mapped
from nifi_udf.formats.common import Options
from nifi_udf.formats.json.blocks import unparsed_values
from nifi_udf.formats.json.shape import Shape
from nifi_udf.formats.origins import Found, Origins, shared_columns
from nifi_udf.formats.records import ENCODER, json_values

_FEW_ROWS = 100  # below which each call of Arrow costs more than it saves
_UNESCAPED = bytes(set(range(32, 256)) - set(b'"\\'))

_ABSENT = object()

Piece: TypeAlias = str | pa.Array | list[str]  # of a line: one text for all rows, or each one's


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

    def is_kept(field: pa.Field) -> bool:
        """Only a declared type converts "2", which the function saw as a number all the same."""
        if shape.fields[field.name].is_kept_by(field.type):
            return True
        if options.is_declared or not (given and given.was_read(field.name)):
            return False
        return bool(given.schema([field.name]).types == [field.type])

    def with_origins(batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Found | None]:
        shared = list(filter(is_kept, shared_columns(schema, options)))
        is_plain = shape.has_one_order and all(
            _has_one_spelling(batch[f.name], shape.fields[f.name]) for f in shared
        )
        if not (given and shared) or is_plain:
            return batch, None
        return batch, Origins.of(given, pa.schema(shared)).find(batch)

    def lines(task: tuple[pa.RecordBatch, Found | None]) -> bytes | memoryview:
        batch, found = task
        if found and not _has_whole_rows(found, schema.names, shape):
            return _mixed_lines(batch, found, shape)
        members: list[list[Piece]] = []
        for field, column in zip(schema, batch.columns, strict=True):
            if field.name == ORIGINAL:
                dropped = dropped_from(field) & shape.fields.keys()
                members.append([_original(column.to_pylist(), dropped)])
            elif field.metadata == DIGITS:
                members.append([_key(field.name), column.fill_null("null").to_pylist()])
            elif not (found and field.name in found.untouched):
                members.append(_member(field.name, column, manner))
            elif field.name == next(iter(found.untouched)):
                members.append([_original(found.rows, set())])
        # Each member starts with a comma, and which is a row's first may differ from row to row.
        first, *rest = itertools.chain(*members)
        if isinstance(first, str):
            return _joined(["{" + first[1:], *rest, "}\n"], len(batch))
        text = b"\n" + _joined(["{", first, *rest, "}\n"], len(batch))
        return text.replace(b"\n{,", b"\n{")[1:]

    return mapped(lines, map(with_origins, batches))


def _has_one_spelling(column: pa.Array, shape: Shape) -> bool:
    """A null may have been no key at all."""
    is_simple = len(shape.kinds) == 1 and shape.kinds <= {int, str, bool}
    is_parsed = str in shape.kinds and not is_text(plain_type(column.type))
    return is_simple and not (column.null_count or is_parsed)


def _has_whole_rows(found: Found, names: list[str], shape: Shape) -> bool:
    """Whether all of the input's columns leave untouched, side by side and in their order."""
    own = list(shape.fields)
    if list(found.untouched) != own or not all(map(all, found.untouched.values())):
        return False
    return names[names.index(own[0]) :][: len(own)] == own


def _mixed_lines(batch: pa.RecordBatch, found: Found, shape: Shape) -> bytes:
    """Rows in which only some values leave as they came."""
    origins = [unparsed_values(one_line(row)) if row else {} for row in found.rows]
    columns = []
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        untouched = found.untouched.get(name, [False])
        values: list[Any] = [_ABSENT] * len(batch)
        if not all(untouched):
            left_out = "null" if shape.omits_null(name) else None
            texts = _texts(name, column, shape).split("\n")
            values = [_ABSENT if each == left_out else Raw(each) for each in texts]
        may_mix = any(untouched) and shape.fields[name].is_kept_by(column.type)
        # Or 25/12/2023 would stand among 2023-12-26, and "0" among numbers.
        if all(untouched) or (may_mix and not pa.types.is_temporal(column.type)):
            triples = zip(untouched, origins, values, strict=True)
            values = [row.get(name, _ABSENT) if is_same else new for is_same, row, new in triples]
        columns.append(values)

    names, shared = batch.schema.names, list(found.untouched)
    keeps_order = not shape.has_one_order and shared == [n for n in shape.fields if n in shared]
    rows = []
    for origin, cells in zip(origins, zip(*columns, strict=True), strict=True):
        row = {name: each for name, each in zip(names, cells, strict=True) if each is not _ABSENT}
        if keeps_order:  # the origin's keys change places among themselves
            own = (name for name in origin if name in row)
            row = {(key := next(own) if name in origin else name): row[key] for name in row}
        rows.append(row)
    return ENCODER.encode_lines(rows)


def _texts(name: str, column: pa.Array, manner: Shape) -> str:
    """A line of JSON for each value."""
    try:
        values = json_values(column)
        if name in manner.fields:
            values = manner.fields[name].restyled(values)
        return ENCODER.encode_lines(values)[:-1].decode()
    except UNFIT as error:
        raise ResultError(f"The column {name!r} can't be written as JSON: {error}") from None


def _key(name: str) -> str:
    return f",{ENCODER.encode(name).decode()}:"


def _member(name: str, column: pa.Array, manner: Shape) -> list[Piece]:
    key = _key(name)
    if len(column) >= _FEW_ROWS and not column.null_count:
        if pa.types.is_integer(column.type):
            return [key, quick_cast(column, pa.string())]
        if column.type == pa.string() and not _needs_escapes(column):
            return [key + '"', column, '"']
    texts = _texts(name, column, manner)
    if column.null_count and manner.omits_null(name):
        return [["" if each == "null" else key + each for each in texts.split("\n")]]
    if len(column) < _FEW_ROWS:
        return [key, texts.split("\n")]
    return [key, pc.split_pattern(pa.scalar(texts, pa.string()), "\n").values]


def _original(originals: list[bytes | None], dropped: set[str]) -> list[str]:
    """All that stood between each row's braces."""
    rows = [row or b"{}" for row in originals]
    if dropped:
        records = map(unparsed_values, rows)
        rows = [ENCODER.encode({k: v for k, v in r.items() if k not in dropped}) for r in records]
    texts = (one_line(row[1:-1]).decode() for row in rows)
    return [each and "," + each for each in texts]


def one_line(text: bytes) -> bytes:
    """A line break is never inside a string, and so neither is the space beside it."""
    return b"".join(map(bytes.strip, text.splitlines()))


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
