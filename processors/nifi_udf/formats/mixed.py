"""Files of several formats as one table. Each becomes cells of text, as if it were CSV."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats import format_of, grid
from nifi_udf.formats.arrays.casting import is_binary, is_text, plain_type
from nifi_udf.formats.arrays.columns import find, folded
from nifi_udf.formats.arrays.spellings import Fractions
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.common import Options
from nifi_udf.formats.records import json_texts
from nifi_udf.formats.stored import Stored


def read(files: list[FlowFile], options: Options) -> Stored:
    parts = [(each.filename, format_of(each).read([each], options)) for each in files if each.size]
    parts = [(filename, part) for filename, part in parts if part.schema.names]

    def texts(name: str) -> Iterator[str]:
        for _, part in parts:
            own = find(name, part.schema.names)
            if own and own in part.untyped and own not in part.fractions:
                for batch in part.read([own]):
                    yield from filter(None, batch[0].unique().to_pylist())

    names = {folded(name) for _, part in parts for name in _with_fractions(part)}
    beside = {name: Fractions.beside(texts(name), options.decimal) for name in names}
    return grid.united([_grid(filename, part, beside) for filename, part in parts])


def _with_fractions(part: Stored) -> list[str]:
    """The columns in which the format, and not a person, has spelled fractions."""
    return [
        field.name
        for field in part.schema
        if field.name in part.fractions
        or pa.types.is_floating(field.type)
        or pa.types.is_decimal(field.type)
    ]


def _grid(filename: str, part: Stored, beside: dict[str, Fractions]) -> grid.Grid:
    names = part.schema.names
    fractions = {}
    for name in _with_fractions(part):
        own, others = part.fractions.get(name, Fractions()), beside[folded(name)]
        if own.text and others.text:
            own = own._replace(is_in_doubt=own.is_in_doubt or others.is_in_doubt)
        fractions[name] = own if own.text else others

    def cells(name: str, values: pa.Array) -> pa.Array:
        kind = plain_type(values.type)
        texts = json_texts(values) if pa.types.is_nested(kind) or is_binary(kind) else spell(values)
        if name in fractions and not part.fractions.get(name, Fractions()).text:
            return pc.replace_substring(texts, ".", fractions[name].mark)
        return texts

    def rows() -> Iterator[pa.RecordBatch]:
        for batch in part.read(names):
            yield pa.record_batch(list(map(cells, names, batch.columns)), names)

    strings = [f.name for f in part.schema if is_text(f.type) and f.name not in part.untyped]
    types = dict.fromkeys(strings, pa.string()) | dict(part.types)
    return grid.Grid(
        names,
        rows,
        types={names.index(name): kind for name, kind in types.items()},
        decimal=part.decimal,
        line_of=part.line_of,
        filename=filename,
        fractions={names.index(name): each for name, each in fractions.items()},
        quoted=set(map(names.index, part.quoted)),
        doubts={names.index(name): why for name, why in part.doubts.items()},
    )
