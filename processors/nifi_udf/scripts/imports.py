"""Makes `import helpers` mean the script's own `helpers.py`, without touching `sys.path`."""

import ast
import sys
from pathlib import Path
from types import ModuleType

PRIVATE_PREFIX = "nifi_udf_script_"


def redirect_imports(tree: ast.Module, file: Path, source: Path, package: str) -> None:
    """Point the absolute imports of the script's own modules into its private `package`."""
    folder = source if source.is_dir() else source.parent

    def private(name: str) -> str | None:
        top = name.partition(".")[0]
        if top in sys.stdlib_module_names:
            return None
        for sibling in (folder / f"{top}.py", folder / top / "__init__.py"):
            if sibling != file and sibling.is_file():
                return (
                    None
                    if top in sys.modules and already_imported(sibling)
                    else f"{package}.{name}"
                )
        if folder == source and top == folder.name and (folder / "__init__.py").is_file():
            return package + name.removeprefix(top)
        return None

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
