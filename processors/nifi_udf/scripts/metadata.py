"""The requirements that a script declares in a PEP 723 block, or implies. Nothing is run."""

import ast
import contextlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from nifi_udf.core.errors import ScriptError
from nifi_udf.scripts import dialects
from nifi_udf.scripts.imports import own_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_BLOCK = re.compile(r"^# /// script\n((?:#(?: .*)?\n)*?)# ///$", re.MULTILINE)
_OURSELVES = re.compile(r"nifi[-_.]udf(?![\w.-])", re.IGNORECASE)  # a worker has it already
_FRAMES = {"numpy", "pandas", "polars"}  # each is its package's name too
_CONVERSIONS = {"to_pandas": "pandas", "df": "pandas", "to_polars": "polars", "pl": "polars"}


def frame_requirements(source: str | Path) -> list[str]:
    """The DataFrame libraries that a script uses, which it gets if it declares no requirements."""
    codes: list[str | bytes] = [source] if isinstance(source, str) else []
    if isinstance(source, Path) and source.exists():
        codes += own_files(source).values()
    found: set[str] = set()
    for code in codes:
        with contextlib.suppress(SyntaxError, ValueError, RecursionError):  # loading will say so
            found.update(_libraries(ast.parse(code)))
    return sorted(found & _FRAMES)


def implied_requirements(source: str | Path | None) -> dict[str, str]:
    """What a dialect's script needs without saying so, by module. For None, what any may need."""
    if isinstance(source, Path):
        code: bytes | None = b"".join(own_files(source).values()) if source.exists() else b""
    else:
        code = None if source is None else source.encode()
    return {k: v for needed in dialects.hooks("requirements") for k, v in needed(code).items()}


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


def _libraries(tree: ast.Module) -> Iterator[str]:
    """Less those that it only tries to import."""
    nodes = list(ast.walk(tree))
    tried = {each for node in nodes if isinstance(node, ast.Try) for each in node.body}
    for node in nodes:
        if isinstance(node, ast.Import) and node not in tried:
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node not in tried and not node.level:
            yield (node.module or "").partition(".")[0]
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            yield _CONVERSIONS.get(node.func.attr, "")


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
