"""What calamine doesn't tell of a sheet: errors, zeros that only show, formulas with no result."""

import re
import zipfile
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

from xlsxwriter.utility import xl_cell_to_rowcol, xl_rowcol_to_cell

from nifi_udf.core.errors import LimitError

MAX_CELLS = 50_000_000  # calamine allocates all from the first to the last, filled or not

_NOTE_LINES = 20
_PADDED = re.compile(r"0(\\?[- ]?0)+")  # a number format such as 00000 or 000\-00\-0000

Place = tuple[int, int]  # row and column, from 0


class Survey:
    """One pass over a sheet's XML, which comes before calamine may load the sheet."""

    def __init__(self, archive: zipfile.ZipFile, sheet: str) -> None:
        self.shown: dict[Place, str] = {}  # the cells whose text calamine would change
        self._filled: set[int] = set()  # the columns
        self._texts = self._others = 0
        self.uncalculated = ""  # the first such formula's cell
        self._zeros: dict[int, str] = {}  # by column, its first formula while all give 0
        self._digits = _padded_styles(archive)
        self._row = self._column = self._last_column = -1
        self._cell: dict[str, str] = {}
        self._has_formula = False
        self._value = ""
        self._parser = expat.ParserCreate(namespace_separator=" ")
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        with archive.open(_sheet_path(archive, sheet)) as stream:
            self._parser.ParseFile(stream)
        if (zero := next(filter(None, self._zeros.values()), "")) and _awaits_calculation(archive):
            self.uncalculated = self.uncalculated or zero  # as XlsxWriter leaves it

    @property
    def is_filled(self) -> bool:
        return bool(self._filled)

    @property
    def is_note(self) -> bool:
        """Whether it has only a few texts, one below the other."""
        return len(self._filled) == 1 and self._texts <= _NOTE_LINES and not self._others

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        if name.endswith(" c"):
            self._cell, self._has_formula, self._value = attributes, False, ""
            place = attributes.get("r")
            self._row, self._column = (
                xl_cell_to_rowcol(place) if place else (self._row, self._column + 1)
            )
        elif name.endswith((" v", " is")):
            self._parser.CharacterDataHandler = self._add
        elif name.endswith(" f"):
            self._has_formula = True
        elif name.endswith(" row"):
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1

    def _add(self, text: str) -> None:
        self._value += text

    def _end(self, name: str) -> None:
        if name.endswith((" v", " is")):
            self._parser.CharacterDataHandler = None
        if not name.endswith(" c"):
            return
        place, kind, value = (self._row, self._column), self._cell.get("t", "n"), self._value
        if kind == "e":
            self.shown[place] = value
        elif kind == "n" and value.isdecimal():
            digits = self._digits.get(self._cell.get("s", ""), 0)
            if digits > len(value) or len(value) > 15:  # more than a float is sure to hold
                self.shown[place] = value.zfill(digits)
        elif kind == "n" and self._has_formula and not value:
            self.uncalculated = self.uncalculated or xl_rowcol_to_cell(*place)
        if self._has_formula and value != "0":
            self._zeros[self._column] = ""
        elif self._has_formula and self._column not in self._zeros:
            self._zeros[self._column] = xl_rowcol_to_cell(*place)
        if value or self._has_formula:
            self._filled.add(self._column)
            self._texts += (is_text := kind in ("s", "inlineStr"))
            self._others += not is_text
        if value or kind != "n":
            self._last_column = max(self._last_column, self._column)
            if (self._row + 1) * (self._last_column + 1) > MAX_CELLS:
                raise LimitError(
                    f"The sheet spans more than {MAX_CELLS:,} cells at "
                    f"{xl_rowcol_to_cell(*place)}; clear stray cells, or save it as CSV"
                )


def _sheet_path(archive: zipfile.ZipFile, name: str) -> str:
    sheets = _elements(archive, "xl/workbook.xml", "{*}sheets/*")
    (sheet,) = (each for each in sheets if each.get("name") == name)
    (key,) = (value for attribute, value in sheet.items() if attribute.endswith("}id"))
    links = _elements(archive, "xl/_rels/workbook.xml.rels", "*")
    target: str = next(each.get("Target") for each in links if each.get("Id") == key)
    return target[1:] if target.startswith("/") else f"xl/{target.removeprefix('xl/')}"


def _awaits_calculation(archive: zipfile.ZipFile) -> bool:
    """Programs that can't calculate ask for that. A spreadsheet program takes the request out."""
    settings = _elements(archive, "xl/workbook.xml", "{*}calcPr")
    return any(each.get("fullCalcOnLoad") in ("1", "true") for each in settings)


def _padded_styles(archive: zipfile.ZipFile) -> dict[str, int]:
    """For each style that puts zeros before a number, how many digits it shows."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    digits = {
        each.get("numFmtId"): code.count("0")
        for each in _elements(archive, "xl/styles.xml", "{*}numFmts/*")
        if _PADDED.fullmatch(code := each.get("formatCode", ""))
    }
    styles = _elements(archive, "xl/styles.xml", "{*}cellXfs/*") if digits else []
    return {str(index): digits.get(each.get("numFmtId"), 0) for index, each in enumerate(styles)}


def _elements(archive: zipfile.ZipFile, member: str, path: str) -> list[Any]:
    return ElementTree.fromstring(archive.read(member)).findall(path)
