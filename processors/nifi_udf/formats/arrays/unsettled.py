"""A column that no one reading fits. It can be carried along, but any use of it fails."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.spellings import MISSING

TEXT, MOMENT, OFFSET = "unsettled", "moment", "offset"
TOO_LONG = 1 << 62  # seconds, for DuckDB, which counts in microseconds
SECONDS = pa.duration("s")
# Polars and DuckDB ignore an extension type, and would sort the text. So each has a field that it
# can't read: Polars when it takes the table, and DuckDB when a query needs the column.
_FIELDS = [
    pa.field("stops_duckdb", pa.dictionary(pa.int32(), SECONDS)),
    pa.field("stops_polars", pa.month_day_nano_interval()),
    pa.field(TEXT, pa.string()),
]


class Unsettled(pa.ExtensionType):  # type: ignore[misc]
    """Arrow computes nothing on it. The text lies in a struct.

    Args:
        moments: For times of which only the zone is in doubt, their type in UTC.
    """

    def __init__(self, reason: str = "", moments: pa.DataType | None = None) -> None:
        self.reason, self.moments = reason, moments
        more = [pa.field(MOMENT, moments), pa.field(OFFSET, pa.string())] if moments else []
        super().__init__(pa.struct(_FIELDS + more), "nifi_udf.unsettled")

    def wrap(
        self,
        texts: pa.Array,
        durations: pa.DictionaryArray | None = None,
        times: Sequence[pa.Array] = (),  # each value's moment and offset
    ) -> pa.Array:
        if durations is None:
            zeros = pa.repeat(pa.scalar(0, pa.int32()), len(texts))
            durations = pa.DictionaryArray.from_arrays(zeros, pa.array([TOO_LONG], SECONDS))
        fields = list(self.storage_type)
        arrays = [durations, pa.nulls(len(texts), fields[1].type), texts, *times]
        arrays += [pa.nulls(len(texts), each.type) for each in fields[len(arrays) :]]
        words = pc.utf8_lower(pc.utf8_trim_whitespace(texts))
        missing = pc.is_in(words, pa.array([None, "", *MISSING]))  # as under any of the readings
        return self.wrap_array(pa.StructArray.from_arrays(arrays, fields=fields, mask=missing))

    def __hash__(self) -> int:
        return hash(self.extension_name)

    def __arrow_ext_serialize__(self) -> bytes:
        return self.reason.encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, reason: bytes) -> "Unsettled":
        return cls(reason.decode(), storage[MOMENT].type if MOMENT in storage.names else None)

    def __arrow_ext_scalar_class__(self) -> type:
        return _Scalar

    def to_pandas_dtype(self) -> Any:
        from nifi_udf.formats.arrays.unsettled_pandas import UnsettledDtype

        return UnsettledDtype(self.reason)


class _Scalar(pa.ExtensionScalar):  # type: ignore[misc]
    def as_py(self, **options: Any) -> "Value":
        return Value(self.type.reason, self.value[TEXT].as_py() if self.is_valid else None)


class Value:
    """What a row has in that column."""

    __slots__ = ("_reason", "_text")

    def __init__(self, reason: str, text: str | None) -> None:
        self._reason, self._text = reason, text

    def _refuse(self, *args: Any) -> NoReturn:
        raise ContentError(self._reason)

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):  # libraries ask any object for these
            raise AttributeError(name)
        self._refuse()

    __eq__ = __hash__ = __bool__ = __repr__ = __format__ = __float__ = __int__ = _refuse
    __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = __round__ = __getitem__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = _refuse


def texts_of(values: pa.Array | pa.ChunkedArray) -> pa.Array:
    """The column as the input has it, with any such words as NA."""
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array(map(texts_of, values.chunks), pa.string()).combine_chunks()
    return values.storage.field(TEXT)


def moments_of(values: Any) -> Any:
    """Times of several zones in UTC, for comparing them. Any other column stays as it is."""
    if not getattr(values.type, "moments", None):
        return values
    return pc.struct_field(values.cast(values.type.storage_type), MOMENT)


def from_values(values: Iterable[Any]) -> pa.Array | None:
    """The column again, if these objects are a column's values."""
    given = list(values)
    if not (own := [each for each in given if isinstance(each, Value)]):
        return None
    if any(not isinstance(each, Value) and each is not None and each == each for each in given):
        own[0]._refuse()  # the function has put values of its own among them
    texts = [each._text if isinstance(each, Value) else None for each in given]
    return Unsettled(own[0]._reason).wrap(pa.array(texts, pa.string()))


def refuse_unsettled(*kinds: pa.DataType, but_moments: bool = False) -> None:
    for kind in kinds:
        if isinstance(kind, Unsettled) and not (but_moments and kind.moments):
            raise ContentError(kind.reason)


pa.register_extension_type(Unsettled())
