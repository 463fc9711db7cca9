"""Writes CSV. Arrow's own writer quotes every text, which would change what passes through."""

import contextlib
import functools
import re
from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nifi_udf.core.errors import ResultError
from nifi_udf.formats.arrays.casting import UNFIT, is_binary, is_text, plain_type
from nifi_udf.formats.arrays.columns import DIGITS
from nifi_udf.formats.arrays.shortcuts import FEW
from nifi_udf.formats.arrays.text import spell
from nifi_udf.formats.batches import mapped
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv import decimals
from nifi_udf.formats.records import json_texts
from nifi_udf.formats.table import Table

ESCAPED_CELLS = "udf.escaped.count"
MAY_BE_DECIMAL_COMMA = r"\d,\d+([^\d.,]|$)"

_SPECIAL = '"\r\n'
_MAY_BE_FORMULA = r"^\s*[-+=@]"
# After a sign or an @ it takes a call, a link, a cell's name or a sum: `-5 kg` is none.
_FORMULA = re.compile(
    r"\s*(=\s*\S|[-+@].*?([a-z]\d*\(|\|[^|]*!|!\$?[a-z]+\$?\d|\][^]]*!)"
    r"|[-+]+\s*\$?[a-z]{1,3}\$?\d+\s*($|[-+*/^&:=<>])"
    r'|[-+]+[\s(]*([\d.]+%?|"[^"]*")[\s)]*[-+*/^&=<>][-+\s(]*[\w"$])',
    re.IGNORECASE | re.DOTALL,
)
_TELEPHONE = re.compile(r"\+\d[\d ()./-]{6,}")


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], options: Options
) -> Iterator[bytes | memoryview]:
    writer = _Writer(schema, options)
    yield writer.header()
    yield from mapped(writer.lines, map(writer.cells, batches))
    if options.escape_formulas and options.attributes is not None:
        options.attributes[ESCAPED_CELLS] = writer.escaped
    if writer.has_doubt and writer.has_commas and options.attributes is not None:
        options.attributes[decimals.IN_DOUBT] = "true"


class _Writer:
    def __init__(self, schema: pa.Schema, options: Options) -> None:
        self.escaped = 0
        self.has_doubt = False  # about the decimal separator of a column that is passed on
        self._names: list[str] = schema.names
        self._has_text = list(map(_is_written_as_text, schema.types))
        self._input, self._escapes = options.input, options.escape_formulas
        self._source = options.source
        headed = self._source.headed if self._source else {}
        self._own_names = [
            headed.get(name, name) for name in self._names
        ]  # as the input knows them
        self._keeps, self._decimal = options.keeps_separators, options.decimal
        self._given_separator = (self._input and self._input.stored.details) or ","
        self._separator = options.separator or (self._given_separator if self._keeps else ",")
        self.has_commas = self._separator == ","
        is_as_it_came = self._input and self._keeps and self._given_separator == ","
        self._may_mislead = self.has_commas and not is_as_it_came
        self._has_fractions = list(map(_has_fractions, schema))
        implies_point = self._input and self._input.stored.decimal
        self._looks_for_doubt = (  # which may cost a pass
            self._may_mislead
            or (self.has_commas and self._decimal == ",")
            or (any(self._has_fractions) and not implies_point)
        )
        self._has_comma: bool | None = None
        self._input_formulas: dict[str, set[str]] = {}

    def header(self) -> bytes:
        names, own = list(self._names), self._input.names if self._input else []
        for place, name in enumerate(names):
            if self._escapes and _is_formula(name) and self._own_names[place] not in own:
                names[place], self.escaped = f"'{name}", self.escaped + 1
        return _header(tuple(names), self._separator)

    def cells(self, batch: pa.RecordBatch) -> list[pa.Array]:
        """Each column as the input spelled it, or else with no formula in it."""
        columns: list[pa.Array] = batch.columns
        named = list(zip(self._own_names, columns, strict=True))
        untouched = self._input.untouched(dict(named)) if self._input else {}
        for place, (name, column) in enumerate(named):
            if name in untouched:
                columns[place] = untouched[name]
            elif self._has_fractions[place] and self._takes_comma(untouched):
                texts = pc.replace_substring(cell_texts(name, column), ".", ",")
                columns[place] = decimals.unmistakable(texts) if self.has_commas else texts
            elif self._escapes and self._has_text[place]:
                columns[place] = self._without_formulas(name, cell_texts(name, column))
        if self._source and self._looks_for_doubt:
            self._keep_meaning(self._source, columns, untouched)
        return columns

    def _keep_meaning(
        self, source: Table, columns: list[pa.Array], untouched: dict[str, pa.Array]
    ) -> None:
        """Respell the numbers that the next reader would take for others, or note a doubt."""
        for place, name in enumerate(self._own_names):
            separator = decimals.separator_of(source, name, columns[place])
            self.has_doubt |= separator is None
            if separator == "," and (name in untouched or source.passes_as_text(name)):
                if self._may_mislead:
                    columns[place] = decimals.unmistakable(columns[place])
                else:  # only Decimal Separator may have told it
                    self.has_doubt |= self.has_commas and self._decimal == ","
        for place, name in enumerate(self._own_names if self.has_doubt else ()):
            if self._has_fractions[place] and name not in untouched:
                columns[place] = decimals.with_unmistakable_point(cell_texts(name, columns[place]))

    def lines(self, columns: list[pa.Array]) -> bytes | memoryview:
        separator, named = self._separator, zip(self._names, columns, strict=True)
        # Arrow spells integers as we do.
        cells = [
            each if pa.types.is_integer(each.type) else cell_texts(name, each)
            for name, each in named
        ]
        texts = (each for each, has_text in zip(cells, self._has_text, strict=True) if has_text)
        if len(cells) > 1 and not any(map(_has_empty, texts)):
            with contextlib.suppress(pa.ArrowInvalid):  # a value needs quotes
                sink = pa.BufferOutputStream()
                csv.write_csv(
                    pa.RecordBatch.from_arrays(cells, self._names), sink, _style(separator)
                )
                return memoryview(sink.getvalue())
        cells = [_quoted(each.cast(pa.string()), separator) for each in cells]
        if len(cells) == 1:  # a blank line would not be a row
            cells[0] = cells[0].fill_null('""')
        lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
        whole = pa.ListArray.from_arrays([0, len(lines)], lines)
        return bytes(pc.binary_join(whole, "\n")[0].as_buffer()) + b"\n"

    def _takes_comma(self, untouched: dict[str, pa.Array]) -> bool:
        """Computed numbers get a decimal comma if those that are passed on have one."""
        if self._has_comma is None and self._input and self._decimal != ".":
            names = self._input.names if self._keeps else list(untouched)
            if self._given_separator == "," and not self._decimal:  # where it seldom pays to look
                names = [name for name, texts in untouched.items() if _may_have_comma(texts)]
            is_stated = self._keeps and self._decimal == ","
            self._has_comma = is_stated or bool(names and self._input.has_decimal_comma(names))
        return bool(self._has_comma)

    def _without_formulas(self, name: str, texts: pa.Array) -> pa.Array:
        if not (formulas := _formulas_in(texts)):
            return texts
        if self._input and name in self._input.names:
            if name not in self._input_formulas:
                found = (_formulas_in(batch[0]) for batch in self._input.raw([name]))
                self._input_formulas[name] = set().union(*found)
            formulas -= self._input_formulas[name]
        is_formula = pc.is_in(texts, pa.array(formulas, pa.string()))
        self.escaped += is_formula.true_count
        return pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)


@functools.lru_cache(256)
def _is_written_as_text(kind: pa.DataType) -> bool:
    return is_text(plain_type(kind)) or is_binary(plain_type(kind))


def _has_fractions(field: pa.Field) -> bool:
    kind = field.type
    return bool(pa.types.is_floating(kind) or pa.types.is_decimal(kind) or field.metadata == DIGITS)


def _may_have_comma(texts: pa.Array) -> bool:
    if not (pa.types.is_string(texts.type) and b"," in bytes(texts.buffers()[2] or b"")):
        return False
    return bool(pc.match_substring_regex(texts, MAY_BE_DECIMAL_COMMA).true_count)


def cell_texts(name: str, column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return column
    kind = plain_type(column.type)
    try:
        if pa.types.is_nested(kind) or is_binary(kind):
            return json_texts(column)
        return spell(column)
    except (*UNFIT, KeyError) as error:
        raise ResultError(f"The column {name!r} can't be written as CSV: {error}") from None


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _TELEPHONE.fullmatch(text)


def _formulas_in(texts: pa.Array) -> set[str]:
    if len(texts) > FEW:
        texts = texts.filter(pc.match_substring_regex(texts, _MAY_BE_FORMULA)).unique()
    return set(filter(_is_formula, filter(None, texts.to_pylist())))


@functools.lru_cache(16)
def _header(names: tuple[str, ...], separator: str) -> bytes:
    return (separator.join(_quoted(pa.array(names), separator).to_pylist()) + "\n").encode()


@functools.cache
def _style(separator: str) -> csv.WriteOptions:
    return csv.WriteOptions(
        include_header=False, batch_size=8192, delimiter=separator, quoting_style="none"
    )


def _has_empty(texts: pa.Array) -> bool:
    """Empty text gets quotes, to tell it from null."""
    if len(texts) <= FEW:
        return "" in texts.to_pylist()
    return bool(pc.call_function("min", [pc.call_function("binary_length", [texts])]).as_py() == 0)


def _quoted(texts: pa.Array, separator: str) -> pa.Array:
    data = bytes(texts.buffers()[2] or b"")
    if not (_has_empty(texts) or any(each in data for each in (_SPECIAL + separator).encode())):
        return texts
    needed = pc.match_substring_regex(texts, f"^$|[{re.escape(_SPECIAL + separator)}]")
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, texts)
