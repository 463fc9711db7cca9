"""Finds the public Python names, with their members and arguments."""

import enum
import functools
import importlib
import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import nifi_udf
from nifi_udf.host.bundle import LIBRARY
from nifi_udf.kinds.tables.source import Source
from nifi_udf.scripts import dialects

OWN_MODULES = (
    "nifi_udf",
    "nifi_udf.testing",
    "nifiapi_shim",
    "nifiapi_shim.chaining",
    "nifiapi_shim.merging",
)
# A function is handed these, and never imports them.
DIALECT_PACKAGES = (
    "geneva",
    "workflow",
    "instabase/ocr",
    "instabase/provenance",
    "instabase/udf_utils",
)
HANDED: dict[str, type] = {
    "source": Source,
}
if (LIBRARY / "compat/instabase").is_dir():  # the rest must work without it
    from nifi_udf.compat.instabase.clients import conversion, ibfile, tokens

    HANDED["CLIENTS.ibfile"] = ibfile.IBFile
    HANDED["CLIENTS.conversion_client"] = conversion.ConversionClient
    HANDED["TOKEN_FRAMEWORK_REGISTRY"] = tokens.TokenFrameworkRegistry
# Only the library calls these classes, and only it uses these members.
_MADE_BY_US = {"Consumer", "Producer", "Reader", "Result", "InvalidProcessor"}
_FOR_ANNOTATIONS = {"UDTF", "ScalarUDTF", "ExceptionMatcher"}
_INTERNAL = {
    "delay_after",
    "matches",
    "not_json",
    "of_outputs",
    "owner",
    "read_provenance",
    "stored",
    "transferred",
}


@dataclass(frozen=True)
class Name:
    path: str
    arguments: tuple[inspect.Parameter, ...] | None = None  # None for what isn't called
    doc: str = ""


def of_module(name: str) -> list[Name]:
    dialects.install()
    module = importlib.import_module(name)
    return [each for key in _exports(module) for each in _describe(key, getattr(module, key))]


def of_handed_objects() -> list[Name]:
    return [each for path, cls in HANDED.items() for each in (Name(path), *_members(path, cls))]


def dialect_modules() -> list[str]:
    """Those of other products that scripts can import."""
    faces = LIBRARY / "compat"
    return sorted(
        ".".join(file.relative_to(faces).with_suffix("").parts).removesuffix(".__init__")
        for package in DIALECT_PACKAGES
        for file in (faces / package).rglob("*.py")
        if file.read_text() and not file.read_text().startswith("raise ImportError")
    )


def _exports(module: ModuleType) -> list[str]:
    defined = [
        key
        for key, value in vars(module).items()
        if getattr(value, "__module__", None) == module.__name__ and not key.startswith("_")
    ]
    lazy = nifi_udf._LAZY if module is nifi_udf else ()
    return sorted({*getattr(module, "__all__", defined), *lazy})


def _describe(path: str, value: Any) -> Iterator[Name]:
    if inspect.isroutine(value) or isinstance(value, functools.partial):
        yield Name(path, _arguments(value), inspect.getdoc(getattr(value, "func", value)) or "")
    elif not inspect.isclass(value):
        is_ours = _is_ours(type(value))
        yield Name(path, doc=_own_doc(type(value)) if is_ours else "")
        yield from _members(path, type(value))
    elif path in _FOR_ANNOTATIONS:
        yield Name(path, doc=_own_doc(value))
    else:
        is_called = path not in _MADE_BY_US and not issubclass(value, enum.Enum | Exception)
        yield Name(path, _arguments(value) if is_called else None, _own_doc(value))
        yield from _members(path, value)


def _members(path: str, cls: type) -> Iterator[Name]:
    keys = set()
    for base in filter(_is_ours, cls.__mro__):
        assigned = re.findall(r"\bself\.(\w+)(?::.*)? = ", inspect.getsource(base))
        keys |= {*vars(base), *inspect.get_annotations(base), *assigned}
    for key in sorted(each for each in keys - _INTERNAL if not each.startswith("_")):
        member = getattr(cls, key, None)
        if isinstance(member, property | functools.cached_property):
            yield Name(f"{path}.{key}", doc=inspect.cleandoc(member.__doc__ or ""))
        elif inspect.isroutine(member):
            yield Name(f"{path}.{key}", _arguments(member), inspect.cleandoc(member.__doc__ or ""))
        else:
            yield Name(f"{path}.{key}")


def _arguments(function: Any) -> tuple[inspect.Parameter, ...]:
    parameters = inspect.signature(function).parameters.values()
    return tuple(each for each in parameters if each.name != "self" and each.name[0] != "_")


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith(OWN_MODULES)


def _own_doc(cls: type) -> str:
    """Not one that is inherited, or that `dataclass` makes up."""
    doc = inspect.cleandoc(vars(cls).get("__doc__") or "")
    return "" if doc.startswith(f"{cls.__name__}(") else doc
