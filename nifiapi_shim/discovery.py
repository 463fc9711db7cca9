"""Which processors NiFi lists, and why not the others. Like NiFi, this parses and never runs."""

import ast
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

INTERFACES = tuple(
    f"org.apache.nifi.python.processor.{name}"
    for name in ("FlowFileTransform", "RecordTransform", "FlowFileSource")
)
PROVIDED = {*sys.stdlib_module_names, "nifiapi", "py4j"}


class Finding(NamedTuple):
    file: Path
    line: int
    message: str
    fatal: bool = True  # otherwise it depends on the release, the deployment or what is called

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class Listing(NamedTuple):
    file: Path
    line: int
    name: str
    version: str = "Unknown"
    dependencies: tuple[str, ...] = ()


class Import(NamedTuple):
    line: int
    name: str  # empty if it is relative
    at_load: bool


class Module(NamedTuple):
    listed: tuple[Listing, ...]
    findings: tuple[Finding, ...]
    imports: tuple[Import, ...] = ()


class _Ignored(Exception):
    """NiFi's inspection would raise here, and pass over the whole file."""

    def __init__(self, node: ast.stmt | ast.expr, reason: str) -> None:
        self.line, self.reason = node.lineno, reason


def visible_files(extensions: Path) -> list[Path]:
    """The files that NiFi looks at in an extensions folder."""
    packages = [each.parent for each in extensions.glob("*/__init__.py")]
    loose = [file for file in extensions.glob("*.py") if "." not in file.stem]
    inside = [file for each in packages if "." not in each.name for file in each.glob("*.py")]
    return sorted(loose + inside)


def siblings(file: Path) -> list[Path]:
    """The other modules of the file's package. A file outside a package has none."""
    if not file.with_name("__init__.py").exists():
        return []
    return sorted(set(file.parent.glob("*.py")) - {file, file.with_name("__init__.py")})


def inspect(file: Path) -> Module:
    return _inspect(file, file.read_bytes())


def findings(file: Path) -> list[Finding]:
    """All that stands against a processor's file, its package included."""
    module = inspect(file)
    found = list(module.findings)
    if not module.listed:
        hint = f"no top-level class has an inner class Java that lists one of {INTERFACES}"
        return found or [Finding(file, 1, f"NiFi lists nothing: {hint}")]
    for other in siblings(file):
        if not (sibling := inspect(other)).listed:
            found += [
                each._replace(message=f"{each.message}. That stops all of its package from loading")
                for each in sibling.findings
                if each.fatal
            ]
        if other.stem in sys.stdlib_module_names:
            message = f"NiFi loads this in place of the standard module {other.stem}; rename it"
            found.append(Finding(other, 1, message, fatal=False))
    return found + list(_import_findings(file, module))


@lru_cache(maxsize=256)
def _inspect(file: Path, source: bytes) -> Module:
    try:
        tree = ast.parse(source.decode())  # as text, so that a byte order mark fails as in NiFi
    except (SyntaxError, ValueError) as error:
        problem = Finding(
            file, getattr(error, "lineno", None) or 1, f"NiFi can't parse this file: {error}"
        )
        return Module((), (problem,))
    by_name = {}  # of a class that is defined twice, the last counts
    found: list[Finding] = []
    try:
        for node in _classes(tree):
            if _is_processor(node):
                by_name[node.name] = _listing(file, node)
                found += _dependency_findings(file, node)
    except _Ignored as ignored:
        problem = Finding(file, ignored.line, f"NiFi ignores this file: {ignored.reason}")
        return Module((), (problem,))
    if len(listed := list(by_name.values())) > 1:
        first = min(each.name for each in listed)
        message = f"NiFi lists each processor here but runs {first} for all; give each a file"
        found.append(Finding(file, listed[1].line, message))
    return Module(tuple(listed), tuple(found), tuple(_imports(tree)))


def _is_processor(node: ast.ClassDef) -> bool:
    if (java := _inner(node, "Java")) is None:
        return False
    if not isinstance(implemented := _assigned(java, "implements"), list | str):
        raise _Ignored(java, "`implements` must be a list of string literals, in square brackets")
    return any(name in INTERFACES for name in implemented)


def _listing(file: Path, node: ast.ClassDef) -> Listing:
    if (details := _inner(node, "ProcessorDetails")) is None:
        return Listing(file, node.lineno, node.name)
    for decorator in node.decorator_list:
        if not (isinstance(decorator, ast.Call) and isinstance(decorator.func, ast.Name)):
            raise _Ignored(decorator, "a class decorator must be a call by bare name, as @name()")
    version = _assigned(details, "version", "Unknown")
    if not isinstance(version, str):
        raise _Ignored(details, "`version` must be a string literal")
    needs = _assigned(details, "dependencies", [])
    if not (isinstance(needs, list) and all(isinstance(each, str) for each in needs)):
        raise _Ignored(details, "`dependencies` must be a list of string literals")
    return Listing(file, node.lineno, node.name, version, tuple(needs))


def _dependency_findings(file: Path, processor: ast.ClassDef) -> Iterator[Finding]:
    """NiFi documents the descriptors that are assigned in the class, and their dependencies."""
    if _inner(processor, "ProcessorDetails") is None:
        return
    known = set()
    assignments = [each for each in ast.walk(processor) if isinstance(each, ast.Assign)]
    for node in sorted(assignments, key=lambda each: each.lineno):
        call, target = node.value, node.targets[0]
        if not (isinstance(call, ast.Call) and ast.unparse(call.func) == "PropertyDescriptor"):
            continue
        if not isinstance(target, ast.Name | ast.Attribute):
            raise _Ignored(node, "a PropertyDescriptor must be assigned to a name or an attribute")
        for keyword in call.keywords:
            for other in _depended_on(keyword.value) if keyword.arg == "dependencies" else ():
                if ast.unparse(other) not in known:
                    message = (
                        f"Older NiFi releases, 2.3 among them, ignore this file: "
                        f"{ast.unparse(other)} is not the bare name of a descriptor that the "
                        "class defines earlier, with keyword arguments"
                    )
                    yield Finding(file, other.lineno, message, fatal=False)
        if call.keywords:
            known.add(target.id if isinstance(target, ast.Name) else target.attr)


def _depended_on(dependencies: ast.expr) -> Iterator[ast.expr]:
    for each in getattr(dependencies, "elts", [None]):
        if not (isinstance(each, ast.Call) and each.args):
            raise _Ignored(
                dependencies, "write `dependencies` in place, as [PropertyDependency(NAME, ...)]"
            )
        yield each.args[0]


def _import_findings(file: Path, module: Module) -> Iterator[Finding]:
    """A test may find modules that NiFi won't: its `sys.path` has neither the folder nor ours."""
    if not module.imports:
        return
    loaded = {each.stem for each in siblings(file) if not inspect(each).listed}
    installs = module.listed[0].dependencies or file.with_name("requirements.txt").exists()
    for line, name, at_load in module.imports:
        if name in loaded:
            continue
        if not name:
            message = "A relative import fails: NiFi loads top-level modules"
            yield Finding(file, line, message, fatal=at_load)
        elif file.with_name(f"{name}.py").exists() or (file.parent / name / "__init__.py").exists():
            message = (
                f"NiFi won't find {name}: the folder isn't on sys.path. NiFi loads only the plain "
                "modules beside a processor, and only if the folder has an __init__.py"
            )
            yield Finding(file, line, message, fatal=at_load and not installs)
        elif not installs:
            message = f"NiFi won't find {name} unless it is bundled: declare it in `dependencies`"
            yield Finding(file, line, message, fatal=False)


def _imports(tree: ast.Module) -> list[Import]:
    """Unconditional imports of what NiFi doesn't provide, in the module and its functions."""
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    if any(node.attr == "path" and ast.unparse(node) == "sys.path" for node in attributes):
        return []  # the file looks after itself
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    found = []
    for node in [*tree.body, *(each for function in functions for each in function.body)]:
        if isinstance(node, ast.Import):
            names = [each.name for each in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = ["" if node.level else node.module or ""]
        else:
            continue
        found += [Import(node.lineno, name.partition(".")[0], node in tree.body) for name in names]
    return [each for each in found if each.name not in PROVIDED]


def _classes(node: ast.Module | ast.ClassDef) -> list[ast.ClassDef]:
    return [each for each in node.body if isinstance(each, ast.ClassDef)]


def _inner(node: ast.ClassDef, name: str) -> ast.ClassDef | None:
    return next((each for each in _classes(node) if each.name == name), None)


def _assigned(node: ast.ClassDef, name: str, default: object = None) -> Any:
    for each in node.body:
        if isinstance(each, ast.Assign) and list(map(ast.unparse, each.targets)) == [name]:
            return _literal(each.value)
    return default


def _literal(node: ast.expr) -> Any:
    """What NiFi makes of an expression. A tuple, a name and a call are None to it."""
    match node:
        case ast.Constant(value):
            return value
        case ast.List(elements):
            return [_literal(each) for each in elements]
        case ast.Attribute(attr=name):
            return name
        case ast.BinOp(left, ast.Add(), right):
            first, second = _literal(left), _literal(right)
            return first + second if first and second else first or second or None
    return None
