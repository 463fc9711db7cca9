"""The input of a function."""

import io
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn

from nifi_udf.core import json
from nifi_udf.core.errors import ContentError
from nifi_udf.core.spool import Deferred, Span, chunks
from nifi_udf.core.text import UTF_8, as_utf_8, decode, decode_chunks, split_lines

_ANNOTATE = "to get its content instead, annotate the parameter as bytes, str, dict or list"


class Attributes(dict[str, str]):
    """A dict that refuses changes, because they would not reach NiFi."""

    __slots__ = ()

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("An input's attributes are read-only; return Output(attributes={...})")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # a copy is the caller's to change


class FlowFile:
    """Content and attributes. Content is read on demand, and only during the function's call.

    >>> FlowFile(b'{"id": 7}', {"filename": "order.json"}).json()
    {'id': 7}
    """

    __slots__ = ("_content", "attributes", "character_set")

    def __init__(
        self,
        content: bytes | str | Span | Deferred = b"",
        attributes: Mapping[str, str] | None = None,
        character_set: str = UTF_8,
    ) -> None:
        self.character_set = character_set
        self._content = content.encode() if isinstance(content, str) else content
        self.attributes: Mapping[str, str] = (
            attributes if type(attributes) is Attributes else Attributes(attributes or ())
        )

    @property
    def content(self) -> bytes:
        """All of the content, in memory."""
        if type(self._content) is bytes:
            return self._content
        stored = self.stored
        self._content = content = stored.read() if isinstance(stored, Span) else stored
        return content

    @property
    def text(self) -> str:
        """The content as text: by its byte-order mark, or else by `character_set`."""
        return decode(self.content, self.character_set)

    @property
    def size(self) -> int:
        """The content's length in bytes."""
        content = self._content
        return content.size if isinstance(content, (Span, Deferred)) else len(content)

    @property
    def filename(self) -> str:
        return self.attributes.get("filename", "")

    @property
    def stored(self) -> bytes | Span:
        """The content as it is kept, for handing on without reading it."""
        if isinstance(self._content, Deferred):
            self._content = self._content.fetch()
        return self._content

    def json(self) -> Any:
        """The content, parsed as one JSON document."""
        data = as_utf_8(self.content, self.character_set)
        try:
            return json.loads(data)
        except ValueError as error:
            raise self.not_json(str(error)) from None

    def not_json(self, reason: str) -> ContentError:
        """The error for content that didn't parse."""
        if not self.text.strip():
            return ContentError("The content is empty, but should be JSON")
        if self.text.lstrip().startswith(("```", "//", "/*", "#")):
            reason = "it starts with a comment or a code fence; take it as str, and remove that"
        hint = "; for JSON Lines, take a FlowFile and parse its lines(), or a Raw payload"
        return ContentError(
            f"The content is not JSON: {reason}{hint if 'trailing char' in reason else ''}"
        )

    def lines(self) -> Iterator[str]:
        """Stream the text's lines, without their endings."""
        return split_lines(decode_chunks(chunks(self.open()), self.character_set))

    def open(self) -> BinaryIO:
        """A new seekable, read-only stream of the content."""
        stored = self.stored
        return stored.open() if isinstance(stored, Span) else io.BufferedReader(io.BytesIO(stored))

    # NiFi's InputFlowFile, for code that comes from a hand-written processor.

    def getContentsAsBytes(self) -> bytes:
        return self.content

    def getContentsAsReader(self) -> "LineReader":
        return LineReader(io.BytesIO(self.text.encode()), encoding="utf-8")

    def getSize(self) -> int:
        return self.size

    def getAttribute(self, name: str) -> str | None:
        return self.attributes.get(name)

    def getAttributes(self) -> Mapping[str, str]:
        return self.attributes

    if not TYPE_CHECKING:  # for a type checker, these must stay mistakes

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"A FlowFile has no attribute {name!r}; {_ANNOTATE}")

        def __getitem__(self, key: object) -> NoReturn:
            raise TypeError(f"A FlowFile can't be indexed or iterated; {_ANNOTATE}")

    def __repr__(self) -> str:
        return f"FlowFile(filename={self.filename!r}, size={self.size})"


class LineReader(io.TextIOWrapper):
    """A text stream with the line methods of Java's BufferedReader."""

    def readLine(self) -> str | None:
        line = self.readline()
        return line.removesuffix("\n") if line else None

    def lines(self) -> Iterator[str]:
        return iter(self.readLine, None)

    def ready(self) -> bool:
        position = self.tell()
        more = bool(self.read(1))
        self.seek(position)
        return more
