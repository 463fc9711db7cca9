"""A column that no one reading fits. It can be carried along, but any use of it fails."""

from typing import Any, NoReturn

import pyarrow as pa

from nifi_udf.core.errors import ContentError


class Unsettled(pa.ExtensionType):  # type: ignore[misc]
    """Arrow computes nothing on it. The text lies in a struct, so that others don't either."""

    def __init__(self, reason: str = "") -> None:
        self.reason = reason
        super().__init__(pa.struct({"unsettled": pa.string()}), "nifi_udf.unsettled")

    def wrap(self, texts: pa.Array) -> pa.Array:
        return self.wrap_array(pa.StructArray.from_arrays([texts], fields=list(self.storage_type)))

    def __arrow_ext_serialize__(self) -> bytes:
        return self.reason.encode()

    @classmethod
    def __arrow_ext_deserialize__(cls, storage: pa.DataType, reason: bytes) -> "Unsettled":
        return cls(reason.decode())

    def __arrow_ext_scalar_class__(self) -> type:
        return _Scalar


class _Scalar(pa.ExtensionScalar):  # type: ignore[misc]
    def as_py(self, **options: Any) -> "_Value":
        return _Value(self.type.reason)


class _Value:
    """What a row has in that column."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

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


def refuse_unsettled(*kinds: pa.DataType) -> None:
    for kind in kinds:
        if isinstance(kind, Unsettled):
            raise ContentError(kind.reason)


pa.register_extension_type(Unsettled())
