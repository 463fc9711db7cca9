"""A hash of code and values that doesn't change with files, lines or processes."""

import contextlib
import functools
import hashlib
import inspect
import re
from collections.abc import Mapping
from types import CodeType
from typing import Any

import pyarrow as pa

_ABOUT_THE_SOURCE = ("__module__", "__doc__", "__firstlineno__", "__dict__", "__weakref__")


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(repr(_essence(values, ())).encode()).hexdigest()[:12]


def _essence(value: Any, within: tuple[int, ...]) -> Any:
    if id(value) in within:
        return "itself"
    of = functools.partial(_essence, within=(*within, id(value)))
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, value.co_varnames, of(value.co_consts)
    if inspect.isfunction(value):
        captured = []
        for cell in value.__closure__ or ():
            with contextlib.suppress(ValueError):  # not assigned yet
                captured.append(cell.cell_contents)
        return of((value.__code__, value.__defaults__, value.__kwdefaults__, captured))
    if isinstance(value, staticmethod | classmethod) or inspect.ismethod(value):
        return of(value.__func__)
    if isinstance(value, functools.partial):
        return of((value.func, value.args, value.keywords))
    if inspect.isclass(value):
        if not any("__call__" in vars(base) for base in value.__mro__):
            return value.__qualname__
        members = [vars(base) for base in value.__mro__[:-1]]
        return of([{k: v for k, v in m.items() if k not in _ABOUT_THE_SOURCE} for m in members])
    if isinstance(value, Mapping):
        return sorted((repr(key), repr(of(each))) for key, each in value.items())
    if isinstance(value, set | frozenset):
        return sorted(repr(of(each)) for each in value)
    if isinstance(value, list | tuple):
        return [of(each) for each in value]
    if isinstance(value, pa.Schema):
        return [str(field) for field in value]
    if hasattr(value, "tolist") or hasattr(value, "to_pylist"):  # their repr leaves values out
        return repr(value.tolist() if hasattr(value, "tolist") else value.to_pylist())
    if callable(value) and hasattr(value, "__dict__"):
        return of((type(value), vars(value)))
    return re.sub(r" at 0x[0-9a-f]+|nifi_udf_script_\d+", "", repr(value))
