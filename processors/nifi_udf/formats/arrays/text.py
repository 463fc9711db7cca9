"""Between text and typed values. A column gets a type only if all of its values have it."""

import contextlib
from datetime import datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.casting import UNFIT, cast, is_text

_UTC = pa.timestamp("us", "UTC")
_DAY = r"\d{4}-\d\d-\d\d"
_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
# No leading zeros and no more digits than the type holds: those are codes, not numbers.
_SPELLINGS = {
    pa.int64(): r"0|-?[1-9]\d{0,18}",
    # An exponent needs a point or a sign with it, as 12E3 is more often a part's number.
    pa.float64(): r"-?(0|[1-9]\d{0,14})(\.\d+([eE][-+]?\d\d?)?|[eE][-+]\d\d?)?|NaN|nan|-?inf",
    pa.bool_(): r"(?i)true|false",
    pa.date32(): _DAY,
    pa.timestamp("us"): f"{_DAY}({_TIME})?",  # spreadsheets leave out a midnight
    _UTC: f"{_DAY}{_TIME}Z",
}
_REAL_DAY = (  # but for 29 February
    r"[12]\d{3}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
)
_REAL_TIME = r"[T ]([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d{1,6})?)?"
# The usual values of each type, which need no further check.
_SURE = {
    pa.int64(): r"0|-?[1-9]\d{0,14}",
    pa.float64(): r"-?(0|[1-9]\d{0,8})(\.\d{1,8})?|-?0\.\d{1,17}",
    pa.bool_(): r"true|false|True|False|TRUE|FALSE",
    pa.date32(): _REAL_DAY,
    pa.timestamp("us"): f"{_REAL_DAY}({_REAL_TIME})?",
    _UTC: f"{_REAL_DAY}{_REAL_TIME}Z",
}
_NUMBERS = [pa.int64(), pa.float64()]
_TOO_PRECISE = r"[1-9](\.?\d){16}0*[1-9]"


class Guess:
    """The type of a text column, narrowed batch by batch."""

    def __init__(self, date_format: str = "") -> None:
        self._date_format = date_format
        self._possible = list(_SPELLINGS)
        self._seen = False
        self.spoiler: str | None = None  # what made text of a column that looked otherwise

    @property
    def settled(self) -> bool:
        return not self._possible

    @property
    def type(self) -> pa.DataType:
        if not self._seen:
            return pa.null()
        return self._possible[0] if self._possible else pa.string()

    @property
    def harmless(self) -> str:
        """A pattern of values that can't change an unsettled guess."""
        by_format = self._date_format and _type_of_format(self._date_format) in self._possible
        return _SURE[self._possible[0]] if self._seen and not by_format else ""

    def add(self, texts: pa.Array) -> None:
        if self.settled or not len(texts := blank_as_null(texts).drop_null()):
            return
        self._seen, before = True, self._possible
        if before == _NUMBERS and _are_short_integers(texts):
            return
        # One value rules out most types, which spares them the whole batch.
        likely = [kind for kind in before if self._fits(texts[:1], kind)]
        if likely[:2] == _NUMBERS and _are_short_integers(texts):
            self._possible = likely
            return
        self._possible = [kind for kind in likely if self._fits(texts, kind)]
        if self.settled:
            started = likely or (before if len(before) < len(_SPELLINGS) else [])
            if not started and pc.any(_spelled(texts[:100], pa.float64())).as_py():
                started = [pa.float64()]  # the odd value came first
            odd = texts.filter(pc.invert(_spelled(texts, started[-1]))) if started else texts
            if len(odd) and (started or any(map(str.isdigit, odd[0].as_py()[:3]))):
                self.spoiler = odd[0].as_py()[:40]

    def _fits(self, texts: pa.Array, kind: pa.DataType) -> bool:
        if self._date_format and kind == _type_of_format(self._date_format):
            return _parses(texts, kind, self._date_format)
        if kind == pa.int64() and not _parses(texts[:100], kind):  # failing is slow in Arrow
            return False
        if not pc.all(_spelled(texts, kind)).as_py():
            return False
        if kind == pa.float64():
            long = texts.filter(pc.greater(pc.binary_length(texts), 17))
            return not pc.any(pc.match_substring_regex(long, _TOO_PRECISE)).as_py()
        return _parses(texts, kind)


def parse(name: str, values: pa.Array, target: pa.DataType, date_format: str = "") -> pa.Array:
    """A column of the input as `target`."""
    try:
        return _parse(values, target, date_format)
    except UNFIT as error:
        fix = "Date Format" if types.is_temporal(target) else "another type in Input Schema"
        raise ContentError(
            f"The column {name!r} can't be read as {target}: {str(error)[:200]}; "
            f"correct the value, or set {fix}"
        ) from None


def python_values(name: str, values: pa.Array, target: pa.DataType, date_format: str) -> list[Any]:
    """As `parse`, but a Decimal keeps its own digits, and a datetime may have a zone."""
    if types.is_decimal(target):
        with contextlib.suppress(ArithmeticError):
            return [Decimal(text) if text else None for text in spell(values).to_pylist()]
    if types.is_timestamp(target) and not date_format and _parses(values, _UTC):
        target = _UTC
    return list(parse(name, values, target, date_format).to_pylist())


def spell(values: pa.Array) -> pa.Array:
    """Flat values as text, with times in ISO 8601, and no zero as `0E-18`."""
    texts = values.cast(pa.string())
    if types.is_decimal(values.type) and pc.any(pc.match_substring(texts, "E")).as_py():
        return pa.array([None if each is None else f"{each:f}" for each in values.to_pylist()])
    if types.is_timestamp(values.type):
        texts = pc.replace_substring(texts, " ", "T", max_replacements=1)
    if types.is_timestamp(values.type) or types.is_time(values.type):
        texts = pc.replace_substring_regex(texts, r"(?:\.0+|(\.\d{3})(?:000)+)($|[Z+-])", r"\1\2")
    return texts


def _parse(values: pa.Array, target: pa.DataType, date_format: str) -> pa.Array:
    if is_text(target) and not types.is_nested(values.type):
        return spell(values).cast(target)
    if is_text(values.type):
        values = blank_as_null(values)
        if date_format and (types.is_date(target) or types.is_timestamp(target)):
            coded = values.dictionary_encode()
            moments = [_moment(text, date_format) for text in coded.dictionary.to_pylist()]
            return cast(pa.array(moments).take(coded.indices), target)
        try:
            return cast(values, target)
        except pa.ArrowInvalid:
            values = blank_as_null(pc.utf8_trim_whitespace(values))
        # As pandas saves integers with a gap among them, and databases save days.
        if types.is_integer(target):
            values = pc.replace_substring_regex(values, r"(\d)\.0+$", r"\1")
        elif types.is_date(target):
            values = pc.replace_substring_regex(values, r"[T ]00:00(:00(\.0+)?)?$", "")
    return cast(values, target)


def _moment(text: str, date_format: str) -> datetime:
    try:
        return datetime.strptime(text.strip(), date_format)  # Arrow's takes 31 February
    except ValueError:
        if "-" not in text[4:5]:
            raise
        return datetime.fromisoformat(text)


def _type_of_format(date_format: str) -> pa.DataType:
    if "%z" in date_format:
        return _UTC
    return pa.timestamp("us") if "%M" in date_format else pa.date32()


def _parses(texts: pa.Array, kind: pa.DataType, date_format: str = "") -> bool:
    try:
        _parse(texts, kind, date_format)
    except UNFIT:
        return False
    return True


def _spelled(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{_SPELLINGS[kind]})$")


def _are_short_integers(texts: pa.Array) -> bool:
    """The commonest case, several times faster than by its pattern."""
    lengths = pc.binary_length(texts)
    return bool(
        pc.all(pc.ascii_is_decimal(texts)).as_py()
        and pc.max(lengths).as_py() <= 15
        and (pc.max(lengths.filter(pc.starts_with(texts, "0"))).as_py() or 1) == 1
    )


def blank_as_null(texts: pa.Array) -> pa.Array:
    if pc.min(pc.binary_length(texts)).as_py() != 0:
        return texts
    return pc.if_else(pc.equal(texts, ""), pa.scalar(None, texts.type), texts)
