"""An unsettled column in pandas, which may move its rows and do nothing else."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
from pandas.api.extensions import ExtensionArray, ExtensionDtype, take

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.unsettled import Unsettled, Value, texts_of


class UnsettledDtype(ExtensionDtype):  # type: ignore[misc]
    name, type, na_value = "unsettled", Value, None
    _metadata = ("reason",)

    def __init__(self, reason: str = "") -> None:
        self.reason = reason

    @classmethod
    def construct_array_type(cls) -> Any:
        return _Array

    def __from_arrow__(self, values: pa.ChunkedArray) -> "_Array":
        return _Array(texts_of(values).to_numpy(zero_copy_only=False), self)


class _Array(ExtensionArray):  # type: ignore[misc]
    def __init__(self, texts: Any, dtype: UnsettledDtype) -> None:
        self._texts, self._dtype = texts, dtype

    @classmethod
    def _from_sequence(cls, values: Any, *, dtype: UnsettledDtype, copy: bool = False) -> "_Array":
        if any(not isinstance(each, Value) and each is not None for each in values):
            raise ContentError(dtype.reason)
        return cls(np.array([getattr(each, "_text", None) for each in values], object), dtype)

    @classmethod
    def _concat_same_type(cls, arrays: Sequence["_Array"]) -> "_Array":
        return cls(np.concatenate([each._texts for each in arrays]), arrays[0].dtype)

    @property
    def dtype(self) -> UnsettledDtype:
        return self._dtype

    @property
    def nbytes(self) -> int:
        return int(self._texts.nbytes)

    def __len__(self) -> int:
        return len(self._texts)

    def __getitem__(self, key: Any) -> Any:
        found = self._texts[key]
        if isinstance(found, np.ndarray):
            return _Array(found, self._dtype)
        return Value(self._dtype.reason, found)

    def take(self, indices: Any, *, allow_fill: bool = False, fill_value: Any = None) -> "_Array":
        texts = take(self._texts, indices, allow_fill=allow_fill)
        if allow_fill and (new := np.asarray(indices) < 0).any():
            if fill_value is not None and fill_value == fill_value:
                self._refuse()
            texts[new] = None
        return _Array(texts, self._dtype)

    def copy(self) -> "_Array":
        return _Array(self._texts.copy(), self._dtype)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """pandas asks for objects when it goes through a frame row by row."""
        if self._dtype == dtype:
            return self.copy()
        return np.fromiter(self, object, len(self)) if np.dtype(object) == dtype else self._refuse()

    def __arrow_array__(self, type: object = None) -> pa.Array:
        return Unsettled(self._dtype.reason).wrap(pa.array(self._texts, pa.string()))

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise ContentError(self._dtype.reason)

    __array__ = __setitem__ = isna = _reduce = _accumulate = _groupby_op = _refuse
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __neg__ = __abs__ = _refuse
    __add__ = __sub__ = __mul__ = __truediv__ = __floordiv__ = __mod__ = __pow__ = _refuse
    __radd__ = __rsub__ = __rmul__ = __rtruediv__ = round = _refuse
