"""Spares Python from reading each value of a long column. None of these may change a result."""

import functools
import re
from collections.abc import Callable, Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.arrays.casting import quick_cast
from nifi_udf.formats.arrays.spellings import BOOLEAN, DATE, DURATION, NUMBER, TIME

FEW = 64  # values, which Python gets through before Arrow has compiled a pattern

INTEGER = r"0|-?[1-9]\d{0,14}"
_FRACTION = r"-?(0|[1-9]\d{0,8})\.\d{1,8}|-?(0|[1-9]\d{0,2})\.\d{1,14}|-?0\.\d{1,17}"
_DAY = (  # but for 29 February
    r"(19|20)\d\d-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
)
_MOMENT = rf"{_DAY}[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{{1,6}})?"
# Plain spellings, by the trait that a column must already have for them to change nothing.
_USUAL = {
    "integer": INTEGER,
    "fraction": f"{INTEGER}|{_FRACTION}",
    BOOLEAN: "true|false|True|False|TRUE|FALSE",
    "day": _DAY,
    "local": _MOMENT,
    "zoned": f"{_MOMENT}Z",
    "offset": rf"{_MOMENT}[-+](0\d|1[0-4]):[0-5]\d",
}
GROUPED = r" *-?[1-9][\d.,]*\d *| *-?0[.,]\d+ *"
_CLOCK = r"[T ]([01]?\d|2[0-3]):[0-5]\d(:[0-5]\d([.,]\d{1,6})?)?"
_ONES = bytes.maketrans(b"023456789", b"1" * 9)


def usual(traits: Collection[str]) -> str:
    """A pattern of plain values that tell nothing new of a column with these traits."""
    return "|".join(pattern for trait, pattern in _USUAL.items() if trait in traits)


@functools.cache
def matcher(pattern: str) -> Callable[[str], object]:
    return re.compile(pattern, re.ASCII).fullmatch


def without(pattern: str, texts: pa.Array) -> pa.Array:
    """The texts that don't match, and aren't null."""
    return texts.filter(pc.invert(_matching(texts, pattern))) if pattern else texts.drop_null()


def plain_integers(texts: pa.Array) -> pa.Array | None:
    """As int64, if all are written just as Arrow would. This is far quicker than a pattern."""
    # Arrow is slow to fail, so Python looks first. For a few values that is check enough.
    is_few = len(texts) <= FEW
    seen = [each for each in texts[: FEW if is_few else 4].to_pylist() if each is not None]
    if texts.null_count == len(texts) or not all(map(matcher(INTEGER), seen)):
        return None
    try:
        values = quick_cast(texts, pa.int64())
    except pa.ArrowInvalid:
        return None
    return values if is_few or quick_cast(values, pa.string()).equals(texts) else None


def ungrouped(texts: pa.Array, decimal: str) -> pa.Array:
    """The plain spelling of those valid numbers that match GROUPED."""
    digits = pc.replace_substring(pc.ascii_trim(texts, " "), ".,".strip(decimal), "")
    return pc.replace_substring(digits, decimal, ".")


def examples(texts: pa.Array, family: str | None) -> Iterator[tuple[str, int]]:
    """One text of each shape, with a count. Those of one shape bear on a decision alike."""
    shapes = texts
    if family == DATE:
        shapes = pc.replace_substring_regex(texts, _CLOCK, "T")
    elif family in (TIME, DURATION):
        shapes = pc.replace_substring_regex(texts, r":[0-5]\d", ":00")
    elif family == NUMBER:
        nulls, offsets, data = texts.buffers()
        buffers = [nulls, offsets, pa.py_buffer(bytes(data).translate(_ONES))]
        ones = pa.Array.from_buffers(texts.type, len(texts), buffers, offset=texts.offset)
        zero = pc.if_else(_matching(texts, r"\D*0.*"), "0", "").cast(texts.type)
        shapes = pc.binary_join_element_wise(zero, ones, pa.scalar("", texts.type))
        may_overflow = pc.match_substring_regex(texts, r"^\D*9\d{18}|[eE].?\d{3}")
        shapes = pc.if_else(may_overflow, texts, shapes)
    distinct, counts = shapes.value_counts().flatten()
    firsts = texts.take(pc.index_in(distinct, shapes))
    return zip(firsts.to_pylist(), counts.to_pylist(), strict=True)


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(texts, f"^(?:{pattern})$")
