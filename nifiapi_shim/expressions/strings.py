"""Java's string operations. Its positions count UTF-16 units, so an emoji takes two."""

import random
from collections.abc import Callable, Iterable

from nifiapi_shim.expressions.values import EXPRESSION_ERROR
from nifiapi_shim.java.errors import JavaError


def length(subject: str) -> int:
    return len(subject.encode("utf-16-le")) // 2


def substring(subject: str, start: int, end: int | None = None) -> str:
    end = length(subject) if end is None else end
    if not 0 <= start <= end <= length(subject):
        return ""
    part = subject.encode("utf-16-le")[2 * start : 2 * end].decode("utf-16-le", "surrogatepass")
    return part.encode(errors="replace").decode()  # half a character becomes "?"


def index(find: Callable[[str, str], int], subject: str, part: str) -> int:
    position = find(subject, part)
    return position if position < 0 else length(subject[:position])


def before(subject: str, marker: str | None) -> str:
    return subject.split(marker, 1)[0] if marker else subject


def after(subject: str, marker: str | None) -> str:
    return subject.split(marker, 1)[-1] if marker else subject


def before_last(subject: str, marker: str) -> str:
    return subject.rsplit(marker, 1)[0] if marker else subject


def after_last(subject: str, marker: str) -> str:
    return subject.rsplit(marker, 1)[-1] if marker else subject


def pad_left(subject: str, width: int | None, filler: str | None = None) -> str:
    return _padding(subject, width, filler) + subject


def pad_right(subject: str, width: int | None, filler: str | None = None) -> str:
    return subject + _padding(subject, width, filler)


def _padding(subject: str, width: int | None, filler: str | None) -> str:
    missing = width - length(subject) if width and width < 2**31 else 0
    return substring((filler or "_") * missing, 0, missing)


def repeat(subject: str, least: int, most: int | None = None) -> str:
    if not 0 < least <= (most := least if most is None else most):
        raise JavaError(EXPRESSION_ERROR, "Repeats must be > 0, and the minimum <= the maximum")
    return subject * random.SystemRandom().randint(least, most)


def delimited_field(
    subject: str,
    index: int,
    delimiter: str = ",",
    quote: str = '"',
    escape: str = "\\",
    strip: bool = False,
) -> str:
    if not subject or index < 1:
        return ""
    if len({each for each in (delimiter, quote, escape) if len(each) == 1}) < 3:
        raise JavaError(EXPRESSION_ERROR, "getDelimitedField needs three different characters")
    fields, quoted, escaped = [""], False, False
    for character in subject:
        is_quote = character == quote and not escaped
        quoted ^= is_quote
        if character == delimiter and not (escaped or quoted):
            fields.append("")
        elif not (strip and (is_quote or character == escape)):
            fields[-1] += character
        escaped = character == escape and not escaped
    return fields[index - 1] if index <= len(fields) else ""


def edit_list(
    edit: Callable[[list[str]], Iterable[str]], subject: str, separator: str | None
) -> str:
    return separator.join(edit(subject.split(separator))) if separator else subject


def without_empty_ends(items: list[str]) -> list[str]:
    filled = [position for position, item in enumerate(items) if item]
    return items[filled[0] : filled[-1] + 1] if filled else []
