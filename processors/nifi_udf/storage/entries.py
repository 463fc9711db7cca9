"""The stored form of a value, and of the undo record that says how a call changed it."""

import json
import random
import re
import struct
import time
from typing import Any, NamedTuple
from uuid import UUID

from nifi_udf.core.errors import LimitError
from nifi_udf.core.json import dumps, exact_number, has_long_float

MAX_KEY = 4_096
MAX_VALUE = 16 << 20

_BYTES, _JSON = b"b", b"j"
_ENTRY = struct.Struct(">d8s")  # expiry or 0, version; then the value
_UNDO_RECORD = struct.Struct(">?I")  # counted, the size of `before`; then `before` and `after`
_to_json = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode
_from_json = json.JSONDecoder(parse_float=exact_number).decode
_CONVERTED_KEY = re.compile(r'[{,]"(-?\d[\d.e+-]*|true|false|null)":')
_chance = random.Random()  # whatever a script has seeded


class Entry(NamedTuple):
    value: bytes
    expires: float | None
    version: bytes  # tells two writes of one value apart

    @classmethod
    def new(cls, value: bytes, expires: float | None) -> "Entry":
        return cls(value, expires, _chance.getrandbits(64).to_bytes(8, "big"))


class UndoRecord(NamedTuple):
    before: Entry | None
    after: Entry | None
    counted: bool  # only by increments, and then `after - before` is their sum

    def pack(self) -> bytes:
        before, after = pack(self.before) or b"", pack(self.after) or b""
        return _UNDO_RECORD.pack(self.counted, len(before)) + before + after

    @classmethod
    def unpack(cls, raw: bytes) -> "UndoRecord":
        counted, size = _UNDO_RECORD.unpack_from(raw)
        end = _UNDO_RECORD.size + size
        return cls(unpack(raw[_UNDO_RECORD.size : end]), unpack(raw[end:]), counted)


def pack(entry: Entry | None) -> bytes | None:
    return _ENTRY.pack(entry.expires or 0, entry.version) + entry.value if entry else None


def unpack(raw: bytes | None) -> Entry | None:
    if not raw:
        return None
    expires, version = _ENTRY.unpack_from(raw)
    return Entry(raw[_ENTRY.size :], expires or None, version)


def alive(raw: bytes | None) -> Entry | None:
    entry = unpack(raw)
    return None if entry and entry.expires and entry.expires <= time.time() else entry


def encode(value: Any) -> bytes:
    if value is True:  # that of `insert_if_absent`
        return b"jtrue"
    if isinstance(value, bytes | bytearray | memoryview):
        encoded = _BYTES + bytes(value)
    else:
        try:
            text = _to_json(value)
        except (TypeError, ValueError) as error:
            raise TypeError(f"The store takes JSON values or bytes: {error}") from None
        if _CONVERTED_KEY.search(text):
            json.loads(text, object_pairs_hook=_refuse_twins)
        is_rounded = not isinstance(value, str | int) and has_long_float(value)
        encoded = _JSON + (dumps(value) if is_rounded else text.encode())
    if len(encoded) > MAX_VALUE + 1:
        raise LimitError(f"A value in the store can't be larger than {MAX_VALUE:,} bytes")
    return encoded


def _refuse_twins(pairs: list[tuple[str, Any]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise TypeError(
            "Two keys of a dict are the same as text, such as 7 and '7', so one would be lost. "
            "The store gives a dict's keys back as text; use str(key)"
        )


def decode(value: bytes) -> Any:
    return value[1:] if value[:1] == _BYTES else _from_json(value[1:].decode())


def number(entry: Entry | None) -> int | None:
    """A counter's value, or None if the entry is something else."""
    value = decode(entry.value) if entry else 0
    return value if type(value) is int else None


def plus(entry: Entry | None, amount: int, expires: float | None = None) -> Entry:
    if (count := number(entry)) is None:
        raise TypeError("increment needs a key that is absent or holds a whole number")
    return Entry.new(_JSON + b"%d" % (count + amount), entry.expires if entry else expires)


def key_text(key: str | int | UUID) -> str:
    if type(key) is bool or not isinstance(key, (str, int, UUID)):
        raise TypeError(f"A key must be text, a whole number or a UUID, not {type(key).__name__}")
    text = key if isinstance(key, str) else str(key)
    if len(text.encode()) > MAX_KEY:
        raise LimitError(f"A key can't be longer than {MAX_KEY:,} bytes; use a hash of it")
    return text
