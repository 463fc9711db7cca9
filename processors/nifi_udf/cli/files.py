"""Finds the input files of a run, and writes its results."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from nifi_udf.core.udf import FAILURE, ORIGINAL, SUCCESS
from nifiapi_shim import FlowFile, Result

MAX_NAME_BYTES = 240  # file systems allow 255, and a number may be added

Written = dict[str, list[tuple[Path, FlowFile]]]  # by relationship


def input_files(given: Iterable[Path], out: Path) -> Iterator[tuple[Path, dict[str, str]]]:
    """Each file with the attributes that GetFile would give it. Hidden files are passed over."""
    for path in map(Path.absolute, given):
        if not path.is_dir():
            yield path, _attributes(path, path.parent)
            continue
        earlier_results = None if path.resolve().is_relative_to(out.resolve()) else out.resolve()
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


def write_results(result: Result, out: Path, inputs: Iterable[Path]) -> Written:
    """Writes `<relationship>/<filename>`, never outside, over an input, or twice to one name."""
    root, written = out.resolve(), Written()
    taken = {str(file.resolve()).casefold() for file in inputs}
    numbers: dict[Path, int] = {}
    for name in [SUCCESS, *sorted(set(result.counts) - {SUCCESS, ORIGINAL, FAILURE}), FAILURE]:
        written[name] = []
        for flowfile in result[name]:
            target = wanted = root / _safe(name) / _safe(flowfile.attributes["filename"])
            while str(target).casefold() in taken:
                number = numbers[wanted] = numbers.get(wanted, 1) + 1
                target = wanted.with_name(f"{wanted.stem}-{number}{wanted.suffix}")
            taken.add(str(target).casefold())
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # an earlier run's, or a link that would lead elsewhere
            with flowfile.open() as source, target.open("xb") as file:
                shutil.copyfileobj(source, file)
            written[name].append((target.relative_to(root), flowfile))
    return written


def _safe(name: str) -> str:
    flat = re.sub(r"[/\\\x00-\x1f\x7f]|^\.+|^$", "_", name)
    return flat.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
