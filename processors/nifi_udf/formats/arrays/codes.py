"""Text such as 0100 in Python, where + and * would join it into what looks like another number."""

import functools
import re
from typing import Any, NoReturn

import pyarrow as pa

from nifi_udf.core.errors import ContentError

_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
_SAMPLE = 64


class Code(str):
    """Text in every way, but that it can't be summed or multiplied."""

    __slots__ = ()
    reason = ""

    def __add__(self, other: Any) -> Any:
        if type(other) is type(self) or isinstance(other, Sum):
            return Sum(self.reason)
        if isinstance(other, Code):
            return _kind(Joined, self.reason)(str(self) + str(other))
        return str(self) + other

    def _refuse(self, *args: Any) -> NoReturn:
        raise ContentError(self.reason)

    __mul__ = __rmul__ = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


class Joined(Code):
    """Two columns' codes, which may make a longer code but never a number."""

    __slots__ = ()
    __float__ = __int__ = Code._refuse


class Sum:
    """It fails only when it is used, as pandas sums all columns before one is picked."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def __add__(self, other: Any) -> "Sum":
        return self

    def refuse(self, *args: Any) -> NoReturn:
        raise ContentError(self.reason)

    __eq__ = __hash__ = __bool__ = __repr__ = __float__ = __int__ = __round__ = refuse
    __lt__ = __le__ = __gt__ = __ge__ = __sub__ = __mul__ = __truediv__ = refuse


def as_codes(name: str, column: pa.Array | pa.ChunkedArray) -> list[Code | None] | None:
    """The values of a column of text that mostly looks like numbers. None for any other column."""
    if column.type != pa.string():
        return None
    first = (column.drop_null() if column.null_count else column)[:_SAMPLE].to_pylist()
    if not first or 2 * sum(map(bool, map(_NUMBER.fullmatch, first))) < len(first):
        return None
    kind = _kind(
        Code,
        f"The column {name!r} is text, so a sum or a product would only join its digits. If it "
        "holds numbers, give its type in Input Schema or in an annotation",
    )
    return [None if each is None else kind(each) for each in column.to_pylist()]


@functools.lru_cache(1024)
def _kind(base: type[Code], reason: str) -> type[Code]:
    return type(base.__name__, (base,), {"__slots__": (), "reason": reason})
