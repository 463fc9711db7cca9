"""Parses a block of CSV with Arrow, if that is sure to give the rows that Python would."""

import functools
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nifi_udf.formats.csv.blocks import has_sound_quotes
from nifi_udf.formats.csv.rows import Dialect

# Python is through a tiny block before Arrow has set out. Arrow's CSV reader starts a thread, which
# doesn't pay for a small one.
TINY_BYTES, SMALL_BYTES = 256, 48 << 10


def parsed(block: bytes, dialect: Dialect, width: int) -> pa.RecordBatch | None:
    """None if the block has anything but sound rows. It must be valid UTF-8."""
    separator, quoted = dialect.separator, b'"' in block
    if len(block) < TINY_BYTES * (4 if quoted else 1):
        return None
    if dialect.spaced:
        block = re.sub(b"(?<=%s) +" % re.escape(separator).encode(), b"", block)
    if not quoted and len(block) < SMALL_BYTES and (batch := _split(block, separator, width)):
        return _without_blank_rows(batch, quoted)
    if quoted and (dialect.spaced or not has_sound_quotes(block, separator)):
        return None
    if quoted and block.endswith(separator.encode()):
        block += b"\n"  # or Arrow takes the last cell for a quoted one
    options = _options(width, separator, quoted, len(block).bit_length())
    try:
        (batch,) = csv.read_csv(pa.BufferReader(block), *options).to_batches()
    except ValueError:
        return None
    return _without_blank_rows(batch, quoted)


def _split(block: bytes, separator: str, width: int) -> pa.RecordBatch | None:
    """For rows with no quotes: all cells in one array, from which each column takes its own."""
    mark = separator.encode()
    lines = (block.replace(b"\r\n", b"\n") if b"\r" in block else block).removesuffix(b"\n")
    marks = lines.translate(None, _others(mark)) + b"\n"
    if width == 1 or marks != (mark * (width - 1) + b"\n") * (len(marks) // width):
        return None
    text = pa.scalar(lines := lines.replace(b"\n", mark), pa.string())
    cells = pc.call_function("split_pattern", [text], pc.SplitPatternOptions(mark)).values
    if mark * 2 in mark + lines + mark:
        cells = pc.if_else(pc.equal(cells, ""), None, cells)
    places = (pa.arange(place, len(cells), width) for place in range(width))
    columns = [pc.call_function("array_take", [cells, each]) for each in places]
    return pa.RecordBatch.from_arrays(columns, schema=schema(width))


@functools.cache
def _others(separator: bytes) -> bytes:
    return bytes(set(range(256)) - {*separator, *b"\r\n"})


@functools.lru_cache(64)
def schema(width: int) -> pa.Schema:
    return pa.schema([(str(place), pa.string()) for place in range(width)])


@functools.lru_cache(64)
def _options(width: int, separator: str, quoted: bool, size_bits: int) -> tuple[Any, ...]:
    texts = schema(width)
    return (
        csv.ReadOptions(use_threads=False, block_size=1 << size_bits, column_names=texts.names),
        # Arrow is quicker if it needn't mind quotes.
        csv.ParseOptions(delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted),
        csv.ConvertOptions(
            check_utf8=False,
            column_types=texts,
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _without_blank_rows(batch: pa.RecordBatch, quoted: bool) -> pa.RecordBatch | None:
    """None if it takes Python to tell which are."""
    if batch.num_columns == 1:
        return None if pc.any(pc.utf8_is_space(batch[0])).as_py() else batch
    filled = []
    for column in batch.columns:
        if not (quoted or column.null_count):
            return batch
        filled.append(pc.not_equal(column, ""))
        if filled[-1].true_count == len(batch):
            return batch
    return batch.filter(functools.reduce(pc.or_kleene, filled))
