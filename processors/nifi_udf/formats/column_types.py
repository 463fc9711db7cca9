"""Gives a table's columns their types, and converts their values."""

import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import pyarrow as pa

from nifi_udf.core.errors import ContentError, add_note
from nifi_udf.formats.arrays.casting import is_text, plain_type
from nifi_udf.formats.arrays.columns import find
from nifi_udf.formats.arrays.decision import Decision, Doubt, family_of
from nifi_udf.formats.arrays.lenient import CAST_FIRST, LenientCast
from nifi_udf.formats.arrays.nested import Path, replaced_at, values_at
from nifi_udf.formats.arrays.spellings import NUMBER, Conventions
from nifi_udf.formats.arrays.text import parse
from nifi_udf.formats.arrays.unsettled import Unsettled
from nifi_udf.formats.arrays.zones import offsets_of
from nifi_udf.formats.stored import Stored

Wanted = tuple[str, pa.DataType | None]  # a column, and the type that is declared for it, if any
Read = Callable[[list[str]], Iterable[pa.RecordBatch]]

_VERSION = re.compile(r"(\d+)\.(\d|[1-9]\d)")


class ColumnTypes:
    """A column of text is decided when it is first asked for, in one pass with the others."""

    def __init__(self, stored: Stored, conventions: Conventions) -> None:
        self.stored, self._conventions = stored, conventions
        schema = stored.schema
        self.as_stored = dict(zip(schema.names, map(plain_type, schema.types), strict=True))
        self.declared = dict(stored.types)
        self.found: dict[str, pa.DataType] = {}  # of the columns that were asked for
        self.zones: dict[str, str] = {}  # for columns whose own offsets fit no one zone
        self._decisions: dict[Wanted, Decision] = {}
        self._doubts: dict[Wanted, str] = {(n, None): why for n, why in stored.doubts.items()}
        self._inner: dict[str, dict[Path, ColumnTypes]] = {}  # of numbers in nested columns

    def is_untyped(self, name: str) -> bool:
        return name in self.stored.untyped and name not in self.declared

    def of(self, names: Sequence[str], read: Read) -> list[pa.DataType]:
        """The types that a function sees. A column that is in doubt is `Unsettled`."""
        if new := [(name, self.declared.get(name)) for name in names if name not in self.found]:
            self._decide([(n, k) for n, k in new if k is not None or self.is_untyped(n)], read)
            self.found |= {name: self._type(name, kind) for name, kind in new}
        return [self.found[name] for name in names]

    def leave_to(self, name: str, casts: Sequence[LenientCast]) -> None:
        """Leave the text of a column in doubt to these casts, if they would misread no value."""
        self._decide([key := (name, None)], self.stored.read)
        decision = self._decisions.get(key)
        if not (decision and key in self._doubts and all(map(decision.suits, casts))):
            return
        if not all(each.pattern or each.day_first for each in casts):  # which settle any doubt
            # With a type, the doubts that are left are about the values that fit.
            kind = pa.float64() if is_text(decision.type) else decision.type
            self._decide([(name, kind)], self.stored.read)
            if (name, kind) in self._doubts:
                return
        self._doubts[key] += CAST_FIRST  # pandas' hooks give the text to the casts alone

    def lossless(self, names: Sequence[str]) -> Iterator[pa.DataType]:
        """The types in which to pass columns on: as stored, if that says more."""
        for name, kind in zip(names, self.of(names, self.stored.read), strict=True):
            decision = self._decisions.get((name, None))
            is_kept = isinstance(kind, Unsettled) or (decision and decision.loses_meaning)
            yield self.as_stored[name] if is_kept or name in self._inner else kind

    def may_be_respelled(self, name: str) -> bool:
        """Whether a value, written plainly, may differ from its text."""
        decision = self._decisions.get((name, None))
        return bool(decision and not decision.is_plain_integer and (name, None) not in self._doubts)

    def has_decimal_comma(self, names: Sequence[str]) -> bool:
        """Whether any of these has. Those that nobody has read cost a pass."""

        def has_any() -> bool:
            return any(d.has_decimal_comma for (n, _), d in self._decisions.items() if n in names)

        if not has_any():
            known = {name for name, _ in self._decisions}
            self._decide([(name, None) for name in names if name not in known], self.stored.read)
        return has_any()

    def decimal_separator(self, name: str) -> str | None:
        """That of a column of numbers, or None if it may be either. It may cost a pass."""
        self._decide([key := (name, self.declared.get(name))], self.stored.read)
        if not (decision := self._decisions.get(key)):
            return ""
        is_in_doubt = key in self._doubts and decision.doubt_of_separator
        return None if is_in_doubt else decision.decimal_separator

    def unfit_rows(self) -> dict[int, ContentError]:
        self._decide(list(self.declared.items()), self.stored.read)
        typed = [k for k in self.declared.items() if k in self._decisions and k not in self._doubts]
        unfit: dict[int, ContentError] = {}
        start = 0
        for batch in self.stored.read([name for name, _ in typed]) if typed else ():
            for name, kind in typed:
                errors = self._errors(name, kind, batch[name].unique())
                for row, text in enumerate(batch[name].to_pylist() if errors else (), start):
                    if text in errors:
                        unfit.setdefault(row, errors[text])
            start += len(batch)
        return unfit

    def _errors(self, name: str, kind: pa.DataType, texts: pa.Array) -> dict[str, ContentError]:
        try:
            parse(name, self._decisions[name, kind].plain(texts), kind)
        except ContentError as error:
            if len(texts) == 1:
                return {texts[0].as_py(): error}
        else:
            return {}
        half = len(texts) // 2
        return self._errors(name, kind, texts[:half]) | self._errors(name, kind, texts[half:])

    def plain_spellers(self, wanted: Sequence[Wanted]) -> list[Callable[[pa.Array], pa.Array]]:
        self._decide(wanted, self.stored.read)
        for key in wanted:
            if doubt := self._doubts.get(key):
                raise ContentError(doubt)
        return [self._decisions[k].plain if k in self._decisions else lambda v: v for k in wanted]

    def convert(self, name: str, values: pa.Array, kind: pa.DataType) -> pa.Array:
        """Stored values as `kind`."""
        if values.type == kind:
            return values
        if isinstance(kind, Unsettled):
            plain = self._decisions[name, None].plain(values) if kind.moments else None
            times = [parse(name, plain, kind.moments), offsets_of(plain)] if kind.moments else []
            return kind.wrap(values.cast(pa.string()), times=times)
        if decision := self._decisions.get((name, self.declared.get(name))):
            if (integers := decision.integers(values)) is not None and integers.type == kind:
                return integers
            if pa.types.is_null(kind):
                return pa.nulls(len(values))
            return self._parsed(name, values, kind, decision)
        return self._nested(name, values) if name in self._inner else parse(name, values, kind)

    def notes(self, names: Collection[str]) -> list[str]:
        inner = (each for name in names for each in self._inner.get(name, {}).values())
        return [
            *(doubt for (name, _), doubt in self._doubts.items() if name in names),
            *(doubt for each in inner for doubt in each._doubts.values()),
            *(
                f"The column {name!r} is text, as it has {each.stray[:40]!r}; see Input Schema"
                for (name, _), each in self._decisions.items()
                if name in names and each.stray and each.looks_typed and is_text(each.type)
            ),
        ]

    def blank(self, names: Collection[str]) -> list[str]:
        return [name for name, kind in self.found.items() if name in names and kind == pa.null()]

    def _type(self, name: str, declared: pa.DataType | None) -> pa.DataType:
        if (key := (name, declared)) in self._doubts:
            own = self._decisions.get(key)
            return Unsettled(self._doubts[key], own.type if own and not own.zone else None)
        if declared is not None:
            return declared
        if key in self._decisions:
            return self._decisions[key].type
        if paths := self.stored.numbers.get(name):
            self._inner[name] = {path: self._inside(name, path) for path in paths}
            return self._nested(name, pa.array([], self.as_stored[name])).type
        return self.as_stored[name]

    def _inside(self, name: str, path: Path) -> "ColumnTypes":
        """For one place in a nested column, whose values are decided as a column of their own."""

        def read(names: list[str]) -> Iterator[pa.RecordBatch]:
            return (
                pa.record_batch([values_at(b[0], path)], names) for b in self.stored.read(names)
            )

        schema, numbers = pa.schema({name: pa.string()}), {name: [()]}
        stored = Stored(schema, read, [name], decimal="", numbers=numbers, row_name="nested value")
        # The format's own numbers have a point, whatever Decimal Separator says of the quoted.
        return ColumnTypes(stored, Conventions(self._conventions.decimal.strip(",")))

    def _nested(self, name: str, values: pa.Array) -> pa.Array:
        for path, inner in self._inner[name].items():
            (kind,) = inner.of([name], inner.stored.read)
            values = replaced_at(values, path, functools.partial(inner.convert, name, kind=kind))
        return values

    def _decide(self, wanted: Sequence[Wanted], read: Read) -> None:
        """Find, in one pass, how to read each of these columns that holds text."""
        decisions = {
            (name, kind): Decision(self._conventions_of(name), self.stored.decimal, kind)
            for name, kind in wanted
            if is_text(self.as_stored[name])
            and (kind is None or family_of(kind))
            and (name, kind) not in self._decisions
        }
        names, unsure = list(dict.fromkeys(name for name, _ in decisions)), decisions
        for index, batch in enumerate(filter(len, read(names)) if names else ()):
            for (name, _), decision in unsure.items():
                decision.add(batch[name])
            if not (unsure := {key: each for key, each in unsure.items() if not each.is_final}):
                break
            if index == 0 and len(names) == len(decisions) and self._rest_is_harmless(unsure):
                break
        self._decisions |= decisions
        for key, decision in decisions.items():
            if doubt := self._doubt_of(*key, decision, read):
                self._doubts[key] = self._message(key[0], doubt)
        if self.stored.members:
            self._check_members(decisions)

    def _rest_is_harmless(self, decisions: Mapping[Wanted, Decision]) -> bool:
        if any(each.harmless is None for each in decisions.values()):
            return False
        return self.stored.all_match({n: each.harmless or "" for (n, _), each in decisions.items()})

    def _conventions_of(self, name: str) -> Conventions:
        own = self.stored.fractions.get(name)
        return self._conventions._replace(decimal=own.mark) if own else self._conventions

    def _doubt_of(
        self, name: str, declared: pa.DataType | None, decision: Decision, read: Read
    ) -> Doubt | None:
        def column() -> Iterator[pa.Array]:
            yield from (batch[name] for batch in read([name]))

        fractions = self.stored.fractions.get(name)
        if fractions and fractions.is_in_doubt and family_of(decision.type) == NUMBER:
            return Doubt(fractions.text, "which is text among numbers; set Decimal Separator")
        doubt = decision.doubt
        if doubt and decision.has_conflict and self.stored.members:
            advice = "if the files differ in this, no setting fits all, so don't merge them"
            return doubt._replace(reason=f"{doubt.reason}; {advice}")
        if not doubt and (implied := decision.doubt_of_separator):
            # Commas between cells imply a point, but not beside the like of "10,50".
            others = [each for each in self.stored.untyped if each != name]
            doubt = implied if self.has_decimal_comma(others) else None
        if doubt or declared is not None:
            return doubt
        settle = "give string or double in Input Schema"
        is_mixed = name in self.stored.numbers and decision.stray and not decision.has_code
        if is_mixed and is_text(decision.type):
            return Doubt(decision.stray, f"beside numbers; correct it, or {settle}")
        is_open = name in self.stored.quoted and not self._conventions.decimal
        if is_open and decision.type == pa.float64():
            version, sorts_alike = _version_among(column())
            if version and not sorts_alike:
                return Doubt(version, f"which may be a version or an amount; {settle}")
            decision.is_text, decision.stray = bool(version), version
        return decision.choose_zone(column(), self.zones.get(name))

    def _check_members(self, decisions: Mapping[Wanted, Decision]) -> None:
        """Put a column in doubt if one file's spelling has settled how another's is read."""
        unsure = {
            key: decision
            for key, decision in decisions.items()
            if key not in self._doubts
            and decision.may_mislead(self._conventions, self.stored.decimal)
        }
        for filename, read in self.stored.members if unsure else ():
            member = ColumnTypes(read(), self._conventions)
            found = {
                key: (name, group.type)
                for key, group in unsure.items()
                if key not in self._doubts and (name := find(key[0], [*member.as_stored]))
            }
            member._decide(list(found.values()), member.stored.read)
            for key, own in found.items():
                alone = member._decisions.get(own)
                if doubt := alone and alone.doubt_within(unsure[key]):
                    self._doubts[key] = member._message(own[0], doubt, f" of {filename!r}")

    def _message(self, name: str, doubt: Doubt, file: str = "") -> str:
        place = self.stored.place_of(name, doubt.value)
        return f"The column {name!r} has {doubt.value[:60]!r} in {place}{file}, {doubt.reason}"

    def _parsed(
        self, name: str, texts: pa.Array, kind: pa.DataType, decision: Decision
    ) -> pa.Array:
        try:
            return parse(name, decision.plain(texts), kind)
        except ContentError as error:
            if len(texts) == 1:
                add_note(error, f"in {self.stored.place_of(name, texts[0].as_py())}")
                raise
        halves = texts[: len(texts) // 2], texts[len(texts) // 2 :]  # to find the value at fault
        return pa.concat_arrays([self._parsed(name, half, kind, decision) for half in halves])


def _version_among(column: Iterable[pa.Array]) -> tuple[str, bool]:
    """The like of 1.10 if it stands beside the like of 1.2, and whether all sort as numbers do."""
    short, tens, widths = set(), {}, set()
    for text in (each for texts in column for each in texts.unique().to_pylist() if each):
        if not (parts := _VERSION.fullmatch(text)):
            return "", False
        widths.add(len(parts[1]))
        if len(parts[2]) == 1:
            short.add(parts[1])
        elif text.endswith("0"):
            tens[parts[1]] = text
    return next((text for whole, text in tens.items() if whole in short), ""), len(widths) == 1
