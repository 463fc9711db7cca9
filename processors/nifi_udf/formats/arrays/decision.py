"""Decides how to read a column of text: once, by all of its values."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from nifi_udf.formats.arrays import dates, shortcuts, spellings, zones
from nifi_udf.formats.arrays.lenient import LenientCast
from nifi_udf.formats.arrays.spellings import BOOLEAN, DATE, DURATION, NUMBER, TIME, Conventions

_LEAD = 15  # of words over values, after which a column is text whatever follows

# Leading zeros, a telephone number, a part such as 12E3, or too large or small for any type.
_CODE = re.compile(
    r"[-+]?(0\d(?!\d*[.,]\d).*|\d{20,}|\d+[eE]\d+|.*[eE][-+]?[3-9]\d\d)|\+\d{8,}|\+\d+ [\d ]+"
)
_NUMBER_OR_CODE = re.compile(r"\d{3} \d{3} \d{3}|\d{1,3}(\.\d{3}){3}")  # telephone, IP address
_OTHER_CODE = re.compile(r"(?![<>~≈≤≥[{])\S*\d\S*|[+(0][\d ()/.-]+")
_MAY_BE_VALUE = re.compile(
    r"\d|^(true|false|yes|no|[tfyn]|nan|[-+]?inf(inity)?"
    rf"|({spellings.SIGN}) *-|- *({spellings.SIGN}))$",
    re.IGNORECASE,
)
_PADDED = re.compile(r"\s*[-+]?0\d")
_SETTLED_BY = {NUMBER: "Decimal Separator", DATE: "Date Format, such as %d/%m/%Y"}
_ASIDE = "With the type, on_error=[Skip(ContentError)] sends such rows to skipped"
_NULLS = spellings.MISSING | {""}
_DOTTED = re.compile(r"\d\d?\. ?\d\d?\.")


class Doubt(NamedTuple):
    """Why no reading can be chosen."""

    value: str
    reason: str  # goes on from the value, and ends with what settles it


class Decision:
    """The readings that fit a column, narrowed batch by batch.

    Args:
        likely_decimal: The separator to take where both fit.
        declared: The type that the column must have, which rules out the other families.
    """

    def __init__(
        self, conventions: Conventions, likely_decimal: str, declared: pa.DataType | None = None
    ) -> None:
        self.is_text = False  # whatever may follow
        self.has_code = False  # which is then the reason
        self.stray = ""  # the first value that no reading fits
        self.zone: str | None = zones.UTC  # None if no one zone has all the values' offsets
        self._declared, self._likely, self._conventions = declared, likely_decimal, conventions
        self._all = spellings.readings(conventions)
        if declared is not None:
            family = family_of(declared)
            self._all = tuple(each for each in self._all if each.family == family)
            if family == BOOLEAN:
                self._all = (spellings.Reading(BOOLEAN, spellings.yes_or_no),)
        # Each reading that fits so far, and what it has found among the values.
        self._left: dict[spellings.Reading, set[str]] = {}
        self._reading = self._all[0]
        self._usual = ""  # a pattern of the values that tell nothing new
        self._fitting = self._strays = self._unclear = 0  # counts of values
        self._first_unclear: Doubt | None = None
        self._scale = 0  # the most decimals
        self._first = ""  # that a reading fits
        self._has_text = False
        self._units: dict[str, str] = {}  # a value with each
        self._two_ways: list[str] = []  # a value for each disagreement among the readings left
        self._conflict = ""  # a value that only a reading fits which another has ruled out
        self._has_gaps = False  # texts that are no value
        self._integers: tuple[pa.Array, pa.Array] | None = None

    def add(self, texts: pa.Array) -> None:
        if self._integers:  # their size matters only to what follows them
            self._note_long(self._integers[0])
        if self._may_be_integers and (values := shortcuts.plain_integers(texts)) is not None:
            self._integers = texts, values
            if not self._first:
                self._left = {each: {"integer"} for each in self._all if each.family == NUMBER}
                self._first, self._usual, self._reading = "0", shortcuts.INTEGER, self._best[0]
            self._fitting += len(texts) - texts.null_count
            return
        for text, count in self._unusual(texts):
            if self._usual and shortcuts.matcher(self._usual)(text):
                self._fitting += count
            else:
                self._add(text, count)
                if self.is_final:
                    return

    @property
    def is_final(self) -> bool:
        return self.is_text or self._unclear > self._strays + _LEAD

    @property
    def harmless(self) -> str | None:
        """A pattern of the values that can't change the decision, if their number can't either."""
        return None if self._strays and self._declared is None else self._usual

    @property
    def doubt(self) -> Doubt | None:
        family = self._reading.family
        if self._unclear and not self.is_text and self._fitting + self._unclear > self._strays:
            return self._first_unclear
        if not (self._strays or self._conflict or self._units or self._two_ways or family == DATE):
            return None
        if self._declared is None and (self._is_plain_text or family not in (NUMBER, DATE)):
            return None
        declare = "or give its type, or string, in Input Schema"
        settle = _SETTLED_BY.get(family)
        if self._declared is None and self._strays:
            return Doubt(self.stray, f"among {family}s; correct it, {declare}. {_ASIDE}")
        if self._conflict and not (self._declared and self._reading.variant == self._likely):
            return Doubt(self._conflict, f"unlike the {family}s above it; set {settle}, {declare}")
        if len(self._units) > 1:
            first, second, *_ = self._units.values()
            return Doubt(second, f"in another unit than {first!r}; read the column as a string")
        if self._declared is None and "zoned" in self._traits and {"local", "day"} & self._traits:
            return Doubt(self._first, "and only some times have a zone; annotate it as datetime")
        return self._disagreement()

    @property
    def doubt_of_separator(self) -> Doubt | None:
        """The doubt that only the likely decimal separator has settled."""
        if self._reading.family != NUMBER or (self._declared is None and self._is_plain_text):
            return None
        return self._disagreement(*(each for each in self._left if each.family == NUMBER))

    def choose_zone(self, column: Iterable[pa.Array], fallback: str | None) -> Doubt | None:
        """For times with offsets, so that each keeps its day. It costs them another pass."""
        if not ("offset" in self._traits and types.is_timestamp(self.type)):
            return None
        self.zone = zones.zone_of_texts(map(self.plain, column)) or fallback
        if self.zone:
            return None
        return Doubt(
            self._first,
            "and times of other zones, so their days depend on the zone that is meant; give it in "
            'Input Schema, as "timestamp[us, tz=UTC]", or annotate a row\'s parameter as datetime',
        )

    def suits(self, cast: LenientCast) -> bool:
        """Whether pandas, given the text, would read the values that fit by one of our ways."""
        if self._conflict or self._unclear or self._units or not self._fitting:
            return False
        if cast.pattern:
            first = dates.by_pattern(cast.pattern, self._first)
            return first is not None and first in [each.plain(self._first) for each in self._left]
        if cast.day_first:  # with which pandas takes 2024-03-04 for 3 April
            has_day_first = any(each.variant == "dmy" for each in self._left)
            return has_day_first and not self._first[:4].isdigit()
        return "respelled" not in self._traits

    def doubt_within(self, group: "Decision") -> Doubt | None:
        """Whether this file, alone, might be read otherwise than with the rest of its group."""
        if not (doubt := self._disagreement(group._reading)):
            return None
        return doubt._replace(reason=f"{doubt.reason}, or don't merge files that differ in this")

    def may_mislead(self, conventions: Conventions, decimal: str) -> bool:
        """Whether some values may have settled how others are read."""
        if self._declared is None and self._is_plain_text:
            return False
        if self._reading.family == DATE:
            return "respelled" in self._traits
        is_given = conventions.decimal or (self._reading.variant == decimal and not self._units)
        has_marks = bool({"respelled", "fraction"} & self._traits)
        return self._reading.family == NUMBER and has_marks and not is_given

    @property
    def type(self) -> pa.DataType:
        if self._declared is not None:
            return self._declared
        if self._is_plain_text:
            return pa.string() if self._has_text else pa.null()
        traits, family = self._traits, self._reading.family
        if family == NUMBER:
            if "fraction" not in traits:
                return pa.int64()
            is_exact = {"long", "precise"} & traits and "power" not in traits and self._scale <= 19
            return pa.decimal128(38, max(18, self._scale)) if is_exact else pa.float64()
        unit = "ns" if "nanoseconds" in traits and "far" not in traits else "us"
        if family == DATE and {"local", "zoned"} & traits:
            return pa.timestamp(unit, (self.zone or zones.UTC) if "zoned" in traits else None)
        others = {DATE: pa.date32(), TIME: pa.time64(unit), DURATION: pa.duration("us")}
        return others.get(family, pa.bool_())

    @property
    def loses_meaning(self) -> bool:
        """Whether the text says more than its type: a unit, an offset, zeros, minutes or hours."""
        return bool(self._units or {"offset", "padded", "month", TIME, DURATION} & self._traits)

    def plain(self, texts: pa.Array) -> pa.Array:
        """The values in their plain spelling. Those that have none are put in quotes."""
        if not self._is_respelled:
            return texts
        plain = texts = texts.cast(pa.string())
        usual = self._usual if len(texts) > shortcuts.FEW else ""
        are_valid = self._reading.family == NUMBER and not (self._strays or self._conflict)
        if are_valid and len(texts) > shortcuts.FEW:
            usual, plain = shortcuts.GROUPED, shortcuts.ungrouped(texts, self._reading.variant)
        odd = shortcuts.without(usual, texts).unique()
        read = self._reading.plain
        others = [
            None
            if (text := spellings.cleaned(each)).lower() in _NULLS
            else read(text) or repr(each)
            for each in odd.to_pylist()
        ]
        places = pc.index_in(texts, odd)
        return pc.if_else(places.is_valid(), pa.array(others, pa.string()).take(places), plain)

    def integers(self, texts: pa.Array) -> pa.Array | None:
        """The texts as int64, if `add` has already had to cast them."""
        return self._integers[1] if self._integers and self._integers[0].equals(texts) else None

    @property
    def is_plain_integer(self) -> bool:
        """Whether each value is written just as Arrow would write it."""
        return not self._is_respelled and self.type == pa.int64()

    @property
    def has_decimal_comma(self) -> bool:
        is_text = self._declared is None and self._is_plain_text
        has_comma = self._reading.variant == "," and "fraction" in self._traits
        return has_comma and not (is_text or self._disagreement())

    @property
    def decimal_separator(self) -> str:
        """That of its reading, if it is a column of numbers."""
        is_text = self._declared is None and self._is_plain_text
        return "" if is_text or self._reading.family != NUMBER else self._reading.variant

    @property
    def has_conflict(self) -> bool:
        return bool(self._conflict)

    @property
    def looks_typed(self) -> bool:
        return self._fitting > 0 or self.stray[:1].isdigit()

    def _disagreement(self, *others: spellings.Reading) -> Doubt | None:
        if not self._two_ways:
            return None
        rivals, family = self._best, self._reading.family
        is_whole = self._declared is not None and types.is_integer(self._declared)
        if (is_whole or self._units.keys() - {"%"}) and "fraction" in self._traits:
            rivals = list(self._left)  # these seldom have three decimals, whatever the file implies
        settle = _SETTLED_BY.get(family)
        for text in self._two_ways:
            values = {each.plain(spellings.cleaned(text)) for each in (*rivals, *others)} - {None}
            if len(values) > 1:
                *most, last = sorted(map(str, values))
                return Doubt(text, f"which may be {', '.join(most)} or {last}; set {settle}")
        return None

    @property
    def _may_be_integers(self) -> bool:
        if self._first:
            return self._usual == shortcuts.INTEGER
        return self._reading.family == NUMBER and not (
            self._strays or self._conventions.date_format
        )

    @property
    def _is_respelled(self) -> bool:
        return self._has_gaps or "respelled" in self._traits

    @property
    def _is_plain_text(self) -> bool:
        has_majority = self._fitting > self._strays and self._reading.family in (NUMBER, DATE)
        return self.is_text or not self._fitting or (self._strays > 0 and not has_majority)

    @property
    def _best(self) -> list[spellings.Reading]:
        """The first family's readings that are left, or the likely ones among them."""
        family = next(iter(self._left)).family
        left = [each for each in self._left if each.family == family]
        return [each for each in left if each.variant == self._likely] or left

    @property
    def _traits(self) -> set[str]:
        return self._left.get(self._reading, set())

    def _unusual(self, texts: pa.Array) -> Iterator[tuple[str, int]]:
        """Values with their counts, less those that Arrow finds to be usual."""
        # The first few mostly show a column to be text, or what its usual values are.
        head = len(texts) if len(texts) <= shortcuts.FEW else _LEAD + 1
        yield from ((text, 1) for text in texts[:head].to_pylist() if text is not None)
        if head == len(texts):
            return
        odd = shortcuts.without(self._usual, rest := texts[head:])
        self._fitting += len(rest) - rest.null_count - len(odd)
        if len(odd):
            # While digits may still be a date, or Date Format applies, each value counts.
            has_shapes = self._left and not any(
                each.family == DATE
                and (self._reading.family != DATE or self._conventions.date_format)
                for each in self._left
            )
            yield from shortcuts.examples(odd, self._reading.family if has_shapes else None)

    def _note_long(self, integers: pa.Array) -> None:
        self._integers = None
        if pc.max(pc.binary_length(integers)).as_py() > 15:
            for traits in self._left.values():
                traits.add("long")

    def _add(self, written: str, count: int) -> None:
        text = spellings.cleaned(written)
        self._has_text = self._has_text or bool(text)
        if text.lower() in _NULLS:
            self._has_gaps = True
            return
        is_word = len(text) > spellings.MAX_LENGTH or not _MAY_BE_VALUE.search(text)
        left = () if is_word else self._left or self._all
        plain = {each: value for each in left if (value := each.plain(text))}
        if self._declared is None and _is_code(text, plain):
            plain = {each: value for each, value in plain.items() if each.family != NUMBER}
            if not (plain and self._conventions.date_format):
                self.is_text, self.has_code, self.stray = True, True, self.stray or written
                return
        if plain:
            self._narrow(written, plain)
            self._fitting += 0 if _NUMBER_OR_CODE.fullmatch(text) else count
        else:
            self._has_gaps, family = True, self._reading.family
            others = (each for each in self._all if each.family == family and not is_word)
            if self._fitting and any(each.plain(text) for each in others):
                self._conflict = self._conflict or written
                return
            if self._declared is None and not is_word and (reason := spellings.unclear(text)):
                doubt = Doubt(written, f"{reason}; to get the text, give string in Input Schema")
                self._unclear, self._first_unclear = (
                    self._unclear + count,
                    self._first_unclear or doubt,
                )
                return
            self._strays, self.stray = self._strays + count, self.stray or written
            is_code = not is_word and family != DATE and _OTHER_CODE.fullmatch(text)
            if self._declared is None and (is_code or self._strays > self._fitting + _LEAD):
                self.is_text, self.has_code = True, bool(is_code)

    def _narrow(self, written: str, plain: dict[spellings.Reading, str]) -> None:
        """Keep the readings that fit this value, and note what they find."""
        self._first = self._first or written
        if _DOTTED.match(written) and any(each.family == DATE for each in plain):
            self._likely = "dmy"  # nobody puts the month first among dots
        self._left = {each: self._left.get(each, set()) for each in plain}
        self._reading = self._best[0]
        found: dict[tuple[str, str], list[str]] = {}  # most readings agree on a value
        for reading, value in plain.items():
            key = reading.family, value
            found[key] = found.get(key) or _traits_of(*key)
            self._left[reading].update(found[key])
            if value != (written.replace(" ", "T", 1) if reading.family == DATE else written):
                self._left[reading].add("respelled")
        if len(plain) > 1 and len(set(plain.values())) > 1:
            self._note_two_ways(written, plain)
        if self._reading.family == DATE and dates.MONTH_ALONE.fullmatch(written):
            for traits in self._left.values():
                traits.add("month")
        if self._reading.family == NUMBER:
            if unit := spellings.UNIT.search(written):
                self._units.setdefault(unit[0], written)
            for traits in self._left.values() if _PADDED.match(written) else ():
                traits.add("padded")  # 05.50 may yet be a code
            self._scale = max(self._scale, len(plain[self._reading].partition(".")[2]))
        # A point is usual only where no other reading could still win, and so is an ISO date.
        known = self._traits
        if self._reading.family == NUMBER and (len(plain) > 1 or self._reading.variant != "."):
            known = {"integer"}
        has_format = self._reading.family == DATE and self._conventions.date_format
        if has_format or len({each.family for each in self._left}) > 1:
            known = set()
        self._usual = shortcuts.usual(known)

    def _note_two_ways(self, written: str, plain: dict[spellings.Reading, str]) -> None:
        def split(values: list[str | None]) -> list[int]:
            return [values.index(each) for each in values]

        noted = (
            split([each.plain(spellings.cleaned(t)) for each in plain]) for t in self._two_ways
        )
        if split(list(plain.values())) not in noted:
            self._two_ways.append(written)


def family_of(kind: pa.DataType) -> str | None:
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return NUMBER
    if types.is_date(kind) or types.is_timestamp(kind):
        return DATE
    if types.is_time(kind) or types.is_duration(kind):
        return TIME if types.is_time(kind) else DURATION
    return BOOLEAN if types.is_boolean(kind) else None


def _is_code(text: str, plain: dict[spellings.Reading, str]) -> bool:
    """Whether it reads as a number but isn't meant as one."""
    reading, value = next(iter(plain.items()), (None, ""))
    if not reading or reading.family != NUMBER:
        return False
    return bool(_CODE.fullmatch(text)) or (
        len(text) == 19 and value.isdigit() and int(value) >> 63 > 0
    )


def _traits_of(family: str, plain: str) -> list[str]:
    """What a plain value asks of its column's type."""
    if family == NUMBER:
        digits = plain.lstrip("-")
        if digits.isdigit():
            return ["integer" if len(digits) <= 15 else "long"]
        if not (digits := digits.replace(".", "")).isdigit():
            return ["fraction", "power"]
        # Programs print floats in up to 17 digits, but an amount is exact only up to 15.
        most = 17 if len(plain.partition(".")[2]) > 4 else 15
        return ["fraction", "precise"] if len(digits.strip("0")) > most else ["fraction"]
    traits = ["nanoseconds"] if re.search(r"\.\d{7}", plain) else []
    if family != DATE:
        return [family, *traits]
    traits += [] if "1678" <= plain < "2262" else ["far"]  # beyond a timestamp in nanoseconds
    if len(plain) == 10:
        return ["day", *traits]
    if plain[-6] in "+-":
        return ["zoned", "offset", *traits]
    return ["zoned" if plain.endswith("Z") else "local", *traits]
