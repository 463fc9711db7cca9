"""JSON for functions, in which a number that is too long or large for a float keeps its digits."""

import json
import math
import os
import re
from decimal import Decimal
from typing import Any

from pydantic_core import SchemaSerializer, core_schema, from_json, to_json

# pydantic can't write a number from its text. So it writes a string, with a mark that no data has.
_MARK = os.urandom(16).hex()
_MARK_BYTES = _MARK.encode()
_MARKED = re.compile(b'"%s([^"]+)"' % _MARK_BYTES)
# JSON has none of these. pandas marks a missing number as NaN, and `float` reads the texts back.
_CONSTANTS = {b"NaN": b"null", b"Infinity": b'"Infinity"', b"-Infinity": b'"-Infinity"'}
_TEXT_OR_CONSTANT = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity')
_AS_ZEROS = bytes.maketrans(b"123456789.+-E", b"0" * 12 + b"e")
_LONG = b"0" * 17  # a point and 16 digits; every float keeps 15
_FAR = re.compile(rb"e000+(?:[\s,\]}]|$)")  # an exponent that may be past a float's
_INSIGNIFICANT = bytes(set(range(256)) - set(b"123456789"))


class LongFloat(float):
    """A float that remembers the digits it was read from. Arithmetic gives a plain float."""

    __slots__ = ("_digits",)
    __pydantic_serializer__ = SchemaSerializer(
        core_schema.float_schema(
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda value, info: f"{_MARK}{value!r}" if info.context == _MARK else float(value),
                info_arg=True,
                when_used="json",
            )
        )
    )

    def __init__(self, digits: str) -> None:
        self._digits = digits

    def __repr__(self) -> str:
        return self._digits

    def __reduce__(self) -> tuple[Any, ...]:
        return LongFloat, (self._digits,)


def loads(data: bytes) -> Any:
    """Parse one document in UTF-8, or raise ValueError."""
    return json.loads(data, parse_float=exact_number) if would_round(data) else from_json(data)


def dumps(value: Any) -> bytes:
    """Write whatever pydantic can, or raise ValueError or PydanticSerializationError."""
    data = to_json(value, inf_nan_mode="constants", context=_MARK, fallback=numpy_only)
    if b"NaN" in data or b"Infinity" in data:
        data = _TEXT_OR_CONSTANT.sub(lambda found: _CONSTANTS.get(found[0], found[0]), data)
    return _MARKED.sub(rb"\1", data) if _MARK_BYTES in data else data


def has_long_float(value: Any) -> bool:
    try:
        return _MARK_BYTES in to_json(value, context=_MARK)
    except ValueError:
        return False


def would_round(data: bytes) -> bool:
    """Whether floats may drop digits of a document. Keeping them is several times slower."""
    zeros = data.translate(_AS_ZEROS)
    # Every fourth byte rules out most documents, in a fraction of the time.
    is_long = b"0000" in zeros[::4] and _LONG in zeros
    is_far = zeros.rfind(b"0e000") >= 0 and _FAR.search(zeros)  # quickest from the right
    return bool(is_long or is_far) and _digits(to_json(from_json(data))) != _digits(data)


def numpy_only(value: Any) -> Any:
    """For pydantic's `fallback`."""
    if type(value).__module__ != "numpy":
        raise ValueError(f"it holds a {type(value).__name__}")
    return from_numpy(value)


def from_numpy(values: Any) -> Any:
    """As Python's own types. Times become text, as `tolist` would make numbers of some."""
    is_time = getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M")
    return (values.astype(str) if is_time else values).tolist()


def exact_number(text: str) -> float:
    """For `parse_float`."""
    number = float(text)
    if repr(number) == text:
        return number
    if not 0 < abs(number) < math.inf:  # Decimal's exponents have a limit too
        return LongFloat(text)
    return number if Decimal(repr(number)) == Decimal(text) else LongFloat(text)


def _digits(data: bytes) -> bytes:
    return data.translate(None, _INSIGNIFICANT)
