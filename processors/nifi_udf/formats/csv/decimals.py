"""Commas between cells imply a decimal point, so there 1.250 can't stand for 1250."""

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.formats.table import Table

IN_DOUBT = "udf.decimal.unknown"  # the attribute of a file whose commas imply nothing

_TWO_WAYS = r"^\D*[1-9]\d{0,2}[.,]\d{3}\D*$"
_ONLY_COMMA = r"\d,(\d\d?|\d{4,})\D*$|\d\.\d{3}[.,]\d"


def separator_of(source: Table, name: str, texts: pa.Array) -> str | None:
    """That of the input's column of a result's name, where it matters. None if it is in doubt."""
    if not pa.types.is_string(texts.type):
        return ""
    if source.was_read(name) or (source.passes_as_text(name) and _has_two_readings(texts)):
        return source.decimal_separator(name)
    return ""


def unmistakable(texts: pa.Array) -> pa.Array:
    """Numbers with a decimal comma. Unless one shows that, 1.250 is 1250 and 2,375 is 2,3750."""
    if not _has_two_readings(texts) or _has(texts, _ONLY_COMMA):
        return texts
    ungrouped = pc.replace_substring_regex(texts, r"(\d)\.(\d)", r"\1\2")
    padded = pc.replace_substring_regex(ungrouped, r"(\d,\d{3})", r"\10")
    return pc.if_else(pc.match_substring_regex(texts, _TWO_WAYS), padded, texts)


def with_unmistakable_point(texts: pa.Array) -> pa.Array:
    """1.125 as 1.1250, which no decimal comma can turn into 1125."""
    return pc.replace_substring_regex(texts, r"^(-?[1-9]\d{0,2}\.\d{3})$", r"\10")


def _has_two_readings(texts: pa.Array) -> bool:
    """Whether a value would be another number with the other decimal separator."""
    data = bytes(texts.buffers()[2] or b"")
    return (b"." in data or b"," in data) and _has(texts, _TWO_WAYS)


def _has(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.match_substring_regex(texts, pattern).true_count)
