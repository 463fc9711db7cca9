"""What a udtf returns or yields, sorted into its outputs."""

import functools
import io
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import types

from nifi_udf.calling.results import Results
from nifi_udf.core.errors import ResultError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.output import Output, unless_failure
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import SUCCESS, Udf
from nifi_udf.formats import frames
from nifi_udf.formats.arrays.casting import cast, conform, is_text, plain_type
from nifi_udf.formats.arrays.columns import check_shape
from nifi_udf.formats.arrays.unsettled import TEXT, Unsettled, texts_of
from nifi_udf.formats.frames.doubts import Doubts
from nifi_udf.formats.overflow import Kept, Overflow, packed, restored


class Destination(NamedTuple):
    """Tables with the same destination join in one output."""

    relationship: str = SUCCESS
    attributes: tuple[tuple[str, str | None], ...] = ()  # with the filename
    is_table: bool = True  # if not, its batch has one cell, for the content


class Joined(NamedTuple):
    """One output. Its batches must be read before the next output is asked for."""

    destination: Destination
    schema: pa.Schema
    batches: Iterator[pa.RecordBatch]

    def output(self, content: Any = None) -> Output:
        """With `content` for a table, or else with the bytes that the function gave."""
        relationship, pairs, is_table = self.destination
        attributes = dict(pairs)
        filename = attributes.pop("filename", None)
        content = content if is_table else next(self.batches)[0][0].as_py()
        return Output(content, attributes, filename=filename, relationship=relationship)


Result = tuple[Destination, pa.RecordBatch]

SKIPPED = "skipped"
MAIN = Destination()
_DESTINATION = b"nifi_udf.destination"


def results_of(
    returned: Any, declared: pa.Schema | None, relationships: Sequence[str], doubts: Doubts
) -> Iterator[Result]:
    """`declared` is the schema of the tables for `success`."""
    for piece in frames.each_of(returned):
        destination = MAIN
        if isinstance(piece, Output):
            destination, piece = _addressed(piece, relationships)
        elif piece is None:
            continue
        schema = declared if destination.relationship == SUCCESS else None
        piece = piece if schema else frames.labelled(piece)
        for batch in frames.batches_of(piece, doubts):
            if not (batch.num_columns or batch.num_rows):  # as `pd.DataFrame()`, for nothing
                continue
            if doubts.reasons:
                _refuse_remains(batch := doubts.restored(batch), doubts)
            if not destination.is_table:
                yield destination, batch
            elif schema is None:
                yield destination, _plain(batch)
            else:
                yield destination, conform(batch, schema) if batch.num_rows else _empty(schema)


def held(results: Iterable[Result]) -> Iterator[Result]:
    """Takes all of them now, so that none leaves if the function fails later."""
    overflow = Overflow()
    kept = [(destination, overflow.keep(batch)) for destination, batch in results]
    return ((destination, batch) for destination, each in kept for batch in restored([each]))


def joined(results: Iterable[Result]) -> Iterator[Joined]:
    """The first output is written while the function runs, and the others wait for its end."""
    results, overflow = iter(results), Overflow()
    waiting: dict[object, _Waiting] = {}

    def hold(destination: Destination, batch: pa.RecordBatch) -> None:
        is_later = bool(waiting)  # to measure a batch takes time, and the first is in memory anyway
        key = destination if destination.is_table else object()
        if key not in waiting:
            waiting[key] = _Waiting(destination, batch.schema)
        waiting[key].add(batch, overflow.keep(batch) if is_later else batch)

    def later(own: Destination) -> Iterator[pa.RecordBatch]:
        for destination, batch in results:
            if destination == own:
                yield batch
            else:
                hold(destination, batch)

    for result in results:
        hold(*result)
        if (first := next(iter(waiting.values()))).has_schema:
            yield waiting.pop(first.destination).joined(later(first.destination))
            break
    for each in waiting.values():
        yield each.joined(())


def or_empty(outputs: Iterable[Joined], declared: pa.Schema | None) -> Iterator[Joined]:
    """With a declared schema, `success` always gets an output."""
    has_success = False
    for each in outputs:
        has_success |= each.destination.relationship == SUCCESS
        yield each
    if declared and not has_success:
        yield Joined(MAIN, declared, iter(()))


def pack(results: Iterable[Result]) -> bytes:
    """Arrow streams end to end. One with no destination in its metadata is the main output's."""
    streams = []
    for (destination, schema), run in itertools.groupby(results, lambda r: (r[0], r[1].schema)):
        if destination != MAIN:
            schema = schema.with_metadata({_DESTINATION: json.dumps(destination)})
        streams.append(packed(schema, (batch for _, batch in run)))
    return b"".join(streams)


def unpack(data: bytes) -> list[Result]:
    results, streams = [], pa.BufferReader(data)
    while streams.tell() < len(data):
        reader, destination = pa.ipc.open_stream(streams), MAIN
        batches = list(reader)
        if given := (reader.schema.metadata or {}).get(_DESTINATION):
            relationship, attributes, is_table = json.loads(given)
            destination = Destination(relationship, tuple(map(tuple, attributes)), is_table)
            batches = [each.replace_schema_metadata() for each in batches]
        results += [(destination, each) for each in batches]
    return results


class _Waiting:
    """An output's batches. The first with rows gives the schema, but for its all-null columns."""

    def __init__(self, destination: Destination, schema: pa.Schema) -> None:
        self.destination, self._schema = destination, schema
        self.has_schema = False
        self._kept: list[Kept] = []

    def add(self, batch: pa.RecordBatch, kept: Kept) -> None:
        if not batch.num_rows:
            return
        if not self._kept:
            self._schema = batch.schema
        self._kept.append(kept)
        if self.destination.is_table and not self.has_schema:
            for place, field in enumerate(self._schema):
                if _is_untyped(field.type) and field.name in batch.schema.names:
                    self._schema = self._schema.set(place, batch.schema.field(field.name))
            self.has_schema = not any(map(_is_untyped, self._schema.types))

    def joined(self, more: Iterable[pa.RecordBatch]) -> Joined:
        batches = itertools.chain(restored(self._kept), filter(len, more))
        return Joined(self.destination, self._schema, map(self._fitted, batches))

    def _fitted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if batch.schema.equals(self._schema):
            return batch
        try:
            _refuse_spelling(batch.schema, self._schema)
            return conform(batch, self._schema)
        except ResultError as error:
            problems = str(error).partition(": ")[2].replace("not declared", "new")
            raise ResultError(
                f"A result doesn't fit the first one for its output: {problems}. Give all the "
                "same columns and types, or declare output_schema"
            ) from None


def _addressed(output: Output, relationships: Sequence[str]) -> tuple[Destination, Any]:
    """Reads an Output as every kind does. Content that is no table becomes a cell of bytes."""
    is_table = frames.is_table(unless_failure(output).content)
    bare = replace(output, content=None) if is_table else output
    udf = Udf("", "", lambda item: None, "", (), tuple(relationships))
    (emission,) = Results(udf, FlowFile(), Spool(file := io.BytesIO()), 1).read(bare).emissions
    attributes = tuple(sorted(emission.attributes.items()))
    destination = Destination(emission.relationship, attributes, is_table)
    if is_table:
        return destination, output.content
    content = None if emission.offset < 0 else file.getvalue()
    return destination, pa.record_batch({"content": pa.array([content], pa.large_binary())})


def _refuse_remains(batch: pa.RecordBatch, doubts: Doubts) -> None:
    """Refuse what is left of an unsettled column that a library has made something else of."""
    for field in batch.schema:
        is_nested = field.type.num_fields and TEXT in str(field.type)
        # Polars gives its objects to Arrow as their addresses.
        if not isinstance(field.type, Unsettled) and (is_nested or field.type == pa.binary(8)):
            raise doubts.refusal(field.name)


def _refuse_spelling(given: pa.Schema, first: pa.Schema) -> None:
    """Nobody has declared a type here, so 007 mustn't become 7 for following a number."""
    for field in given:
        kind = first.field(field.name).type if field.name in first.names else field.type
        if is_text(field.type) and not is_text(kind):
            raise ResultError(f": {field.name!r} is text, and was {kind}")


def _plain(batch: pa.RecordBatch) -> pa.RecordBatch:
    """In the types that every format and reader knows."""
    schema = _plain_schema(batch.schema)
    if schema.equals(batch.schema):
        return batch.replace_schema_metadata()
    arrays = [
        texts_of(values) if isinstance(values.type, Unsettled) else cast(values, kind)
        for values, kind in zip(batch.columns, schema.types, strict=True)
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _plain_schema(schema: pa.Schema) -> pa.Schema:
    return _plain_fields(tuple(schema.names), tuple(map(_plain_type, schema.types)))


@functools.lru_cache(64)
def _plain_fields(names: tuple[str, ...], kinds: tuple[pa.DataType, ...]) -> pa.Schema:
    check_shape(schema := pa.schema(list(zip(names, kinds, strict=True))))
    return schema


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, Unsettled) or is_text(kind := plain_type(kind)):
        return pa.string()
    if types.is_list(kind) or types.is_large_list(kind):
        return pa.list_(_plain_type(kind.value_type))
    if types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    return pa.binary() if types.is_large_binary(kind) else kind


def _is_untyped(kind: pa.DataType) -> bool:
    inner = (kind.field(place).type for place in range(kind.num_fields))
    return types.is_null(kind) or any(map(_is_untyped, inner))


def _empty(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_pylist([], schema)
