"""An input table, whatever its format: its columns' names and types, and passes over its rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from nifi_udf.core.errors import ContentError
from nifi_udf.formats.arrays.casting import is_text
from nifi_udf.formats.arrays.columns import ORIGINAL, check_shape, find, original_field, resolve
from nifi_udf.formats.arrays.lenient import LenientCast
from nifi_udf.formats.arrays.spellings import Conventions
from nifi_udf.formats.batches import BATCH_ROWS, ahead
from nifi_udf.formats.column_types import ColumnTypes
from nifi_udf.formats.stored import Stored
from nifi_udf.formats.untouched import Untouched


class Table:
    """Its methods take names as the function spells them."""

    def __init__(
        self,
        stored: Stored,
        types: Mapping[str, pa.DataType] | None = None,
        conventions: Conventions = Conventions(),  # noqa: B008
        index_cells: int = 0,
        members: Sequence[tuple[str, Callable[[], Stored]]] = (),  # if several files make it up
    ) -> None:
        check_shape(stored.schema)
        self.stored = stored._replace(members=members) if members else stored
        self.index_cells = index_cells  # of the index to build, where there is none
        # How the output's format takes the columns that are only passed on.
        self.verbatim = False  # as their text
        self.original: pa.DataType | None = None  # as ORIGINAL, which has this type
        self.takes_digits = False  # whether that format also takes a new column of DIGITS
        self.takes_offsets = False  # and of MOMENTS, as it writes such times as text
        self.origins: dict[pa.Schema, Any] = {}  # what writers keep from output to output
        self.taken: Collection[str] | None = None  # the function's columns, if they are known
        self.headed: dict[str, str] = {}  # the columns that leave under another spelling, by that
        self._own = {name: name for name in stored.schema.names}  # the file's spelling of each
        self._types = ColumnTypes(self.stored, conventions)
        if types and self._own:
            self._types.declared |= dict(zip(self._resolve(types), types.values(), strict=True))
        self._untouched = Untouched(self._types)
        self._passed_as_text: set[str] = set()

    @property
    def names(self) -> list[str]:
        return list(self._own)

    def require(self, wanted: Iterable[str]) -> None:
        """Check that the columns exist, and spell them as wanted from now on."""
        unique = dict.fromkeys(wanted)
        if not (lacking := [name for name in unique if name not in self._own]):
            return
        others = [name for name in self.names if name not in unique]
        if not all(find(name, others) for name in lacking):
            self._resolve(lacking)
        spelling = dict(zip(resolve(lacking, others), lacking, strict=True))
        self._own = {spelling.get(name, name): own for name, own in self._own.items()}

    def is_untyped(self, name: str) -> bool:
        return self._types.is_untyped(self._own[name])

    def was_read(self, name: str) -> bool:
        return self._own.get(name) in self._types.found

    def holds_text(self, name: str) -> bool:
        """Whether it is stored as text, and has no other type from the user or the format."""
        own, types = self._own[name], self._types
        return is_text(types.as_stored[own]) and is_text(types.declared.get(own, pa.string()))

    def keep_text(self, name: str, kind: pa.DataType = pa.string()) -> None:  # noqa: B008
        """Leave a column's text as it is, if a result of this type has text there."""
        if not (is_text(kind) or self.stored.numbers) or not (found := find(name, self.names)):
            return
        own, types = self._own[found], self._types
        is_nested_alike = pa.types.is_nested(kind) and types.as_stored[own] == kind
        if is_nested_alike or (is_text(kind) and types.is_untyped(own)):
            types.declared.setdefault(own, types.as_stored[own])

    def leave_to(self, casts: Sequence[LenientCast], names: Sequence[str]) -> None:
        """Leave the text of any of these columns to the function's own casts of it."""
        for name in names if casts else ():
            own = [each for each in casts if find(each.column, names) == name]
            if own and self.is_untyped(name):
                self._types.leave_to(self._own[name], own)

    def suggest_zone(self, name: str, kind: pa.DataType) -> None:
        """Read a column whose times are of several zones in that of a result, if it has one."""
        if getattr(kind, "tz", None) and (found := find(name, self.names)):
            self._types.zones[self._own[found]] = kind.tz

    def want_digits(self, name: str) -> None:
        """Have a column of numbers read as they are spelled, if the format has spellings."""
        if (own := self._own[name]) not in self._types.declared and self.stored.as_text(own):
            self._types.as_stored[own] = pa.string()

    def is_empty(self) -> bool:
        return not self._own or not any(self.stored.read([next(iter(self._own.values()))]))

    def raw(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The columns as they are stored."""
        own = [name if name == ORIGINAL else self._own[name] for name in names]
        for batch in filter(len, self.stored.read(own)):
            yield batch if own == names else batch.rename_columns(list(names))

    def schema(self, names: Sequence[str]) -> pa.Schema:
        """The first time, this costs text a pass. A column that is in doubt is `Unsettled`."""
        return self._schema(names, self.stored.read)

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        schema = self.schema(names)
        batches = (self._handed(batch, schema) for batch in self.raw(names))
        return batches if self.stored.untyped else ahead(batches)  # CSV has threads of its own

    def load(self, names: Sequence[str], raw: Iterable[pa.RecordBatch] | None = None) -> pa.Table:
        """The columns in memory, in one pass, unless the caller has made it and gives `raw`."""
        own = [self._own[name] for name in names]
        read = self.stored.read(own) if raw is None else (b.rename_columns(own) for b in raw)
        batches = list(filter(len, read))
        schema = self._schema(names, lambda _: batches)
        return pa.Table.from_batches([self._handed(b, schema, whole=True) for b in batches], schema)

    def typed(self, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        """The columns of a raw batch that `schema` names, with its types."""
        arrays = [
            self._types.convert(self._own.get(name, name), batch[name], kind)
            for name, kind in zip(schema.names, schema.types, strict=True)
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema) if arrays else batch.select([])

    def plain_spellers(
        self, wanted: Sequence[tuple[str, pa.DataType | None]]
    ) -> list[Callable[[pa.Array], pa.Array]]:
        """For each column of text and a type, what gives its values their plain spelling."""
        return self._types.plain_spellers([(self._own[name], kind) for name, kind in wanted])

    def passed_on(self, dropped: Collection[str]) -> pa.Schema:
        """All other columns, as they go to the writer with no function between."""
        kept = {n: own for n, own in self._own.items() if n not in dropped and own not in dropped}
        original = []
        if self.original is not None and self._own:
            original = [original_field(self.original, {self._own.get(n, n) for n in dropped})]
            kept = {name: own for name, own in kept.items() if own in self.stored.beside_original}
        typed = [own for own in kept.values() if not self._stays_text(own)]
        kinds = dict(zip(typed, self._types.lossless(typed), strict=True))
        self._passed_as_text = {name for name, own in kept.items() if own not in kinds}
        return pa.schema(
            [*original, *((n, kinds.get(own, pa.string())) for n, own in kept.items())]
        )

    def as_headed(self, passed_on: pa.Schema) -> Iterator[pa.Field]:
        """Those columns under the input's names, however the function spells them."""
        padded = (self.verbatim and self.stored.headings) or {}
        for field in passed_on:
            own = self._own.get(field.name, field.name)
            if (heading := padded.get(own, own)) == field.name:
                yield field
            else:
                self.headed[heading] = field.name
                yield field.with_name(heading)

    def untouched(self, result: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """The columns that are only passed on, or that a udtf passed through, as stored."""
        own = {self._own[name]: values for name, values in result.items() if name in self._own}
        found = {
            name: values
            if name in self._passed_as_text
            else self._untouched.find(self._own[name], own)
            for name, values in result.items()
            if name in self._own
        }
        return {name: texts for name, texts in found.items() if texts is not None}

    def has_decimal_comma(self, names: Iterable[str]) -> bool:
        return self._types.has_decimal_comma([self._own[name] for name in names])

    def decimal_separator(self, name: str) -> str | None:
        return self._types.decimal_separator(self._own[name])

    def passes_as_text(self, name: str) -> bool:
        return name in self._passed_as_text

    def json_of(self, raw: pa.RecordBatch, name: str) -> pa.Array:
        """A column's values as the JSON has them. The batch must have ORIGINAL."""
        assert self.stored.json_of
        return self.stored.json_of(raw[ORIGINAL], self._own[name])

    def unfit_rows(self) -> dict[int, ContentError]:
        """The rows with text that isn't of its column's declared type. It costs two passes."""
        return self._types.unfit_rows() if self._own else {}

    def place(self, row: int) -> str:
        return self.stored.place(row)

    def cells(self, name: str) -> pa.Array | None:
        return self.stored.cells(self._own[name]) if self.stored.cells else None

    def notes(self) -> list[str]:
        """Why columns that look like numbers or dates aren't."""
        taken = self._own if self.taken is None else self.taken
        return self._types.notes({self._own[name] for name in taken})

    def blank(self) -> list[str]:
        """The columns that were read and have no value, and so no type."""
        return self._types.blank(self._own.values())

    def _resolve(self, wanted: Iterable[str]) -> list[str]:
        try:
            return resolve(wanted, self.names)
        except ContentError as error:
            if self.stored.advice:
                raise ContentError(f"{error}. {self.stored.advice}") from None
            if self.stored.headings is None:
                raise
            raise ContentError(f"{error}. If those are a title, set Header Line") from None

    def _schema(
        self, names: Sequence[str], read: Callable[[list[str]], Iterable[pa.RecordBatch]]
    ) -> pa.Schema:
        kinds = self._types.of([self._own[name] for name in names], read)
        return pa.schema(list(map(pa.field, names, kinds)))

    def _stays_text(self, own: str) -> bool:
        """Text that is passed on stays so if the output has no types, or if the input has them."""
        if not self._types.is_untyped(own):
            return False
        if self.original is None and self.verbatim:
            return True
        is_quoted = own not in self.stored.fractions and own not in self.stored.beside_original
        return self.stored.original is not None and is_quoted

    def _handed(
        self, raw: pa.RecordBatch, schema: pa.Schema, whole: bool = False
    ) -> pa.RecordBatch:
        """A batch for a udtf, whose columns the writer may meet again."""
        arrays = []
        for name, stored in zip(schema.names, raw.columns, strict=True):
            own = self._own[name]
            arrays.append(values := self._types.convert(own, stored, self._types.found[own]))
            # A type from Input Schema is also how to write the column.
            if self.verbatim and (values is stored or self._types.is_untyped(own)):
                self._untouched.remember(own, values, stored, for_good=whole)
        return pa.RecordBatch.from_arrays(arrays, schema=schema)


class Partition(NamedTuple):
    """Rows in memory and their numbers in the input: all that one call needs."""

    rows: pa.Table
    row_ids: pa.Array

    def schema(self, names: Sequence[str]) -> pa.Schema:
        return self.load(names).schema

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        yield from self.load(names).to_batches(BATCH_ROWS)

    def load(self, names: Sequence[str]) -> pa.Table:
        return self.rows.select(names)
