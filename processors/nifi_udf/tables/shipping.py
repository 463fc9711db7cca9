"""A script's code, in a form that another process or machine can load."""

import ast
import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nifi_udf.core.udf import Sources
from nifi_udf.scripts.loading import Script


class Code(NamedTuple):
    source: str | Path
    files: Sources

    @classmethod
    def of(cls, script: Script) -> "Code":
        """As it was loaded, and with its own modules that it imports only when it is called."""
        files = dict(script.sources)
        if isinstance(script.source, Path):
            root = script.source if script.source.is_dir() else script.source.parent
            unread = list(files)
            for name in unread:
                for module in _imported(files[name], {root, Path(name).parent}):
                    if str(module) not in files:
                        files[str(module)] = module.read_bytes()
                        unread.append(str(module))
        return cls(script.source, files)

    def written_to(self, folder: Path) -> "Code":
        """For a machine that doesn't have the files."""
        if isinstance(self.source, str):
            return self
        for name, content in self.files.items():
            file = folder / name.lstrip("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return Code(folder / str(self.source).lstrip("/"), {})


def _imported(code: bytes, folders: set[Path]) -> Iterator[Path]:
    names: set[str] = set()
    with contextlib.suppress(SyntaxError, ValueError):  # its import will say so
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                dotted = [getattr(node, "module", None) or "", *(each.name for each in node.names)]
                names.update(part for each in dotted for part in each.split(".") if part)
    for path in (folder / name for folder in folders for name in names):
        if (path / "__init__.py").is_file():
            yield from path.rglob("*.py")
        elif path.with_suffix(".py").is_file():
            yield path.with_suffix(".py")
