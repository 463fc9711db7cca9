"""The requirements that a script declares in a PEP 723 block, or implies. Nothing is run."""

import re
import sys
from pathlib import Path

from nifi_udf.core.errors import ScriptError
from nifi_udf.scripts import dialects
from nifi_udf.scripts.imports import own_files, required_modules

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_BLOCK = re.compile(r"^# /// script\n((?:#(?: .*)?\n)*?)# ///$", re.MULTILINE)
_OURSELVES = re.compile(r"nifi[-_.]udf(?![\w.-])", re.IGNORECASE)  # a worker has it already
# Besides an import, what shows that a script needs a DataFrame library.
_FRAMES = {
    "numpy": None,
    "pandas": re.compile(rb"""\.(to_pandas|df)\(|\(\s*\w+: *["']?(pd|pandas)\.DataFrame"""),
    "polars": re.compile(rb"""\.(to_polars|pl)\(|\(\s*\w+: *["']?(pl|polars)\.\w+Frame"""),
}


def frame_requirements(source: str | Path) -> list[str]:
    """The DataFrame libraries that a script uses, which it gets if it declares no requirements."""
    codes = _codes(source)
    imported = {name for code in codes for name in required_modules(code)}
    tables = b"\n".join(re.sub(rb"#.*", b"", code) for code in codes if b"udtf" in code)
    return [n for n, sign in _FRAMES.items() if n in imported or (sign and sign.search(tables))]


def implied_requirements(source: str | Path | None) -> dict[str, str]:
    """What a script needs without saying so, by module. For None, what any dialect may need."""
    code = None if source is None else b"".join(_codes(source))
    found = {k: v for needed in dialects.hooks("requirements") for k, v in needed(code).items()}
    return {"pyarrow": "pyarrow"} | found if code and b".query_arrow(" in code else found


def declared_requirements(source: str | Path) -> list[str]:
    if isinstance(source, str):
        return _in_text(source, "Script")
    files = sorted(source.glob("*.py")) if source.is_dir() else [source]
    return [
        each
        for file in files
        if file.is_file()
        for each in _in_text(file.read_text("utf-8", errors="replace"), file.name)
    ]


def _codes(source: str | Path) -> list[bytes]:
    if isinstance(source, str):
        return [source.encode()]
    return list(own_files(source).values()) if source.exists() else []


def _in_text(text: str, name: str) -> list[str]:
    if not (block := _BLOCK.search(text.removeprefix("\ufeff").replace("\r\n", "\n"))):
        return []
    try:
        found = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])).get("dependencies", [])
    except tomllib.TOMLDecodeError as error:
        raise ScriptError(f"{name}: the '# /// script' block is not TOML: {error}") from None
    if not isinstance(found, list) or not all(map(_is_requirement, found)):
        raise ScriptError(f'{name}: dependencies must be a list such as ["arrow", "rich>=13"]')
    return [each for each in found if not _OURSELVES.match(each)]


def _is_requirement(value: object) -> bool:
    return isinstance(value, str) and value[:1].isalnum() and value.isprintable()
