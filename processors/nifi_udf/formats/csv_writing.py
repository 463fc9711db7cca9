"""Writes CSV. Arrow's own writer quotes every text, which would change what passes through."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.casting import UNFIT, is_binary, is_text, plain_type
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.common import Options
from nifi_udf.formats.records import to_json, to_python
from nifi_udf.formats.threads import mapped

_SPECIAL = '"\r\n'
_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_NUMBER = r"^[-+]?\d*\.?\d+([eE][-+]?\d+)?$"


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes | memoryview]:
    options = options._replace(separator=options.separator or ",")
    header = _quoted(_escaped(pa.array(schema.names), options), options.separator)
    yield (options.separator.join(header.to_pylist()) + "\n").encode()
    yield from mapped(lambda batch: _lines(batch, options), batches)


def _lines(batch: pa.RecordBatch, options: Options) -> bytes | memoryview:
    separator = options.separator
    cells = [_cells(*each, options) for each in zip(batch.schema.names, batch.columns, strict=True)]
    if len(cells) > 1 and not any(_needs_quotes(each, separator) for each in cells):
        if options.spellings:
            cells = list(map(options.spellings.or_values, cells))
        sink = pa.BufferOutputStream()
        style = csv.WriteOptions(
            include_header=False, batch_size=8192, delimiter=separator, quoting_style="none"
        )
        csv.write_csv(pa.record_batch(cells, names=batch.schema.names), sink, style)
        return memoryview(sink.getvalue())
    cells = [_quoted(each.cast(pa.string()), separator) for each in cells]
    if len(cells) == 1:  # a blank line would not be a row
        cells[0] = cells[0].fill_null('""')
    lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    whole = pa.ListArray.from_arrays([0, len(lines)], lines)
    return bytes(pc.binary_join(whole, "\n")[0].as_buffer()) + b"\n"


def _cells(name: str, column: pa.Array, options: Options) -> pa.Array:
    """As text, but for integers, which Arrow spells as we do."""
    if pa.types.is_integer(column.type) and options.separator not in "-0123456789":
        return column
    kind = plain_type(column.type)
    try:
        if pa.types.is_nested(kind) or is_binary(kind):
            values = (v if v is None else to_json(v).strip(b'"') for v in to_python(column))
            texts = pa.array(values, pa.string())
        else:
            texts = spell(column)
    except (*UNFIT, KeyError) as error:
        raise ResultError(f"The column {name!r} can't be written as CSV: {error}") from None
    return _escaped(texts, options) if is_text(kind) or is_binary(kind) else texts


def _escaped(texts: pa.Array, options: Options) -> pa.Array:
    if not options.escape_formulas:
        return texts
    formula = pc.and_not(*(pc.match_substring_regex(texts, each) for each in (_FORMULA, _NUMBER)))
    return pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)


def _needs_quotes(cells: pa.Array, separator: str) -> bool:
    """Whether any does. Empty text gets them too, to tell it from null."""
    if not is_text(cells.type):
        return False
    data, has_empty = _bytes_of(cells), pc.min(pc.binary_length(cells)).as_py() == 0
    return has_empty or any(each in data for each in (_SPECIAL + separator).encode())


def _quoted(texts: pa.Array, separator: str) -> pa.Array:
    if not _needs_quotes(texts, separator):
        return texts
    needed = pc.match_substring_regex(texts, f"^$|[{re.escape(_SPECIAL + separator)}]")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, texts)


def _bytes_of(texts: pa.Array) -> bytes:
    _, offsets, data = texts.buffers()
    if not data:
        return b""
    bounds = memoryview(offsets).cast("i")
    return bytes(memoryview(data)[bounds[texts.offset] : bounds[texts.offset + len(texts)]])
