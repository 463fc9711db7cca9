"""Files in, and files out."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from nifiapi_shim.results import FlowFile

MAX_NAME_BYTES = 240  # file systems allow 255, and a number may be added


def input_files(given: Iterable[Path], out: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """Each file with the attributes that GetFile would give it. Hidden files are passed over."""
    for path in map(Path.absolute, given):
        if not path.is_dir():
            yield path, _attributes(path, path.parent)
            continue
        earlier_results = (
            out.resolve() if not path.resolve().is_relative_to(out.resolve()) else None
        )
        for file in sorted(path.rglob("*")):
            hidden = any(part.startswith(".") for part in file.relative_to(path).parts)
            if file.is_file() and not hidden and earlier_results not in file.resolve().parents:
                yield file, _attributes(file, path)


def _attributes(file: Path, root: Path) -> dict[str, str]:
    paths = {
        "filename": file.name,
        "path": f"{file.parent.relative_to(root).as_posix()}/",
        "absolute.path": f"{file.parent}/",
    }
    return {name: os.fsencode(text).decode(errors="replace") for name, text in paths.items()}


class OutputFolder:
    """Writes `<relationship>/<filename>`, never outside, over an input, or twice to one name."""

    def __init__(self, root: Path, inputs: Iterable[Path]) -> None:
        self._root = root.resolve()
        self._taken = {str(file.resolve()).casefold() for file in inputs}
        self._numbers: dict[Path, int] = {}

    def write(self, relationship: str, flowfile: FlowFile) -> Path:
        """Gives the file's path inside the folder."""
        folder = self._root / _safe(relationship)
        folder.mkdir(parents=True, exist_ok=True)
        target = self._unused(folder / _safe(flowfile.attributes["filename"]))
        target.unlink(missing_ok=True)  # an earlier run's, or a link that would lead elsewhere
        with flowfile.open() as source, target.open("xb") as file:
            shutil.copyfileobj(source, file)
        return target.relative_to(self._root)

    def _unused(self, wanted: Path) -> Path:
        target = wanted
        while str(target).casefold() in self._taken:
            number = self._numbers[wanted] = self._numbers.get(wanted, 1) + 1
            target = wanted.with_name(f"{wanted.stem}-{number}{wanted.suffix}")
        self._taken.add(str(target).casefold())
        return target


def _safe(name: str) -> str:
    flat = re.sub(r"[/\\\x00-\x1f\x7f]|^\.+|^$", "_", name)
    return flat.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
