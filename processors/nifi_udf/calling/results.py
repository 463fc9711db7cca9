"""Reads what a function returns or yields, for every kind, and writes it to the spool."""

import collections
import contextlib
import dataclasses
import inspect
import os
import tempfile
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any

from pydantic_core import PydanticSerializationError

from nifi_udf.core import json
from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.errors import LimitError, ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output, unless_failure
from nifi_udf.core.spool import Spool, chunks
from nifi_udf.core.udf import SUCCESS, Emission, Outcome, Udf

_BINARY = (bytes, bytearray, memoryview)
_PLAIN = frozenset({bytes, str, dict, list})  # the usual results, which need no Output


@dataclasses.dataclass
class OutputSet:
    """A kind's outputs for one input, which, unlike a generator's, need not be fragments.

    Args:
        outputs: Each is written before the next is asked for, and its attributes are read after
            its content, so a streamed output can count its records.
        split: Whether those on `success` are fragments. The others never are.
        attributes: For all of them. They are read once the last is written.
    """

    outputs: Iterable[Output]
    split: bool = False
    attributes: dict[str, Any] = dataclasses.field(default_factory=dict)


class Results:
    """The outputs of one call. A call that raises simply drops this, and all it held."""

    __slots__ = ("_emissions", "_flowfile", "_limit", "_spool", "_udf")

    def __init__(self, udf: Udf, flowfile: FlowFile, spool: Spool, limit: int) -> None:
        self._udf = udf
        self._flowfile = flowfile
        self._spool = spool
        self._limit = limit
        self._emissions: list[Emission] = []

    def read(self, result: Any) -> Outcome:
        emissions = self._emissions
        if type(result) in _PLAIN:
            emissions.append(self._written(SUCCESS, result))
        elif type(result) is Output:
            self._emit(result)
        elif type(result) is OutputSet:
            for output in result.outputs:
                self._emit(output)
            shared = as_attributes(result.attributes)
            for emission in emissions:
                emission.attributes |= shared
            if result.split:
                self._number([each for each in emissions if each.relationship == SUCCESS])
            return Outcome(emissions, result.split or len(emissions) > 1)
        elif is_many(result):
            with contextlib.closing(each_result(result)) as results:
                for each in results:
                    if type(each) in _PLAIN and len(emissions) < self._limit:
                        emissions.append(self._written(SUCCESS, each))
                    else:
                        self._emit(as_output(each, self._flowfile))
            self._number(emissions)
            return Outcome(emissions, many=True)
        elif result is not None:
            self._emit(as_output(result, self._flowfile))
        return Outcome(emissions)

    def _number(self, fragments: list[Emission]) -> None:
        shared: dict[str, str | None] = {
            "fragment.identifier": str(uuid.uuid4()),
            "fragment.count": str(len(fragments)),
            "segment.original.filename": self._flowfile.filename,
        }
        for index, emission in enumerate(fragments):
            emission.attributes |= shared
            emission.attributes["fragment.index"] = str(index)

    def _emit(self, output: Output) -> None:
        if output.relationship != SUCCESS:
            self._check_relationship(unless_failure(output).relationship)
        if len(self._emissions) >= self._limit:
            raise LimitError.of_outputs(self._limit)
        if output.content is None or output.content is self._flowfile:
            emission = Emission(output.relationship, {})
        else:
            emission = self._written(output.relationship, output.content)
        if output.attributes is not None:
            emission.attributes |= as_attributes(output.attributes)
        if output.filename is not None:
            emission.attributes |= as_attributes({"filename": output.filename})
        self._emissions.append(emission)

    def _written(self, relationship: str, content: Any) -> Emission:
        spool, stale = self._spool, self._udf.stale
        offset, attributes = spool.size, dict.fromkeys(stale) if stale else {}
        if isinstance(content, _BINARY):
            spool.write(content)
        elif isinstance(content, str):
            spool.write(content.encode())
        elif type(content) is dict or _is_json(content):
            spool.write(_json(content))
            attributes["mime.type"] = "application/json"
            attributes["record.count"] = str(len(content)) if isinstance(content, list) else "1"
        else:
            self._stream(_pieces(content))
        return Emission(relationship, attributes, offset, spool.size - offset)

    def _stream(self, pieces: Iterator[Any]) -> None:
        for piece in pieces:
            if not isinstance(piece, (str, *_BINARY)):
                raise ResultError(
                    f"Streamed content must come as bytes or text, not {type(piece).__name__}"
                )
            self._spool.write(piece.encode() if isinstance(piece, str) else piece)

    def _check_relationship(self, name: object) -> None:
        if name not in self._udf.relationships:
            raise ResultError(
                f"The relationship {name!r} is not declared; use one of "
                f"{', '.join((SUCCESS, *self._udf.relationships))}, "
                "or add it to the decorator's relationships=[...]"
            )


def is_many(result: Any) -> bool:
    """Whether it is an iterator of results. A file is an iterator too, but is one content."""
    return hasattr(result, "__next__") and not hasattr(result, "read")


def each_result(result: Any) -> Generator[Any, None, None]:
    """A function's one result or its many, less any None."""
    results = result if is_many(result) else iter([result])
    try:
        while True:
            if (each := next(results)) is not None:
                yield unless_failure(each)
    except StopIteration as end:
        if end.value is not None:
            raise ResultError(
                "A generator can't also return a result; yield it, then return nothing"
            ) from None
    finally:
        if inspect.isgenerator(results):
            results.close()


def converted(
    result: Any, convert: Callable[[Any], Any], finish: Callable[[], None] = lambda: None
) -> Any:
    """The result with `convert` applied to its one value, or to each of its many.

    `finish` runs once the function is done, which for a generator is after its last value.
    """

    def many() -> Iterator[Any]:
        with contextlib.closing(each_result(result)) as results:
            yield from map(convert, results)
        finish()

    if is_many(result):
        return many()
    one = None if result is None else convert(unless_failure(result))
    finish()
    return one


def discard(result: Any) -> None:
    """Ignore a result, but run a generator to its end, or the function would do nothing."""
    if inspect.isgenerator(unless_failure(result)) or isinstance(result, map):
        collections.deque(each_result(result), maxlen=0)


def as_output(result: Any, source: FlowFile) -> Output:
    if isinstance(result, Output):
        return result
    is_another = isinstance(result, FlowFile) and result is not source
    return Output(result, result.attributes if is_another else None)


def _pieces(content: Any) -> Iterator[Any]:
    if isinstance(content, FlowFile):
        return chunks(content.open())
    if hasattr(content, "read"):
        if getattr(content, "closed", False):
            raise ResultError("The result is a closed file; return it open, outside any `with`")
        if hasattr(content, "readable") and not content.readable():
            raise ResultError("The result is a file that can't be read; open it with 'w+b'")
        return chunks(_rewound(content))
    if isinstance(content, Iterator):
        return content
    hint = "await it first" if hasattr(content, "__await__") else None
    raise ResultError(
        f"A result of type {type(content).__name__} can't be a FlowFile's content; "
        f"{hint or 'give bytes, text, a dict, a list, a model, an Output or None'}"
    )


def _rewound(file: Any) -> Any:
    """A file that was just written stands at its end. Any other is read from where it stands."""
    is_spooled = isinstance(file, tempfile.SpooledTemporaryFile)  # no `writable` before 3.11
    if is_spooled or (hasattr(file, "writable") and file.writable() and file.seekable()):
        position = file.tell()
        file.seek(0 if file.seek(0, os.SEEK_END) == position else position)
    return file


def _is_json(content: Any) -> bool:
    return (
        isinstance(content, dict | list)
        or hasattr(type(content), "__pydantic_serializer__")
        or (dataclasses.is_dataclass(content) and not isinstance(content, type | Output))
    )


def _json(content: Any) -> bytes:
    if isinstance(content, list) and any(type(item) is Output for item in content):
        raise ResultError("A list is written as one JSON array; yield each Output instead")
    try:
        return json.dumps(content)
    except (PydanticSerializationError, ValueError) as error:
        raise ResultError(f"The result can't be written as JSON: {error}") from None
