"""Writes CSV. Arrow's own writer quotes every text, which would change what passes through."""

import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ResultError
from nifi_udf.tables.casting import UNFIT, is_binary, is_text, plain_type
from nifi_udf.tables.formats.common import Options
from nifi_udf.tables.formats.records import to_json, to_python
from nifi_udf.tables.text import spell

_FORMULA = r"^(\s*[=+@-]|[\t\r])"
_NUMBER = r"^[-+]?\d*\.?\d+([eE][-+]?\d+)?$"


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes]:
    options = options._replace(separator=options.separator or ",")
    header = _quoted(_escaped(pa.array(schema.names), options), options.separator)
    yield (options.separator.join(header.to_pylist()) + "\n").encode()
    for batch in batches:
        cells = [_cells(*each, options) for each in zip(schema.names, batch.columns, strict=True)]
        if len(cells) == 1:  # a blank line would not be a row
            cells[0] = cells[0].fill_null('""')
        lines = pc.binary_join_element_wise(*cells, options.separator, null_handling="replace")
        whole = pa.ListArray.from_arrays([0, len(lines)], lines)
        yield pc.binary_join(whole, "\n")[0].as_buffer().to_pybytes()
        yield b"\n"


def _cells(name: str, column: pa.Array, options: Options) -> pa.Array:
    kind = plain_type(column.type)
    try:
        if pa.types.is_nested(kind) or is_binary(kind):
            values = (v if v is None else to_json(v).strip(b'"') for v in to_python(column))
            texts = pa.array(values, pa.string())
        else:
            texts = spell(column)
    except (*UNFIT, KeyError) as error:
        raise ResultError(f"The column {name!r} can't be written as CSV: {error}") from None
    if is_text(kind) or is_binary(kind):
        texts = _escaped(texts, options)
    return _quoted(texts, options.separator)


def _escaped(texts: pa.Array, options: Options) -> pa.Array:
    if not options.escape_formulas:
        return texts
    formula = pc.and_not(*(pc.match_substring_regex(texts, each) for each in (_FORMULA, _NUMBER)))
    return pc.if_else(formula, pc.binary_join_element_wise("'", texts, ""), texts)


def _quoted(texts: pa.Array, separator: str) -> pa.Array:
    """In quotes where that is needed. Empty text gets them too, to tell it from null."""
    special = f'"\r\n{separator}'
    data = _bytes_of(texts)
    has_empty = pc.min(pc.binary_length(texts)).as_py() == 0
    if not has_empty and not any(each in data for each in special.encode()):
        return texts
    needed = pc.match_substring_regex(texts, f"^$|[{re.escape(special)}]")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, texts)


def _bytes_of(texts: pa.Array) -> bytes:
    _, offsets, data = texts.buffers()
    if not data:
        return b""
    bounds = memoryview(offsets).cast("i")
    return bytes(memoryview(data)[bounds[texts.offset] : bounds[texts.offset + len(texts)]])
