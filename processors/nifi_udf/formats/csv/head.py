"""Finds a CSV file's separator and header in its first lines."""

import codecs
import itertools
import re
from collections import Counter
from typing import NamedTuple

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import CHUNK
from nifi_udf.core.text import not_text
from nifi_udf.formats import grid
from nifi_udf.formats.arrays.columns import listed
from nifi_udf.formats.common import Options
from nifi_udf.formats.csv.rows import QUOTED, Dialect, Row, split

_SEPARATORS = ",;\t|"
_STATED = re.compile(r'\s*"?sep=([,;\t|])"?[ ,;]*(?=[\r\n])', re.IGNORECASE)  # for Excel
_FILLED_LINE = re.compile(r'(?<![^\r\n])(?:[,;|"]|[^\S\r\n])*[^\s,;|"][^\r\n]*')
_COMMENTS = re.compile(r'(?:[^\S\r\n]*(?:"?#[^\r\n]*|[,;]*)(?:\r\n?|\n))+')
_BREAK = re.compile(r"\r\n?|\n")
_FENCE = re.compile(r"```\w*\r?\n")
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


class Head(NamedTuple):
    dialect: Dialect
    names: list[str]
    header: Row | None  # as it is written, if the file has one
    has_title: bool
    start: int  # of the rows, in bytes
    quoted: set[int]  # the places of the first row's cells that are in quotes


def head_of(file: FlowFile, options: Options) -> Head | None:
    """None for a file with no rows at all."""
    with file.open() as stream:
        data = stream.read(min(CHUNK, file.size))
    text, chosen = decoded(data, is_whole=False), options.header_line
    if "\0" in text[:8] or _JSON.match(text):
        raise ContentError("The content is not CSV; set Input Format, or Character Set for UTF-16")
    start = int(text.startswith("\ufeff"))
    if stated := _STATED.match(text, start):
        start = stated.end()
    line = 1 + text.count("\n", 0, start)
    for ending in re.compile(r"\r\n?|\n|\Z").finditer(text, start) if chosen else ():
        if line >= (chosen or 0):
            break
        start, line = ending.end(), line + 1
    if fence := _FENCE.match(text, start):
        start, line = fence.end(), line + 1
    comments = "" if chosen else _comments(text, start, line, options)
    start, line = start + len(comments), line + len(_BREAK.findall(comments))
    if not _FILLED_LINE.search(body := text[start:]):
        if len(data) < file.size or (chosen or 0) > 1:
            raise ContentError("The CSV has no header where it should be; check Header Line")
        return None
    separator = options.separator or (stated[1] if stated else _separator_of(body))

    def read_as(dialect: Dialect) -> tuple[list[Row], list[str], int]:
        rows = _sample(body, dialect, line, quick=True)
        numbered = [(row.line, _texts(row)) for row in rows]
        return rows, *(grid.header_of(numbered, chosen, options.expected) if rows else ([], 0))

    rows, names, count = read_as(dialect := Dialect(separator))
    if not rows:
        return None
    if _is_spaced(rows[max(0, count - 1)].text, separator):
        rows, names, count = read_as(dialect := Dialect(separator, spaced=True))
    header = rows[count - 1] if count else None
    if header and header.problem:
        raise ContentError(f"The header, line {header.line}, {header.problem}")
    if header and grid.has_units(list(map(_texts, rows[count:]))):
        units = rows.pop(count)
        options.bad_row(file, units.line, units.text, grid.UNITS)
        start += units.end
    elif header:
        start += header.end
    if start == len(text) and len(data) < file.size:
        raise LimitError(f"The CSV's header doesn't end within {CHUNK:,} bytes; check Input Format")
    has_title = count > 1 or (chosen or 0) > 1 or bool(comments)
    first = rows[count] if rows[count:] and '"' in rows[count].text else None
    quoted = (
        {at for at, cell in enumerate(first.cells) if f'"{cell}"' in first.text} if first else set()
    )
    start = len(text[:start].encode())
    return Head(dialect, _fitted(names, rows[count:]), header, has_title, start, quoted)


def _comments(text: str, start: int, line: int, options: Options) -> str:
    """The lines with # that come first, less those that are the table's, such as `#id,name`."""
    found = _COMMENTS.match(text, start)
    if not (found and "#" in found[0] and _FILLED_LINE.search(rest := text[found.end() :])):
        return ""
    dialect = Dialect(options.separator or _separator_of(rest), spaced=True)
    below = [_texts(row) for row in _sample(rest, dialect)]
    end, expected = 0, options.expected
    for row in split(found[0], dialect, line):
        cells = _texts(row)
        fits = len(cells) == len(below[0]) and grid.width(cells) >= min(2, len(cells))
        if not (is_prose := re.match(r'\s*"?#[# ]', row.text)) and fits:
            break
        if fits and not (grid.names_values(below) or grid.has_any(below[0], expected)):
            if grid.has_any(cells, expected) or grid.names_values([cells, *below]):
                break
            if is_prose and len(cells) > 1 and not found[0][row.end :].strip():
                raise ContentError(
                    f"Line {row.line}, {row.text[:60]!r}, may be a comment or the header; set "
                    "Header Line to the line with the columns' names"
                )
        end = row.end
    return found[0][:end]


def decoded(data: bytes, *, is_whole: bool = True) -> str:
    try:
        return codecs.utf_8_decode(data, "strict", is_whole)[0]
    except UnicodeDecodeError as error:
        raise not_text(error) from None


def _is_spaced(header: str, separator: str) -> bool:
    if f"{separator} " not in header:
        return False
    unquoted = re.sub(QUOTED, "", header)
    return 0 < unquoted.count(separator) == unquoted.count(f"{separator} ")


def _texts(row: Row) -> list[str]:
    return [cell or "" for cell in row.cells]


def _sample(text: str, dialect: Dialect, line: int = 1, *, quick: bool = False) -> list[Row]:
    """The first rows that aren't blank. Two are enough if they plainly start a table."""
    filled = (row for row in split(text, dialect, line) if grid.width(_texts(row)))
    rows = list(itertools.islice(filled, 2))
    if not (quick and len(rows) == 2 and grid.is_plain_start(*map(_texts, rows))):
        rows += itertools.islice(filled, grid.SAMPLE_ROWS)
    return rows


def _fitted(names: list[str], rows: list[Row]) -> list[str]:
    """The names, allowing for a separator that ends only the header, or only every row."""
    if rows and all(row.cells[len(names) :] == [None] for row in rows):
        return [*names, ""]
    if rows and not names[-1] and all(len(row.cells) == len(names) - 1 for row in rows):
        return names[:-1]
    return names


def _separator_of(text: str) -> str:
    """The one that splits most rows in the same way."""
    lines = (each[0] for each in itertools.islice(_FILLED_LINE.finditer(text), 3))
    first, *others = (re.sub(QUOTED, "", each) if '"' in each else each for each in lines)
    present = [each for each in _SEPARATORS if each in first]
    counts = {line.count(each) for line in (first, *others) for each in present}
    if len(present) == len(counts) == 1:
        return present[0]
    scores = {}
    for separator in _SEPARATORS:
        widths = [len(row.cells) for row in _sample(text, Dialect(separator, spaced=True))] or [1]
        alike = max(Counter(each for each in widths if each > 1).values(), default=0)
        if widths[0] > 1 or 2 * alike > len(widths):
            scores[separator] = min(widths) > 1, alike, widths[0] > 1
    best = [each for each in scores if scores[each] == max(scores.values())]
    if len(best) > 1:
        raise ContentError(f"The separator could be any of {listed(best)}; set CSV Separator")
    return best[0] if best else ","
