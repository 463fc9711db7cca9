"""A script's code, in a form that another process or machine can load."""

import ast
import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nifi_udf.core.udf import CodeByFile
from nifi_udf.scripts.loading import Script

_FOLDER = f"nifi-udf-{uuid.uuid4().hex}"  # this process's


class Code(NamedTuple):
    source: str | Path
    files: CodeByFile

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

    @contextlib.contextmanager
    def placed(self, is_far: bool) -> Iterator["Code"]:
        """On another machine the files last for one task, since Ray ends its workers abruptly."""
        if isinstance(self.source, str) or not is_far:
            yield self
            return
        folder = Path(tempfile.gettempdir(), _FOLDER)
        folder.mkdir(mode=0o700)
        try:
            for name, content in self.files.items():
                file = folder / name.lstrip("/")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            yield Code(folder / str(self.source).lstrip("/"), {})
        finally:
            shutil.rmtree(folder)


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
