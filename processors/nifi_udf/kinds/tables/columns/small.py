"""Reads and writes small, plain CSV and JSON in Python, in less time than Arrow takes to set out.

None of this may change a result. Whatever is in any doubt raises NotPlain, and goes the usual way.
"""

import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Annotated, Any

import msgspec
import pyarrow as pa

from nifi_udf.formats import grid
from nifi_udf.formats.arrays import shortcuts
from nifi_udf.formats.csv.rows import Dialect, split
from nifi_udf.formats.csv.writing import MAY_BE_DECIMAL_COMMA, cell_texts
from nifi_udf.formats.json.writing import one_line
from nifi_udf.formats.records import ENCODER, json_values, with_infinity_spelled
from nifi_udf.kinds.tables.columns.replacing import with_values
from nifi_udf.kinds.tables.columns.values import Objects, Values, as_spelled_array, digits


class NotPlain(Exception):
    pass


def _every(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?:(?:{pattern}),)*", re.ASCII)


_FRACTIONS, _DAYS = _every(shortcuts.usual(["fraction"])), _every(shortcuts.usual(["day"]))
_SPELLINGS: dict[type, tuple[re.Pattern[str], Any]] = {
    float: (_FRACTIONS, float),
    Decimal: (_FRACTIONS, Decimal),
    date: (_DAYS, date.fromisoformat),
}
# JSON's integers are the plain ones, and its parser is several times quicker than a pattern.
_INTEGERS = msgspec.json.Decoder(list[Annotated[int, msgspec.Meta(gt=-(10**15), lt=10**15)]])
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_MAY_BE_FORMULA = re.compile(r"\n\s*[-+=@]")
_MAY_ROUND = re.compile(r"[\d.]{16}|[eE][-+]?\d{3}")


@functools.cache
def _decoder(row: Any, is_array: bool, has_digits: bool = False) -> Callable[[str], list[Any]]:
    hook = Decimal if has_digits else None
    decoder = msgspec.json.Decoder(list[row] if is_array else row, float_hook=hook)
    return decoder.decode if is_array else decoder.decode_lines


class SmallCsv:
    """CSV with commas, whose first line names all columns and whose rows all have them."""

    def __init__(self, text: str) -> None:
        if "\0" in text or "\ufeff" in text or "\x1a" in text:
            raise NotPlain
        self._has_quotes = '"' in text
        if self._has_quotes:
            rows = list(split(text, Dialect(",")))
            widths = {0 if row.problem or not any(row.cells) else len(row.cells) for row in rows}
            cells: list[Any] = [cell for row in rows for cell in row.cells]
            body = text[rows[0].end :]
            if re.search(MAY_BE_DECIMAL_COMMA, "\n".join(filter(None, cells))):
                raise NotPlain
        else:
            text = text.replace("\r\n", "\n").removesuffix("\n")
            lines = text.split("\n")
            widths = {1 + each for each in set(map(str.count, lines, itertools.repeat(",")))}
            if "\r" in text or "," * (max(widths) - 1) in lines:
                raise NotPlain
            cells, body = text.replace("\n", ",").split(","), text[len(lines[0]) :]
        width = widths.pop()
        self.names: tuple[str, ...] = tuple(cells[:width])
        # With all its names below it, the header may be there again.
        if widths or not _is_plain_header(self.names) or all(n in body for n in self.names):
            raise NotPlain
        self.count = len(cells) // width - 1
        first = [each or "" for each in cells[width : 2 * width]]
        if grid.has_units([first, ["1"] * width]):  # whatever stands below it
            raise NotPlain
        self._columns = {name: cells[width + at :: width] for at, name in enumerate(self.names)}

    def values(self, name: str, kind: type | None) -> Objects | None:
        """The column as that class or, given none, as it would be inferred. None if unsure."""
        texts = self._columns[name]
        if not (self._has_quotes or all(texts)):
            texts = [each or None for each in texts]
        if kind:
            return _parsed(texts, kind)
        if self._has_quotes or not any(texts):  # a number in quotes may be a code
            return None
        return _parsed(texts, int) or _parsed(texts, float)

    def written(self, results: Mapping[str, Values]) -> bytes:
        columns = self._columns
        if self._has_quotes:
            columns = {name: _quoted(each) for name, each in columns.items()}
        columns = columns | {name: _cells(name, each) for name, each in results.items()}
        lines = map(",".join, zip(*columns.values(), strict=True))
        return "\n".join([",".join(columns), *lines, ""]).encode()


class SmallJson:
    """An array of objects, or objects one after another."""

    def __init__(self, text: str, *, has_digits: bool, as_lines: bool) -> None:
        self._text, self._as_lines = text, as_lines
        self._is_array = text.lstrip().startswith("[")
        try:
            self._records = _decoder(dict, self._is_array, has_digits)(text)
        except (msgspec.DecodeError, RecursionError):
            raise NotPlain from None
        self.count = len(self._records)
        self.names = _distinct_keys(frozenset().union(*self._records))
        if not all(self._records):
            raise NotPlain

    def values(self, name: str, kind: type | None) -> Objects | None:
        """The column as that class or, given none, as it would be inferred. None if unsure."""
        items: list[Any] = list(map(dict.get, self._records, itertools.repeat(name)))
        kinds = set(map(type, items))
        has_nulls, kinds = NoneType in kinds, kinds - {NoneType}
        if kinds == {str}:
            return _parsed(items, kind) if kind in (str, date) else None
        if kinds == {bool}:
            return Objects(bool, items) if kind in (None, bool) else None
        if not (kinds and kinds <= {int, float, Decimal} and kind in (None, int, float, Decimal)):
            return None
        kind = kind or (int if kinds == {int} else float)
        if kind is int:
            if kinds != {int} or max(map(abs, filter(None, items)), default=0) >> 62:
                return None
        elif _MAY_ROUND.search(self._text):
            return None
        if kinds != {kind}:
            items = (
                [e if e is None else kind(e) for e in items] if has_nulls else [*map(kind, items)]
            )
        return Objects(kind, items)

    def written(self, results: Mapping[str, Values]) -> bytes:
        columns = {name: _jsonable(each) for name, each in results.items()}
        replaced = {name: columns.pop(name) for name in results if name in self.names}
        # Each row's pieces in turn, as one join is the quickest.
        row = [b"{", b""]
        for name in columns:
            row += [b",%b:" % ENCODER.encode(name), b""]
        row.append(b"}\n" if self._as_lines else b"},")
        pieces = row * self.count
        pieces[1 :: len(row)] = self._members(replaced)
        for at, values in enumerate(columns.values()):
            pieces[3 + 2 * at :: len(row)] = ENCODER.encode_lines(values)[:-1].split(b"\n")
        text = b"".join(pieces)
        if self._as_lines:
            return text
        return b"[%b]" % text[:-1] if self._is_array or self.count > 1 else text[:-1]

    def _members(self, replaced: Mapping[str, list[Any]]) -> list[bytes]:
        """All that stands between each row's braces, on one line."""
        lines = self._text.encode().strip()
        if replaced or self._is_array or lines.count(b"}\n{") != self.count - 1:
            rows = _decoder(msgspec.Raw, self._is_array)(self._text)
            if replaced:
                rows = list(map(msgspec.Raw, with_values(map(bytes, rows), replaced)))
            lines = ENCODER.encode_lines(rows)[:-1]
        members = lines[1:-1].split(b"}\n{")  # which sound JSON has only between rows
        has_breaks = lines.count(b"\n") >= self.count or b"\r" in lines
        return list(map(one_line if has_breaks else bytes.strip, members))


@functools.lru_cache(256)
def _is_plain_header(names: tuple[str | None, ...]) -> bool:
    return len(set(names)) == len(names) > 1 and all(
        name and name == name.strip() and name.isprintable() and not re.search('[,;|"={#]', name)
        for name in names
    )


@functools.lru_cache(256)
def _distinct_keys(keys: frozenset[str]) -> tuple[str, ...]:
    if len({each.casefold() for each in keys}) < len(keys):
        raise NotPlain
    return tuple(keys)


def _parsed(texts: list[Any], kind: type) -> Objects | None:
    if kind is str:
        return Objects(str, texts)
    present = texts if all(texts) else [each for each in texts if each is not None]
    line = ",".join(present)
    items: list[Any] | None = None
    if kind is int:
        with contextlib.suppress(msgspec.DecodeError):
            items = _INTEGERS.decode(f"[{line}]")
    elif kind in _SPELLINGS and _SPELLINGS[kind][0].fullmatch(f"{line},"):
        items = list(map(_SPELLINGS[kind][1], line.split(",")))
    if items is None or len(items) != len(present):
        return None
    if present is not texts:
        found = iter(items)
        items = [None if each is None else next(found) for each in texts]
    return Objects(kind, items)


def _cells(name: str, values: Values) -> list[str]:
    """A new column's cells."""
    if isinstance(values, Objects) and values.kind is int:
        return ENCODER.encode(values.items)[1:-1].decode().replace("null", "").split(",")
    if isinstance(values, Objects) and values.kind is Decimal:
        return [each or "" for each in digits(values.items)]
    if isinstance(values, Objects) and values.kind is str:
        texts, may_be_formulas = values.items, True
    else:
        texts = cell_texts(name, array := as_spelled_array(values)).to_pylist()
        may_be_formulas = not pa.types.is_primitive(array.type)
    if may_be_formulas and _MAY_BE_FORMULA.search("\n".join(["", *filter(None, texts)])):
        raise NotPlain
    return _quoted(texts)


def _quoted(texts: Iterable[str | None]) -> list[str]:
    """Empty text gets quotes too, to tell it from null."""
    return [
        ""
        if each is None
        else each
        if each and not _NEEDS_QUOTES.search(each)
        else _in_quotes(each)
        for each in texts
    ]


def _in_quotes(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _jsonable(values: Values) -> list[Any]:
    if type(values) is not Objects or values.kind is datetime:
        return json_values(as_spelled_array(values))
    return with_infinity_spelled(values.items) if values.kind is float else values.items
