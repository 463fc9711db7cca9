"""Files by path or URL. A file appears whole or not at all."""

import contextlib
import io
import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from nifi_udf.core.members import is_clutter

_URL = re.compile(r"/?(([a-z][a-z0-9+]*)://.*)", re.DOTALL)


def absolute(folder: str) -> str:
    return folder if not folder or _URL.match(folder) else str(Path(folder).expanduser().absolute())


class Location:
    """A URL, or a local path from the root, whose leading slash Instabase's scripts may strip."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        import fsspec  # slow to import

        if not (path := os.fspath(path)):
            raise ValueError("The path is empty")
        # Not url_to_fs, which would read a "::" in a file's name as a chain of file systems.
        url = _URL.match(path)
        self.name = url[1] if url else "/" + path.lstrip("/")
        self.fs: Any = fsspec.filesystem(url[2] if url else "file", use_listings_cache=False)
        self.path: str = self.fs._strip_protocol(self.name)
        self.is_local = "file" in self.fs.protocol

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.name.rstrip('/')}/{name}")

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def read(self) -> bytes:
        return bytes(self.fs.cat_file(self.path))

    def open(self) -> IO[bytes]:
        stream: IO[bytes] = self.fs.open(self.path, "rb")
        return stream

    def write(self, content: bytes | IO[bytes]) -> None:
        source = io.BytesIO(content) if isinstance(content, bytes) else content
        with source, Draft(self) as draft:
            shutil.copyfileobj(source, draft)

    def children(self) -> list[tuple[str, bool]]:
        """Each name in a folder, in order, and whether it is a folder too."""
        if not self.fs.isdir(self.path):
            raise FileNotFoundError(f"{self.name} is not a folder")
        return sorted(
            (each["name"].rstrip("/").rpartition("/")[2], each["type"] == "directory")
            for each in self.fs.ls(self.path, detail=True)
            if each["name"].rstrip("/") != self.path  # an object store's folder marker
        )

    def remove(self) -> None:
        """Not by `fs.rm`, which takes a name such as `scan[1].pdf` for a pattern."""
        if not self.fs.isdir(self.path) or (self.is_local and Path(self.path).is_symlink()):
            self.fs.info(self.path)  # an object store wouldn't say that it is missing
            self.fs.rm_file(self.path)
        elif self.is_local:
            # An empty variable before a slash, or a name meant as relative, would lead here.
            if len(Path(os.path.normpath(self.path)).parts) <= 2:
                raise PermissionError(f"{self.name} is a top-level folder; give a full path")
            shutil.rmtree(self.path)
        else:
            for file in self.fs.find(self.path):
                self.fs.rm_file(file)

    def walk(self) -> Iterator[str]:
        """The relative paths of the files below, less the hidden ones and a desktop's own."""
        for name, is_folder in self.children():
            if name.startswith(".") or is_clutter(name):
                continue
            yield from (f"{name}/{each}" for each in (self / name).walk()) if is_folder else [name]


class Draft(io.BufferedWriter):
    """Takes its target's place when it is closed, unless its `with` block raised."""

    def __init__(self, target: Location) -> None:
        folder = Path(target.path).parent if target.is_local else Path(tempfile.gettempdir())
        folder.mkdir(parents=True, exist_ok=True)
        self._target = target
        self._file = folder / f".{uuid.uuid4().hex}.part"
        mode = 0o666 if target.is_local else 0o600
        self._file.touch(mode, exist_ok=False)
        super().__init__(io.FileIO(self._file, "w"))

    def discard(self) -> None:
        self._file.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            super().close()

    def close(self) -> None:
        if self.closed:
            return
        try:
            self.flush()
            if self._target.is_local:
                os.fsync(self.fileno())
                self._file.replace(self._target.path)
            else:  # an object store shows an upload only once it is complete
                self._target.fs.put_file(str(self._file), self._target.path)
        finally:
            self.discard()

    def __exit__(self, kind: object, *rest: object) -> None:
        self.discard() if kind else self.close()


class TextDraft(io.TextIOWrapper):
    def __init__(self, draft: Draft) -> None:
        super().__init__(draft, encoding="utf-8", newline="")
        self._draft = draft

    def __exit__(self, kind: object, *rest: object) -> None:
        self._draft.discard() if kind else self.close()
