"""Finds the input files of a run, and writes its results."""

import functools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from nifi_udf.core.errors import ScriptError, UdfError
from nifi_udf.core.flowfile import FlowFile as Merged
from nifi_udf.core.flowfile_stream import MAGIC
from nifi_udf.core.members import members
from nifi_udf.core.spool import CHUNK, Span
from nifi_udf.core.udf import FAILURE, ORIGINAL, SUCCESS
from nifiapi_shim import FlowFile, Result
from nifiapi_shim.java.content import store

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


def unpacked(flowfile: FlowFile) -> Iterator[FlowFile]:
    """The FlowFiles in a FlowFile Stream v3, with their own attributes. Any other is itself."""
    if isinstance(flowfile.data, Path) and not flowfile.data.is_file():  # a pipe is read only once
        yield flowfile
        return
    with flowfile.open() as file:
        if file.read(len(MAGIC)) != MAGIC:
            yield flowfile
            return
        try:
            for member in members(Merged(Span(file, 0, flowfile.size), {})):
                with member.open() as stream:
                    content = store(iter(functools.partial(stream.read, CHUNK), b""))
                yield FlowFile(content.data, dict(member.attributes), owner=content)
        except UdfError as error:
            raise ScriptError(f"{flowfile.attributes['filename']}: {error}") from None


def write_results(result: Result, out: Path | None, inputs: Iterable[Path]) -> Written:
    """Writes `<relationship>/<filename>`, never outside, over an input, or twice to one name.

    With no `out`, it only gives the names.
    """
    root, written = (out or Path()).resolve(), Written()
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
            if out:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)  # an earlier run's, or a link that leads elsewhere
                with flowfile.open() as source, target.open("xb") as file:
                    shutil.copyfileobj(source, file)
            written[name].append((target.relative_to(root), flowfile))
    return written


def _safe(name: str) -> str:
    flat = re.sub(r"[/\\\x00-\x1f\x7f]|^\.+|^$", "_", name)
    return flat.encode()[-MAX_NAME_BYTES:].decode(errors="ignore")
