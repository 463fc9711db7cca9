"""Bytes to text, for every kind of function: a byte-order mark wins, else Character Set."""

import codecs
import functools
import io
import itertools
from collections.abc import Iterable, Iterator

import webencodings

from nifi_udf.core.errors import ContentError
from nifi_udf.core.settings import Property


def _character_set(name: str) -> str:
    try:
        "".encode(_encoding(name).codec_info.name)  # which refuses codecs such as base64
    except LookupError:
        raise ValueError(f"must be a name such as windows-1252 or UTF-16LE, not {name!r}") from None
    return name


_MARKS = codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
UTF_8 = "UTF-8"
CHARACTER_SET = Property(
    "Character Set",
    "How the input's text is encoded, unless it starts with a byte-order mark: UTF-8, "
    "windows-1252, Shift_JIS and so on. Text that the function gives is written as UTF-8.",
    _character_set,
    default=UTF_8,
)


def decode(data: bytes, character_set: str) -> str:
    try:
        text: str = webencodings.decode(data, _for_start(data, character_set), "strict")[0]
    except UnicodeDecodeError as error:
        raise not_text(error, character_set) from None
    return text


def as_utf_8(data: bytes, character_set: str) -> bytes:
    """For a parser that checks UTF-8 itself. Content that starts in ASCII has no mark."""
    if character_set == UTF_8 and data[:1].isascii():
        return data
    return decode(data, character_set).encode()


def decode_chunks(chunks: Iterable[bytes], character_set: str) -> Iterator[str]:
    try:
        chunks = iter(chunks)
        encoding = _for_start(start := next(chunks, b""), character_set)
        yield from webencodings.iter_decode(itertools.chain([start], chunks), encoding, "strict")[0]
    except UnicodeDecodeError as error:
        raise not_text(error, character_set) from None


def split_lines(pieces: Iterable[str]) -> Iterator[str]:
    """The lines of a text that comes in pieces, without their endings."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    held: list[str] = []
    for piece in pieces:
        *ended, rest = newlines.decode(piece).split("\n")
        if ended:
            ended[0], held = "".join([*held, ended[0]]), []
        yield from ended
        held.append(rest)
    if last := "".join(held) + newlines.decode("", final=True):
        yield last.removesuffix("\n")


def is_utf_8(start: bytes, character_set: str) -> bool:
    """Whether content with this start is to be read as UTF-8, and so needs no conversion."""
    _, encoding = webencodings.decode(start[:3], _for_start(start, character_set))
    return encoding is webencodings.UTF8


def not_text(error: UnicodeDecodeError, character_set: str = UTF_8) -> ContentError:
    name = error.encoding.upper() if error.encoding.startswith("utf") else character_set
    return ContentError(
        f"The content is not {name} text (byte 0x{error.object[error.start]:02x}: {error.reason}); "
        "set Character Set to its encoding, such as windows-1252. If it isn't text, take it as "
        "bytes, or set its format"
    )


def _for_start(start: bytes, character_set: str) -> webencodings.Encoding:
    """Character Set's encoding, unless it would misread content with this start."""
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        raise ContentError("The content is UTF-32, which Character Set lacks; save it as UTF-8")
    # Java takes the name for big-endian, and the web for little-endian.
    if character_set.upper() in ("UTF-16", "UTF16") and start and not start.startswith(_MARKS):
        raise ContentError(
            "The content has no byte-order mark to tell which UTF-16 it is; set Character Set to "
            "UTF-16LE, as on Windows, or to UTF-16BE"
        )
    return _encoding(character_set)


@functools.cache
def _encoding(name: str) -> webencodings.Encoding:
    """The web's names, and Python's for those that the web lacks, such as IBM850 and IBM037."""
    return webencodings.lookup(name) or webencodings.Encoding(name, codecs.lookup(name))
