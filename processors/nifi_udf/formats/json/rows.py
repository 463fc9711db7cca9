"""Finds the rows in JSON text: an array of objects, objects one after another, or several arrays.

The quick parsers of `blocks` are tried first. Python's takes what they refuse, row by row: it
accepts NaN and half an emoji, and it tells where an error lies.
"""

import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import CHUNK
from nifi_udf.core.text import decode_chunks
from nifi_udf.formats.arrays.columns import MAX_NESTING, MAX_ROW_BYTES, check_limits
from nifi_udf.formats.common import Options
from nifi_udf.formats.json import blocks
from nifi_udf.formats.json.blocks import Block
from nifi_udf.formats.json.shape import Shape

BLOCK = CHUNK
_TOKEN = re.compile("[^ \t\r\n\ufeff\x1a]")  # each file may have a byte-order mark and a Ctrl-Z
_ARRAY = re.compile(r"\[\s*([{\]]|\Z)")
_FIRST_KEY = re.compile(r'\{\s*"[^"]*"')
_LINE_END = re.compile(r"[\r\n]\s*(?=\S)")


class Scanner:
    """Reads a file in blocks, so that not even an array has to fit in memory."""

    def __init__(self, file: FlowFile, options: Options, shape: Shape) -> None:
        self.has_array = False
        self._file, self._options, self._shape = file, options, shape
        self._pieces = _pieces(file)
        self._text = ""
        self._position = 0
        self._line = 1  # at the start of `_text`
        self._in_array = False
        self._is_refused = False  # whether the quick parsers have failed on `_text`

    def __iter__(self) -> Iterator[Block]:
        while self._peek():
            if not _ARRAY.match(self._text, self._position):
                yield self._block()
                continue
            self.has_array = self._in_array = True
            self._position += 1
            if self._peek() != "]":
                yield self._block()
                while self._peek() == ",":
                    self._position += 1
                    yield self._block()
            if self._peek() != "]":
                raise self._error("Expecting ',' or ']'", self._position)
            self._position += 1
            self._in_array = False

    def _block(self) -> Block:
        token = self._peek()
        try:
            block = self._at_once() if token == "{" and not self._is_refused else None
            self._is_refused = block is None
            return block or self._one_by_one()
        except RecursionError:
            check_limits(depth=MAX_NESTING + 1)
            raise

    def _at_once(self) -> Block | None:
        """The rows up to where one is likely to end. If they parse, it does end there."""
        is_all = len(self._text) - self._position <= blocks.SAMPLE and not self._read_more()
        text, start = self._text, self._position
        if is_all:
            end = text.rfind("}") + 1
        elif self._in_array:
            first = _FIRST_KEY.match(text, start)
            end = text.rfind("}", start, text.rfind(first[0], start)) + 1 if first else 0
        else:
            end = text.rfind("\n{", start, None if self._shape.count else start + blocks.SAMPLE)
        if end <= start:
            return None
        data = (f"[{text[start:end]}]" if self._in_array else text[start:end]).encode()
        if block := blocks.parsed(data, self._shape):
            self._position = end
        return block

    def _one_by_one(self) -> Block:
        """The rows up to an array's bracket, or of about one block."""
        records, texts, size = [], [], 0
        while True:
            if row := self._row():
                record, text = row
                whole = blocks.without_half_characters(text)
                records.append(record if whole == text else blocks.LENIENT.decode(whole))
                texts.append(text.encode())
                size += len(text)
            if size > BLOCK or self._peek() != ("," if self._in_array else "{"):
                self._shape.add(records)
                return Block(texts, records)
            self._position += self._in_array

    def _row(self) -> tuple[dict[str, Any], str] | None:
        reason, position = "Expecting an object, as each row is one", None
        while self._peek() == "{":
            start = self._position
            try:
                record, self._position = blocks.LENIENT.raw_decode(self._text, start)
            except json.JSONDecodeError as error:
                reason, position = error.msg, error.pos
                is_cut = position > len(self._text) - 16 or reason.startswith("Unterminated")
                if not (is_cut and self._read_more()):
                    break
            else:
                return record, self._text[start : self._position]
        self._pass_over_line(reason, self._position if position is None else position)
        return None

    def _pass_over_line(self, reason: str, position: int) -> None:
        """A bad row of JSON Lines is only that row's error. Elsewhere its end can't be found."""
        error = self._error(reason, position)
        while not (found := _LINE_END.search(self._text, self._position)) and self._read_more():
            pass
        end, following = found.span() if found else (len(self._text),) * 2
        goes_on = found and (found[0][-1] in " \t" or self._text[following] in '"}]')
        if self._in_array or goes_on:
            raise error
        line = self._line + self._text.count("\n", 0, self._position)
        text = self._text[self._position : end].rstrip()
        hint = "" if found else "; the file may be cut short"
        self._options.bad_row(self._file, line, text, f"is not a JSON object ({reason}){hint}")
        self._position = following

    def _peek(self) -> str:
        while not (token := _TOKEN.search(self._text, self._position)):
            self._position = len(self._text)
            if not self._read_more():
                return ""
        self._position = token.start()
        return token[0]

    def _read_more(self) -> bool:
        """About doubles what is held, so that a long row isn't parsed too often."""
        held = len(self._text) - self._position
        if held >= MAX_ROW_BYTES:
            raise LimitError(f"A JSON row is longer than {MAX_ROW_BYTES:,} characters; split it")
        if more := "".join(itertools.islice(self._pieces, 1 + held // BLOCK)):
            self._is_refused = False
            self._line += self._text.count("\n", 0, self._position)
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def _error(self, reason: str, position: int) -> ContentError:
        line = self._line + self._text.count("\n", 0, position)
        rest = self._text[position : position + 30]
        return ContentError(
            f"{self._file.filename!r} is not a JSON table at line {line:,}: {reason}, "
            f"{f'at {rest!r}' if rest else 'but the content ends; it may be cut short'}"
        )


def _pieces(file: FlowFile) -> Iterator[str]:
    if file.size <= BLOCK:
        yield file.text
        return
    with file.open() as stream:
        yield from decode_chunks(iter(lambda: stream.read(BLOCK), b""), file.character_set)
