"""Instabase's file client, over local paths and fsspec's URLs."""

import io
import posixpath
import shutil
from dataclasses import dataclass
from typing import IO, Any

from nifi_udf.compat.instabase.pairs import as_pair
from nifi_udf.core.files import Draft, Location, TextDraft


@dataclass(frozen=True)
class Node:
    name: str
    full_path: str
    type: str

    def is_dir(self) -> bool:
        return self.type == "folder"

    def as_dict(self) -> dict[str, str]:
        return dict(vars(self))


@dataclass(frozen=True)
class Listing:
    """Always the whole folder."""

    nodes: list[Node]
    has_more: bool = False
    next_page_token: str = ""


class IBFile:
    @as_pair
    def read_file(self, path: str) -> bytes:
        return Location(path).read()

    @as_pair
    def write_file(self, path: str, content: str | bytes) -> bool:
        data = content.encode() if isinstance(content, str) else content
        Location(path).write(io.BytesIO(memoryview(data)))
        return True

    def open(self, path: str, mode: str = "rb") -> IO[Any]:
        """Text is UTF-8. What is written appears when the file is closed."""
        location, action = Location(path), mode.strip("bt")
        if action == "r":
            stream = location.open()
            return stream if "b" in mode else io.TextIOWrapper(stream, encoding="utf-8-sig")
        if action not in ("w", "a"):
            raise ValueError(f"The mode must be r, w or a, with b for bytes, not {mode!r}")
        draft = Draft(location)
        try:
            if action == "a" and location.exists():
                with location.open() as earlier:
                    shutil.copyfileobj(earlier, draft)
        except BaseException:
            draft.discard()
            raise
        return draft if "b" in mode else TextDraft(draft)

    def exists(self, path: str) -> bool:
        return Location(path).exists()

    def is_file(self, path: str) -> bool:
        location = Location(path)
        return bool(location.fs.isfile(location.path))

    def is_dir(self, path: str) -> bool:
        location = Location(path)
        return bool(location.fs.isdir(location.path))

    @as_pair
    def list_dir(self, path: str, start_page_token: object = None) -> Listing:
        folder = Location(path)
        return Listing(
            [
                Node(name, (folder / name).name, "folder" if is_folder else "file")
                for name, is_folder in folder.children()
            ]
        )

    @as_pair
    def mkdir(self, path: str) -> bool:
        location = Location(path)
        location.fs.makedirs(location.path, exist_ok=True)
        return True

    @as_pair
    def copy(self, src: str, dst: str) -> bool:
        source, target = Location(src), Location(dst)
        if not self.is_dir(src):
            if target.name.endswith("/") or self.is_dir(dst):
                target /= posixpath.basename(source.path)
            target.write(source.open())
            return True
        for file in source.fs.find(source.path):
            name = file.removeprefix(source.path).lstrip("/")
            (target / name).write((source / name).open())
        return True

    @as_pair
    def rm(self, path: str) -> bool:
        Location(path).remove()
        return True
