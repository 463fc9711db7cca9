"""Java's string operations. Its positions count UTF-16 units, so an emoji takes two."""

from collections.abc import Callable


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
