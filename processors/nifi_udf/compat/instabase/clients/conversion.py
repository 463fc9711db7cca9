"""Turns text, and PDFs that have a text layer, into ibocr."""

import contextlib
import ctypes
import itertools
import re
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from pydantic_core import to_json

from nifi_udf.compat.instabase.pairs import as_pair
from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.files import Location
from nifi_udf.core.flowfile import FlowFile

MAX_WORDS = 1_000_000
CELL_WIDTH, CELL_HEIGHT = 6, 12  # a character of plain text, in points

_PDFIUM = threading.Lock()  # the library is not thread-safe
_HYPHENS = ("\x02", "\ufffe")  # pdfium's marks for a hyphen that ends a line

Word = dict[str, Any]


class Page(NamedTuple):
    width: float
    height: float
    lines: list[list[Word]]
    is_scan: bool = False  # it has a picture and no text


class ConversionClient:
    @as_pair
    def to_ibocr(
        self, path: str, content: bytes | str | None = None, *, blank_scans: bool = False
    ) -> bytes:
        """One record for the document at `path`, which is read unless `content` is given."""
        data = Location(path).read() if content is None else FlowFile(content).content
        is_pdf = path.lower().endswith(".pdf") or data.startswith(b"%PDF-")
        count = itertools.count(1)
        pages = _pdf_pages(data, count) if is_pdf else _text_pages(FlowFile(data).text, count)
        lines = [line for page in pages for line in page.lines]
        if is_pdf and not lines:
            raise ContentError("The PDF has no text layer; run it through OCR first")
        if not blank_scans and (scans := [n for n, page in enumerate(pages, 1) if page.is_scan]):
            raise ContentError(
                f"Page {scans[0]} of the PDF has a picture and no text; run it through OCR "
                "first, or pass blank_scans=True to take such pages as blank"
            )
        record = {
            "document_path": path,
            "lines": lines,
            "metadata_list": [{"layout": {"width": p.width, "height": p.height}} for p in pages],
            "refined_phrases": [],
        }
        return to_json([record])


def _word(text: str, box: tuple[float, ...], page: int, count: Iterator[int]) -> Word:
    if next(count) > MAX_WORDS:
        raise LimitError(f"The document has more than {MAX_WORDS:,} words; split it")
    corners = dict(zip(("start_x", "start_y", "end_x", "end_y"), box, strict=True))
    return {"word": text, **corners, "page": page}


def _text_pages(text: str, count: Iterator[int]) -> list[Page]:
    if "\0" in text:
        raise ContentError("The content is neither a PDF nor UTF-8 text; save it as one of them")
    pages = []
    for number, page in enumerate(text.removesuffix("\f").split("\f")):
        rows, lines = page.expandtabs().splitlines(), []
        for row, line in enumerate(rows):
            top, words = row * CELL_HEIGHT, []
            for found in re.finditer(r"\S+", line):
                box = found.start() * CELL_WIDTH, top, found.end() * CELL_WIDTH, top + CELL_HEIGHT
                words.append(_word(found[0], box, number, count))
            lines += [words] if words else []
        width = max(map(len, rows), default=0) * CELL_WIDTH
        pages.append(Page(width, len(rows) * CELL_HEIGHT, lines))
    return pages


def _pdf_pages(data: bytes, count: Iterator[int]) -> list[Page]:
    import pypdfium2

    try:
        with _PDFIUM, contextlib.closing(pypdfium2.PdfDocument(data)) as document:
            return [_pdf_page(page, number, count) for number, page in enumerate(document)]
    except pypdfium2.PdfiumError as error:
        raise ContentError(f"The PDF is damaged or has a password: {error}") from None


def _pdf_page(page: Any, number: int, count: Iterator[int]) -> Page:
    from pypdfium2 import raw

    with contextlib.closing(page):
        (width, height), layer = page.get_size(), page.get_textpage()

        def as_shown(x: float, y: float) -> tuple[float, float]:
            """From the top left of the page, after its rotation and cropping."""
            across, down = ctypes.c_int(), ctypes.c_int()
            size = round(width * 100), round(height * 100)
            raw.FPDF_PageToDevice(page, 0, 0, *size, 0, x, y, across, down)
            return across.value / 100, down.value / 100

        # Character by character, since only so do the text's indices match those of the boxes.
        text = "".join(chr(raw.FPDFText_GetUnicode(layer, n)) for n in range(layer.count_chars()))
        lines: list[list[Word]] = [[]]
        for found in re.finditer(r"\n|[^\s\0\x02\ufffe]+[\x02\ufffe]?", text):
            if found[0] != "\n":
                left, bottom, right, top = zip(
                    *(layer.get_charbox(n) for n in range(*found.span())), strict=True
                )
                corners = as_shown(min(left), max(top)), as_shown(max(right), min(bottom))
                xs, ys = map(sorted, zip(*corners, strict=True))
                word = found[0][:-1] + "-" if found[0].endswith(_HYPHENS) else found[0]
                word = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
                lines[-1].append(_word(word, (xs[0], ys[0], xs[1], ys[1]), number, count))
            if found[0].endswith(("\n", *_HYPHENS)):
                lines.append([])
        lines = [line for line in lines if line]
        is_scan = not lines and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return Page(round(width, 2), round(height, 2), lines, is_scan)
