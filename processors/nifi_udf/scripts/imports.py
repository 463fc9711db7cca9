"""Finds a script's own modules, and makes `import helpers` mean them without `sys.path`."""

import ast
import contextlib
import linecache
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType

from nifi_udf.core.udf import CodeByFile

PRIVATE_PREFIX = "nifi_udf_script_"
_NO_ENTRY = re.compile(r"test_.*|.*_test|conftest|setup|_.*|.*\..*")


def entry_files(source: Path) -> list[Path]:
    """The files that loading runs: the script, or a folder's modules but tests and private ones."""
    if not source.is_dir():
        return [source]
    return [
        file
        for file in sorted(source.glob("*.py"))
        if file.stem == "__init__" or not _NO_ENTRY.fullmatch(file.stem)
    ]


def own_files(source: Path, loaded: CodeByFile | None = None) -> CodeByFile:
    """The code of a script and of all its own modules that it imports, even inside a function.

    Nothing is run. Files in `loaded` count as the script's, and aren't read again.
    """
    files = dict(loaded or {})
    found = list(dict.fromkeys([*map(Path, files), *entry_files(source)]))
    for file in found:
        if str(file) not in files:
            files[str(file)] = file.read_bytes()
        with contextlib.suppress(SyntaxError, ValueError):  # its import will say so
            imported = set(_imported_files(ast.parse(files[str(file)]), file, source))
            found += sorted(imported.difference(found))
    return files


def redirect_imports(tree: ast.Module, file: Path, source: Path, package: str) -> None:
    """Point the absolute imports of the script's own modules into its private `package`."""

    def private(name: str) -> str | None:
        if _is_own_package(top := name.partition(".")[0], file, source):
            return package + name.removeprefix(top)
        sibling = _module_file(top, _root(source), file)
        if not sibling or top in sys.stdlib_module_names:
            return None
        return None if top in sys.modules and already_imported(sibling) else f"{package}.{name}"

    def redirected(alias: ast.alias) -> list[ast.alias]:
        if not (target := private(alias.name)):
            return [alias]
        if alias.asname:
            return [ast.alias(target, alias.asname)]
        top = alias.name.partition(".")[0]  # `import a.b` loads a.b, but binds a
        return [ast.alias(target, top), ast.alias(private(top) or top, top)]

    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            node.names = [new for alias in node.names for new in redirected(alias)]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            node.module = private(node.module) or node.module
    ast.fix_missing_locations(tree)


def already_imported(file: Path) -> ModuleType | None:
    """The module that an ordinary import has made of `file`. In NiFi there is none."""
    if file.is_dir():
        file /= "__init__.py"
    stem = file.parent.name if file.name == "__init__.py" else file.stem
    for name, module in list(sys.modules.items()):
        if name.rpartition(".")[2] == stem and not name.startswith(PRIVATE_PREFIX):
            origin = getattr(module, "__file__", None)
            if origin and Path(origin).resolve() == file.resolve():
                return module
    return None


def required_modules(text: str | bytes) -> set[str]:
    """The top-level modules that a file's code can't do without."""
    with contextlib.suppress(SyntaxError, ValueError):  # its import will say so
        return {name.partition(".")[0] for name in _required(ast.parse(text))}
    return set()


def modules_required_by(filename: str) -> set[str]:
    """As `required_modules`, for a loaded file or inline script, with its own modules."""
    try:
        return set().union(*map(required_modules, own_files(Path(filename)).values()))
    except OSError:
        return required_modules("".join(linecache.getlines(filename)))


def _required(node: ast.AST) -> Iterator[str]:
    """The imports, but for those that the script can do without or that NiFi never runs."""
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.module
    elif isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING"):
        children = node.orelse
    elif isinstance(node, ast.Try):
        caught = " ".join(ast.unparse(each.type) for each in node.handlers if each.type)
        if "ImportError" in caught or "ModuleNotFoundError" in caught:
            children = [*node.handlers, *node.finalbody]
    for child in children:
        yield from _required(child)


def _imported_files(tree: ast.Module, file: Path, source: Path) -> Iterator[Path]:
    """The script's own files that `tree` imports. A package counts whole."""
    for node in ast.walk(tree):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, module = getattr(node, "level", 0), getattr(node, "module", None)
        folder = file.parents[min(level, len(file.parents)) - 1] if level else _root(source)
        for alias in node.names:
            names = (f"{module}.{alias.name}" if module else alias.name).split(".")
            if not level and names[1:] and _is_own_package(names[0], file, source):
                del names[0]
            if found := _module_file(names[0], folder, file):
                yield from found.parent.rglob("*.py") if found.stem == "__init__" else [found]


def _root(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _module_file(name: str, folder: Path, importer: Path) -> Path | None:
    candidates = folder / f"{name}.py", folder / name / "__init__.py"
    return next((each for each in candidates if each != importer and each.is_file()), None)


def _is_own_package(name: str, importer: Path, source: Path) -> bool:
    """Whether the script is a package, and `name` means that package itself."""
    return (
        name == source.name
        and name not in sys.stdlib_module_names
        and (source / "__init__.py").is_file()
        and not _module_file(name, source, importer)
    )
