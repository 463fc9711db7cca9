"""Reads JSON as a table. A first pass finds the columns and their types."""

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats.arrays.casting import is_text
from nifi_udf.formats.arrays.columns import MAX_ROW_BYTES, ORIGINAL, find
from nifi_udf.formats.arrays.spellings import Fractions
from nifi_udf.formats.common import Options
from nifi_udf.formats.json.blocks import Block, unparsed_values
from nifi_udf.formats.json.rows import Scanner
from nifi_udf.formats.json.shape import MAX_CELLS, MAX_CELLS_PER_VALUE, Shape
from nifi_udf.formats.records import ENCODER, to_array
from nifi_udf.formats.stored import Stored

KEPT_BYTES = 128 << 20  # what the first pass may keep in memory, to spare the others parsing


class Details(NamedTuple):
    """How the input was written."""

    shape: Shape
    is_one_object: bool


def read(files: list[FlowFile], options: Options) -> Stored:
    try:
        return _read(files, options._replace(bad_row=Options().bad_row))
    except ContentError:  # only now, as it is slow
        return _read(list(map(_without_extras, files)), options)


def _without_extras(file: FlowFile) -> FlowFile:
    """Without what people add to JSON: comments, a code fence, and a comma before a bracket."""
    if file.size > MAX_ROW_BYTES:
        return file
    text = file.text
    for extra in (r"^[ \t]*(?:```|#).*|(?<!\S)//.*", r",(?<![\[{,],)(?=\s*[\]}])"):
        text = re.sub(rf'(?m)("[^"\\\n]*(?:\\.[^"\\\n]*)*"?)|{extra}', r"\1", text)
    return FlowFile(text, file.attributes)


def _read(files: list[FlowFile], options: Options) -> Stored:
    shape, kept, size, has_array = Shape(), [], 0, False
    for file in files:
        for block in (scanner := Scanner(file, options, shape)):
            size += block.memory
            if size <= KEPT_BYTES:
                kept.append(block)
            else:
                kept.clear()
        has_array |= scanner.has_array
    may_be_sparse = shape.width > MAX_CELLS_PER_VALUE
    if may_be_sparse:
        shape.map_sparse_objects(shape.count)

    flat = [name for name, each in shape.fields.items() if each.is_flat]
    as_text = {find(name, [*shape.fields]) for name, kind in options.types.items() if is_text(kind)}
    types = {n: pa.string() if n in as_text else each.type for n, each in shape.fields.items()}

    def blocks() -> Iterator[Block]:
        again = (block for file in files for block in Scanner(file, options, shape))
        return map(Block.copy, kept) if kept else again

    def quoted(name: str) -> Iterator[str]:
        if str in shape.fields[name].kinds and name not in as_text:
            values = (record.get(name) for block in blocks() for record in block.records)
            yield from (each for each in values if type(each) is str)

    fractions = {
        name: Fractions.beside(quoted(name), options.decimal)
        for name in flat
        if shape.fields[name].kinds & {float, Decimal}
    }

    def column(block: Block, name: str) -> pa.Array:
        if name == ORIGINAL:
            return pa.array(block.texts, pa.binary())
        own, kind = shape.fields[name], types[name]
        if block.table is not None and name in block.table and block.table[name].type == kind:
            return block.table[name]
        if name in fractions and fractions[name].mark == ",":
            values = (record.get(name) for record in block.spelled)
            commas = [repr(v).replace(".", ",") if isinstance(v, float) else v for v in values]
            return to_array([{name: each} for each in commas], pa.field(name, kind))
        if own.has_values_as_text(is_text(kind)):
            return to_array(block.spelled, pa.field(name, kind))
        return pa.array(list(map(dict.get, block.records, itertools.repeat(name))), kind)

    def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
        if may_be_sparse:
            _check_cells(shape, names)
        for block in blocks():
            yield pa.RecordBatch.from_arrays([column(block, name) for name in names], names)

    def spell_out(name: str) -> bool:
        if has_fractions := types[name] == pa.float64():
            types[name] = pa.string()
        return bool(has_fractions)

    return Stored(
        pa.schema(types),
        batches,
        untyped={name for name, kind in types.items() if kind == pa.string()} - as_text,
        quoted={name for name in flat if shape.fields[name].kinds <= {str, type(None)}},
        numbers={
            name: paths
            for name, each in shape.fields.items()
            if name not in as_text and (paths := list(each.numbers_as_text()))
        },
        decimal="",  # of the numbers in quotes
        fractions=fractions,
        doubts=_spelled_twice(shape, flat) | (_wrapped(shape, flat) if len(files) > 1 else {}),
        advice=_advice(shape, types),
        original=pa.binary(),
        as_text=spell_out,
        json_of=_json_of,
        details=Details(shape, shape.count == len(files) == 1 and not has_array),
    )


def _json_of(rows: pa.Array, name: str) -> pa.Array:
    values = (unparsed_values(row).get(name) for row in rows.to_pylist())
    return pa.array(map(ENCODER.encode, values), pa.binary())


def _spelled_twice(shape: Shape, names: list[str]) -> dict[str, str]:
    """Keys that differ only in case, and seem to stand for each other: each lacks values."""
    first: dict[str, str] = {}
    doubts = {}
    for name in names:
        other = first.setdefault(name.casefold(), name)
        if other != name and shape.fields[name].count + shape.fields[other].count <= shape.count:
            doubts[name] = doubts[other] = (
                f"Some rows have the key {other!r} and others {name!r}; spell it one way, or name "
                "both in Input Schema if they are two columns"
            )
    return doubts


def _wrapped(shape: Shape, names: list[str]) -> dict[str, str]:
    """The columns that some merged files have in their rows, and others in a list within one."""
    return {
        name: f"Some files have {name!r} in their rows, and others inside the list {key!r}. Before "
        f"merging, give those to a MapUDF that returns json.dumps(document[{key!r}]), or name "
        f"{name!r} in Input Schema if only the rows' own counts"
        for key, wrapper in shape.fields.items()
        if pa.types.is_list(kind := wrapper.type) and pa.types.is_struct(kind.value_type)
        if (inner := set(kind.value_type.names)) <= shape.fields.keys()
        for name in inner.intersection(names)
        if all(shape.fields[each].count + wrapper.count <= shape.count for each in inner)
    }


def _advice(shape: Shape, types: dict[str, pa.DataType]) -> str:
    for name, kind in types.items() if shape.count == 1 else ():
        if pa.types.is_list(kind) and pa.types.is_struct(kind.value_type):
            return (
                f"The whole object is one row. If {name!r} holds the rows, put a MapUDF before "
                f"this processor that returns json.dumps(document[{name!r}])"
            )
    return ""


def _check_cells(shape: Shape, names: list[str]) -> None:
    cells = sum(shape.fields[name].cells(shape.count) for name in names if name != ORIGINAL)
    if cells > MAX_CELLS and cells > MAX_CELLS_PER_VALUE * shape.values:
        raise LimitError(
            f"The rows have few keys in common, so {len(names):,} columns would take {cells:,} "
            f"cells for {shape.values:,} values. The limit is {MAX_CELLS:,} cells, or "
            f"{MAX_CELLS_PER_VALUE} for each value. Read fewer with input_columns or select, or "
            "put such keys in a nested object"
        )
