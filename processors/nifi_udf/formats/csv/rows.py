"""Splits CSV into rows in Python: the first rows, and the blocks that Arrow would misread."""

import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

QUOTED = '"[^"]*(?:""[^"]*)*"'
_LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")
_LEFT_OPEN = re.compile(rf"{QUOTED[:-1]}\Z")
_BREAK = re.compile(r"\r\n?|\n")


class Row(NamedTuple):
    line: int
    text: str  # as written, without its line end
    cells: list[str | None]  # None for an empty cell with no quotes
    end: int  # where the next row starts
    problem: str = ""


class Dialect(NamedTuple):
    separator: str
    spaced: bool = False  # typed as `a, b`, where the space belongs to the separator


def split(text: str, dialect: Dialect, line: int = 1, *, is_whole: bool = True) -> Iterator[Row]:
    """All rows, even blank ones. Unless the text `is_whole`, they stop at a quote left open."""
    separator, start = dialect.separator, 0
    while start < len(text):
        written, ending = _LINE.match(text, start).groups()  # type: ignore[union-attr]
        end, problem = start + len(written) + len(ending), ""
        parts = written.split(separator)
        if dialect.spaced:
            parts[1:] = [each.lstrip(" ") for each in parts[1:]]
        cells = [each or None for each in parts]
        if '"' in written:
            quoted, stop = _cells(text, start, dialect)
            if quoted is None and not is_whole and _LEFT_OPEN.match(text, stop):
                return
            if quoted is not None and not _swallows_rows(text[start:stop], len(quoted), separator):
                cells, written = quoted, text[start:stop]
                end = _LINE.match(text, stop).end()  # type: ignore[union-attr]
            elif separator != "\t":  # where quotes are mostly just text
                problem = (
                    "has a quote that doesn't close its value. The file may be cut short; inside "
                    'quotes, write " as ""'
                )
        yield Row(line, written, cells, end, problem)
        start, line = end, line + 1 + ('"' in written and len(_BREAK.findall(written)))


def _cells(text: str, start: int, dialect: Dialect) -> tuple[list[str | None] | None, int]:
    """A row's cells and its end, or else None and the start of the cell that is malformed."""
    cells: list[str | None] = []
    pattern = _cell_pattern(dialect)
    while found := pattern.match(text, start):
        doubled, escaped, bare, separator = found.groups()
        if doubled:
            cells.append(doubled[1:-1].replace('""', '"'))
        else:
            cells.append(re.sub(r'\\([\\"])', r"\1", escaped[1:-1]) if escaped else bare or None)
        start = found.end()
        if not separator:
            return cells, start
    return None, start


@functools.cache
def _cell_pattern(dialect: Dialect) -> re.Pattern[str]:
    separator = re.escape(dialect.separator)
    other, gap = rf"[^{separator}\r\n]", "" if dialect.separator == " " else " *"
    inner = rf'[^"{separator}\r\n]'
    escaped = r'"[^"\\\r\n]*(?:\\.[^"\\\r\n]*)*"'  # with \" for a quote
    bare = rf'(?!"){other}*|"{inner}*"{other}*{inner}'  # such as `5" pipe` or `"Best" shop`
    ending = rf"{separator} *(?! )" if dialect.spaced else separator
    return re.compile(rf"(?:({QUOTED}){gap}|({escaped}){gap}|({bare}))(?:({ending})|(?=[\r\n]|\Z))")


def _swallows_rows(written: str, width: int, separator: str) -> bool:
    """In TSV, whether two lone quotes have joined lines that are each a whole row."""
    lines = _BREAK.split(written) if separator == "\t" and width > 1 else []
    return len(lines) > 1 and all(each.count("\t") == width - 1 for each in lines if each)
