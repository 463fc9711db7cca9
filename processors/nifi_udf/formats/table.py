"""An input table, whatever its format: its columns' names and types, and passes over its rows."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError, add_note
from nifi_udf.formats.arrays.casting import is_text, plain_type
from nifi_udf.formats.arrays.columns import ORIGINAL, check_shape, find, original_field, resolve
from nifi_udf.formats.arrays.decision import Decision, Doubt, family_of
from nifi_udf.formats.arrays.spellings import NUMBER, Conventions
from nifi_udf.formats.arrays.text import parse
from nifi_udf.formats.arrays.unsettled import Unsettled
from nifi_udf.formats.batches import BATCH_ROWS, ahead
from nifi_udf.formats.stored import Stored
from nifi_udf.formats.untouched import ByAddress, ByValue

Wanted = tuple[str, pa.DataType | None]  # a column, and the type that is declared for it, if any


class Table:
    def __init__(
        self,
        stored: Stored,
        types: Mapping[str, pa.DataType] | None = None,
        conventions: Conventions = Conventions(),  # noqa: B008
        index_cells: int = 0,
        members: Sequence[tuple[str, Callable[[], Stored]]] = (),  # if several files make it up
    ) -> None:
        check_shape(stored.schema)
        self.stored = stored
        self.index_cells = index_cells  # of the index to build, where there is none
        # How the output's format takes the columns that are only passed on.
        self.verbatim = False  # as their text
        self.original: pa.DataType | None = None  # as ORIGINAL, which has this type
        self.takes_digits = False  # whether that format also takes a new column of DIGITS
        self._conventions, self._members = conventions, members
        self.origins: dict[pa.Schema, Any] = {}  # what writers keep from output to output
        self._own = {name: name for name in stored.schema.names}  # by the function's spelling
        self._stored_types = dict(zip(self._own, map(plain_type, stored.schema.types), strict=True))
        self._types = dict(stored.types)
        if types and self._own:
            self._types |= dict(zip(self._resolve(types), types.values(), strict=True))
        self._decisions: dict[Wanted, Decision] = {}
        self._doubts: dict[Wanted, str] = {(n, None): why for n, why in stored.doubts.items()}
        self._fields: dict[str, pa.Field] = {}
        self.taken: Collection[str] | None = None  # the function's columns, if they are known
        self.headed: dict[str, str] = {}  # the columns that leave under another spelling, by that
        self._by_address = ByAddress()
        self._by_value: dict[str, ByValue | None] = {}  # has the columns that a udtf was given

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
        return self._own[name] in self.stored.untyped and self._own[name] not in self._types

    def was_read(self, name: str) -> bool:
        return name in self._fields

    def keep_text(self, name: str) -> None:
        if (found := find(name, self.names)) and self.is_untyped(found):
            self._types[self._own[found]] = pa.string()

    def want_digits(self, name: str) -> None:
        """Have a column of numbers read as they are spelled, if the format has spellings."""
        if self._own[name] not in self._types and self.stored.as_text(self._own[name]):
            self._stored_types[self._own[name]] = pa.string()

    def is_empty(self) -> bool:
        return not self._own or not any(self.raw(self.names[:1]))

    def raw(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """The columns as they are stored."""
        own = [name if name == ORIGINAL else self._own[name] for name in names]
        for batch in self.stored.read(own):
            if batch.num_rows:
                yield batch if own == names else batch.rename_columns(list(names))

    def schema(self, names: Sequence[str]) -> pa.Schema:
        """The first time, this costs text a pass. A column that is in doubt is `Unsettled`."""
        return self._schema(names, self.raw)

    def batches(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        schema = self.schema(names)
        batches = (self._handed(batch, schema) for batch in self.raw(names))
        return batches if self.stored.untyped else ahead(batches)  # CSV has threads of its own

    def load(self, names: Sequence[str], raw: Iterable[pa.RecordBatch] | None = None) -> pa.Table:
        """The columns in memory, in one pass, unless the caller has made it and gives `raw`."""
        batches = list(self.raw(names) if raw is None else raw)
        schema = self._schema(names, lambda _: batches)
        return pa.Table.from_batches([self._handed(b, schema, whole=True) for b in batches], schema)

    def typed(self, batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
        """The columns of a raw batch that `schema` names, with its types."""
        arrays = [self._typed(name, batch[name], kind) for name, kind in _pairs(schema)]
        return pa.RecordBatch.from_arrays(arrays, schema=schema) if arrays else batch.select([])

    def passed_on(self, dropped: Collection[str]) -> pa.Schema:
        """All other columns, as they go to the writer with no function between."""
        kinds = {
            name: pa.string()
            for name, own in self._own.items()
            if name not in dropped and own not in dropped
        }
        original = []
        if self.original is not None and self._own:
            original = [original_field(self.original, {self._own.get(n, n) for n in dropped})]
            kinds = {n: k for n, k in kinds.items() if self._own[n] in self.stored.beside_original}
        wanted = [n for n in kinds if not (self.is_untyped(n) and self._stays_text(n))]
        for name, kind in _pairs(self.schema(wanted)):
            decision = self._decisions.get((self._own[name], None))
            if isinstance(kind, Unsettled) and self._own[name] in self.stored.doubts:
                kinds[name] = self._stored_types[self._own[name]]
            elif not (isinstance(kind, Unsettled) or (decision and decision.loses_meaning)):
                kinds[name] = kind
        return pa.schema([*original, *kinds.items()])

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

    def place(self, row: int) -> str:
        """Where a person would look for a row. It costs a pass."""
        for filename, member in self._alone():
            count = sum(map(len, member.raw(member.names[:1]))) if member.names else 0
            if row < count:
                return f"{member.place(row)} of {filename!r}"
            row -= count
        line = self.stored.line_of(row)
        return f"line {line:,}" if line else f"row {row + 1:,}"

    def plain_spellers(self, wanted: Sequence[Wanted]) -> list[Callable[[pa.Array], pa.Array]]:
        """For each text column, what gives its values the plain spelling of its declared type."""
        self._decide(wanted, self.raw)
        keys = [(self._own[name], kind) for name, kind in wanted]
        if doubts := [self._doubts[key] for key in keys if key in self._doubts]:
            raise ContentError(doubts[0])
        return [self._decisions[k].plain if k in self._decisions else lambda v: v for k in keys]

    def holds_text(self, name: str) -> bool:
        """Whether it is stored as text, and has no other type from the user or the format."""
        own = self._own[name]
        return is_text(self._stored_types[own]) and is_text(self._types.get(own, pa.string()))

    def untouched(self, name: str, values: pa.Array) -> pa.Array | None:
        """A udtf's column as it is stored, if the function passed it through."""
        if name not in self._by_value:
            return None
        if (stored := self._by_address.find(values)) is not None:
            return stored
        decision = self._decisions.get((self._own[name], None))
        if not (self.verbatim and decision) or decision.is_plain_integer:
            return None
        if not family_of(values.type) or isinstance(self._fields[name].type, Unsettled):
            return None
        if not (known := self._by_value[name]):
            texts = (batch[0].unique() for batch in self.raw([name]))
            pairs = ((self._typed(name, each, decision.type), each) for each in texts)
            known = self._by_value[name] = ByValue(pairs)
        return known.find(values)

    def cells(self, name: str) -> pa.Array | None:
        return self.stored.cells(self._own[name]) if self.stored.cells else None

    def notes(self) -> list[str]:
        """Why columns that look like numbers or dates aren't."""
        taken = {self._own[name] for name in (self._own if self.taken is None else self.taken)}
        return [doubt for (own, _), doubt in self._doubts.items() if own in taken] + [
            f"The column {own!r} is text, as it has {decision.stray[:40]!r}; see Input Schema"
            for (own, _), decision in self._decisions.items()
            if own in taken and decision.stray and decision.looks_typed and is_text(decision.type)
        ]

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
        if new := {n: self._types.get(self._own[n]) for n in names if n not in self._fields}:
            self._decide(
                [(n, k) for n, k in new.items() if k is not None or self.is_untyped(n)], read
            )
        for name, kind in new.items():
            if (key := (self._own[name], kind)) in self._doubts:
                kind = Unsettled(self._doubts[key])
            elif kind is None:
                kind = self._decisions[key].type if key in self._decisions else None
            self._fields[name] = pa.field(
                name, self._stored_types[key[0]] if kind is None else kind
            )
        return pa.schema([self._fields[name] for name in names])

    def _decide(
        self, wanted: Sequence[Wanted], read: Callable[[list[str]], Iterable[pa.RecordBatch]]
    ) -> None:
        """Find, in one pass, how to read each of these columns that holds text."""
        decisions = {
            (name, kind): Decision(self._conventions_of(name), self.stored.decimal, kind)
            for name, kind in wanted
            if is_text(self._stored_types[self._own[name]])
            and (kind is None or family_of(kind))
            and (self._own[name], kind) not in self._decisions
        }
        names, unsure = list(dict.fromkeys(name for name, _ in decisions)), decisions
        for index, batch in enumerate(read(names) if names else ()):
            for (name, _), decision in unsure.items():
                decision.add(batch[name])
            if not (unsure := {key: each for key, each in unsure.items() if not each.is_text}):
                break
            if index == 0 and len(names) == len(decisions) and self._rest_is_harmless(unsure):
                break
        for (name, kind), decision in decisions.items():
            self._decisions[self._own[name], kind] = decision
            if doubt := self._doubt_of(name, decision):
                value = f"{doubt.value[:60]!r} in {self._place(name, doubt.value)}"
                self._doubts[self._own[name], kind] = (
                    f"The column {name!r} has {value}, {doubt.reason}"
                )
        if self._members:
            self._check_members(decisions)

    def _check_members(self, decisions: Mapping[Wanted, Decision]) -> None:
        """Put a column in doubt if one file's spelling has settled how another's is read."""
        unsure = {
            (self._own[name], kind): decision
            for (name, kind), decision in decisions.items()
            if (self._own[name], kind) not in self._doubts
            and decision.may_mislead(self._conventions, self.stored.decimal)
        }
        for filename, member in self._alone() if unsure else ():
            found = {
                key: (name, group.type)
                for key, group in unsure.items()
                if key not in self._doubts and (name := find(key[0], member.names))
            }
            member._decide(list(found.values()), member.raw)
            for key, (name, kind) in found.items():
                alone = member._decisions.get((name, kind))
                if doubt := alone and alone.doubt_within(unsure[key]):
                    self._doubts[key] = (
                        f"The column {name!r} has {doubt.value[:60]!r} in "
                        f"{member._place(name, doubt.value)} of {filename!r}, {doubt.reason}"
                    )

    def _alone(self) -> Iterator[tuple[str, "Table"]]:
        for filename, read in self._members:
            yield filename, Table(read(), conventions=self._conventions)

    def _rest_is_harmless(self, decisions: Mapping[Wanted, Decision]) -> bool:
        if any(each.harmless is None for each in decisions.values()):
            return False
        patterns = {self._own[name]: each.harmless or "" for (name, _), each in decisions.items()}
        return self.stored.all_match(patterns)

    def _stays_text(self, name: str) -> bool:
        """Text that is passed on stays so if the output has no types, or if the input has them."""
        stored, own = self.stored, self._own[name]
        if self.original is None and self.verbatim:
            return True
        is_quoted = own not in stored.fractions and own not in stored.beside_original
        return stored.original is not None and is_quoted

    def _conventions_of(self, name: str) -> Conventions:
        fractions = self.stored.fractions.get(self._own[name])
        return (
            self._conventions._replace(decimal=fractions.mark) if fractions else self._conventions
        )

    def _doubt_of(self, name: str, decision: Decision) -> Doubt | None:
        fractions = self.stored.fractions.get(self._own[name])
        if fractions and fractions.is_in_doubt and family_of(decision.type) == NUMBER:
            return Doubt(fractions.text, "which is text among numbers; set Decimal Separator")
        return decision.doubt

    def _place(self, name: str, value: str) -> str:
        row = 0
        for batch in self.raw([name]):
            if (index := pc.index(batch[0], value).as_py()) >= 0:
                return self.place(row + index)
            row += batch.num_rows
        raise AssertionError(value)

    def _typed(self, name: str, values: pa.Array, kind: pa.DataType) -> pa.Array:
        if values.type == kind:
            return values
        if isinstance(kind, Unsettled):
            return kind.wrap(values.cast(pa.string()))
        own = self._own[name]
        if decision := self._decisions.get((own, self._types.get(own))):
            if (integers := decision.integers(values)) is not None and integers.type == kind:
                return integers
            return (
                pa.nulls(len(values))
                if pa.types.is_null(kind)
                else self._parsed(name, values, kind, decision)
            )
        return parse(name, values, kind)

    def _parsed(
        self, name: str, texts: pa.Array, kind: pa.DataType, decision: Decision
    ) -> pa.Array:
        try:
            return parse(name, decision.plain(texts), kind)
        except ContentError as error:
            if len(texts) == 1:
                add_note(error, f"in {self._place(name, texts[0].as_py())}")
                raise
        halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]  # to find the value at fault
        return pa.concat_arrays([self._parsed(name, half, kind, decision) for half in halves])

    def _handed(
        self, raw: pa.RecordBatch, schema: pa.Schema, whole: bool = False
    ) -> pa.RecordBatch:
        """A batch for a udtf, whose columns the writer may meet again."""
        arrays = []
        for (name, kind), stored in zip(_pairs(schema), raw.columns, strict=True):
            arrays.append(values := self._typed(name, stored, kind))
            # A type from Input Schema is also how to write the column.
            if self.verbatim and (values is stored or self.is_untyped(name)):
                self._by_value.setdefault(name, None)
                self._by_address.remember(values, stored, for_good=whole)
        return pa.RecordBatch.from_arrays(arrays, schema=schema)


def _pairs(schema: pa.Schema) -> Iterator[tuple[str, pa.DataType]]:
    return zip(schema.names, schema.types, strict=True)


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
