"""The members of a merged FlowFile: a FlowFile Stream v3, a zip or a tar, which may be gzipped."""

import contextlib
import gzip
import io
import lzma
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from nifi_udf.core.errors import ContentError, LimitError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.flowfile_stream import MAGIC, WIDE
from nifi_udf.core.spool import CHUNK, Scratch, Span, chunks
from nifi_udf.core.status import STATUS_ATTRIBUTES
from nifi_udf.core.text import decode

MAX_MEMBERS = 1_000_000
MAX_EXPANDED = 16 << 30

_GZIP = b"\x1f\x8b"
_ZIPPED_DOCUMENTS = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub")
_CLUTTER = {"__MACOSX", ".DS_Store", "Thumbs.db", "desktop.ini", "Icon\r"}
_OF_THE_WHOLE = ("uuid", "mime.type", "record.count", "merge.", "fragment.", "absolute.path")
_DAMAGE = (
    EOFError,
    OSError,
    ValueError,
    lzma.LZMAError,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def is_merged(flowfile: FlowFile) -> bool:
    """Whether the content starts as one of the formats does. An office document doesn't count."""
    return bool(_reader(flowfile)) and not flowfile.filename.lower().endswith(_ZIPPED_DOCUMENTS)


def is_clutter(name: str) -> bool:
    """Whether a file or folder is a desktop's own, or the lock of an open Office document."""
    return name in _CLUTTER or name.startswith(("._", "~$"))


def members(
    flowfile: FlowFile, max_members: int = MAX_MEMBERS, max_expanded: int = MAX_EXPANDED
) -> Iterator[FlowFile]:
    """Read the members one at a time. Each stays readable for as long as `flowfile` does.

    Those of a zip or tar get their own `filename` and `path`, and the archive's attributes but
    for those that describe it alone, such as its errors.
    """
    if not (read := _reader(flowfile)):
        raise ContentError(
            "The content is not a FlowFile Stream v3, a zip or a tar; put MergeContent before this "
            "processor, with the Merge Format 'FlowFile Stream, v3'"
        )
    try:
        with flowfile.open() as stream:
            for member in read(flowfile, stream, _Limits(max_members, max_expanded)):
                member.character_set = flowfile.character_set
                yield member
    except ContentError:
        raise
    except _DAMAGE as error:
        raise ContentError(
            f"The archive is corrupt or cut short ({error}); make or copy it again"
        ) from None


class _Limits:
    """Counts members and their bytes, and raises LimitError at too many."""

    def __init__(self, max_members: int, max_expanded: int) -> None:
        self._max_members, self._max_expanded = max_members, max_expanded
        self._members = self._expanded = 0

    def count(self, size: int, members: int = 1) -> None:
        self._members += members
        self._expanded += size
        if self._members > self._max_members:
            raise LimitError(f"There are more than {self._max_members:,} members; merge fewer")
        if self._expanded > self._max_expanded:
            raise LimitError(
                f"The members expand to more than {self._max_expanded:,} bytes; merge fewer"
            )


_Reader = Callable[[FlowFile, IO[bytes], _Limits], Iterator[FlowFile]]


def _reader(flowfile: FlowFile) -> _Reader | None:
    """The reader for the format that the content starts as."""
    with flowfile.open() as stream:
        head = stream.read(1 << 12)
    if head.startswith(MAGIC):
        return _stream_members
    if head.startswith((b"PK\3\4", b"PK\5\6")):
        return _zip_members
    if head.startswith(_GZIP):
        with contextlib.suppress(zlib.error):
            head = zlib.decompressobj(wbits=31).decompress(head, len(head) + 1024)
    is_empty_tar = len(head) >= 1024 and not any(head)
    return _tar_members if is_empty_tar or head[257:263] in (b"ustar\0", b"ustar ") else None


def _stream_members(merged: FlowFile, stream: IO[bytes], limits: _Limits) -> Iterator[FlowFile]:
    read, end, whole = stream.read, merged.size, merged.stored

    def number() -> int:
        (value,) = struct.unpack(">H", read(2))
        if value == WIDE:
            (value,) = struct.unpack(">I", read(4))
            if value > end:
                raise EOFError("an attribute runs past the end")
        return int(value)

    while magic := read(len(MAGIC)):
        if magic != MAGIC:
            raise EOFError("a member's header is missing")
        attributes = {read(number()).decode(): read(number()).decode() for _ in range(number())}
        (size,) = struct.unpack(">Q", read(8))
        if (start := stream.tell()) + size > end:
            raise EOFError("a member runs past the end")
        limits.count(0)  # nothing expands
        if size > CHUNK and isinstance(whole, Span):
            stream.seek(start + size)
            yield FlowFile(Span(whole.file, whole.offset + start, size), attributes)
        else:
            yield FlowFile(read(size), attributes)


def _zip_members(merged: FlowFile, stream: IO[bytes], limits: _Limits) -> Iterator[FlowFile]:
    extractor = _Extractor(merged)
    try:
        with zipfile.ZipFile(stream) as archive:
            check_zip_directory(archive, stream)
            for entry in archive.infolist():
                limits.count(entry.file_size)
            for entry in archive.infolist():
                if not (parts := _path_parts(_zip_name(entry, merged.character_set))):
                    continue
                if stat.S_ISLNK(entry.external_attr >> 16):
                    raise _not_a_file(parts)
                if entry.flag_bits & 1:
                    raise ContentError("The zip is encrypted; make it without a password")
                yield extractor.member(parts, archive.open(entry))
    except NotImplementedError as error:
        raise ContentError(f"The zip can't be read ({error}); make it with Deflate") from None


def check_zip_directory(archive: zipfile.ZipFile, stream: IO[bytes]) -> None:
    """Raise if entries are lost: zipfile takes the last directory it finds, and doesn't count."""
    if min((entry.header_offset for entry in archive.infolist()), default=archive.start_dir):
        raise zipfile.BadZipFile("it is several zips end to end, or ends at a zip inside it")
    stream.seek(-22 - len(archive.comment), io.SEEK_END)
    signature, count = struct.unpack("<4s6xH", stream.read(12))
    if signature == b"PK\5\6" and count not in (0xFFFF, len(archive.infolist()) & 0xFFFF):
        raise zipfile.BadZipFile("its directory lacks entries")


def _zip_name(entry: zipfile.ZipInfo, character_set: str) -> str:
    """zipfile takes a name that isn't marked as UTF-8 for IBM437, whatever its code page."""
    if entry.flag_bits & 0x800 or entry.filename != entry.orig_filename:
        return entry.filename
    name = entry.filename.encode("cp437")
    with contextlib.suppress(UnicodeError):  # macOS and Info-ZIP write UTF-8 without saying so
        return name.decode()
    try:
        return decode(name, character_set)
    except ContentError:
        raise ContentError(
            f"The zip's name {entry.filename!r} is not in {character_set}; zip it with names in "
            "UTF-8, or set Character Set to its code page, such as IBM850 or IBM866"
        ) from None


class _StrictTarInfo(tarfile.TarInfo):
    """Raises at a damaged or missing header, which tarfile would take for the archive's end."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":
                raise
            raise tarfile.ReadError(error) from None

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses. It would read a long name of any size into memory."""
        if self.size > CHUNK and self.type in b"LKxXg":
            raise tarfile.ReadError("a member's name or header is larger than 1 MiB")
        return super()._proc_member(archive)  # type: ignore[misc]


def _tar_members(merged: FlowFile, stream: Any, limits: _Limits) -> Iterator[FlowFile]:
    extractor = _Extractor(merged)
    gzipped = stream.read(len(_GZIP)) == _GZIP
    stream.seek(0)
    plain: Any = gzip.GzipFile(fileobj=stream) if gzipped else stream
    with tarfile.TarFile(
        fileobj=plain, tarinfo=_StrictTarInfo, encoding="utf-8", errors="backslashreplace"
    ) as archive:
        while entry := archive.next():
            vars(archive)["members"].clear()  # tarfile would keep every header
            limits.count(entry.size)
            if entry.isdir() or not (parts := _path_parts(entry.name)):
                continue
            if not entry.isfile() or not (content := archive.extractfile(entry)):
                raise _not_a_file(parts)
            yield extractor.member(parts, content)
    for padding in chunks(plain):  # to the end, where gzip has its checksum
        limits.count(len(padding), members=0)
        if padding.strip(b"\0"):
            raise EOFError("data follows the tar's end")


def _path_parts(name: str) -> list[str]:
    """A name's parts, less any that lead upwards. Empty for a folder, or a desktop's own file."""
    *folders, filename = name.replace("\\", "/").split("/")
    if filename in ("", ".", "..") or is_clutter(filename) or _CLUTTER & {*folders}:
        return []
    return [*(each for each in folders if each not in ("", ".", "..")), filename]


def _not_a_file(parts: list[str]) -> ContentError:
    return ContentError(
        f"The member {'/'.join(parts)!r} is a link or a device; archive the file itself"
    )


class _Extractor:
    """Makes FlowFiles of an archive's entries."""

    def __init__(self, merged: FlowFile) -> None:
        self._scratch = Scratch()
        self._shared = {
            name: value
            for name, value in merged.attributes.items()
            if not name.startswith(_OF_THE_WHOLE) and name not in STATUS_ATTRIBUTES
        }

    def member(self, parts: list[str], content: IO[bytes]) -> FlowFile:
        *folders, filename = parts
        attributes = self._shared | {"filename": filename, "path": "/".join(folders or ".") + "/"}
        return FlowFile(self._scratch.keep(chunks(content)), attributes)
