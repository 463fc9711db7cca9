"""The table of spellings: how people write numbers, and the readings that a column may have.

Each function gives a value's plain spelling, which Arrow can cast, or None if it is no such value.
"""

import functools
import re
import unicodedata
from collections.abc import Callable, Iterable
from typing import NamedTuple

from nifi_udf.formats.arrays import dates

NUMBER, BOOLEAN, DATE, TIME, DURATION = "number", "boolean", "date", "time", "duration"

# Null among numbers, dates and the like, but text among text.
MISSING = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nat", "null", "(null)", "none", "nil", "\\n", "?", ".", "-"}
    | {"--", "\u2013", "\u2014", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
    | {"0000-00-00", "0000-00-00 00:00:00"}  # MySQL's
)
MAX_LENGTH = 400  # a float has no more digits
SIGN = "(?:R|US|AU?|CA?|HK|MX|NZ|S)?[$]|[€£¥₹₩₽₺₪₫₴₱₦฿円元]"
_LETTERS = (
    "kr|zł|Kč|Ft|lei|Rs|Rp|AED|ARS|AUD|BGN|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR"
    "|ILS|INR|ISK|JPY|KRW|MXN|MYR|NGN|NOK|NZD|PLN|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR"
)
UNIT = re.compile(f"{SIGN}|%|{_LETTERS}")


class Conventions(NamedTuple):
    """What the user has said of the input's spellings."""

    decimal: str = ""
    date_format: str = ""


class Reading(NamedTuple):
    """One way to read all values of a column."""

    family: str
    plain: Callable[[str], str | None]
    variant: str = ""  # the decimal separator, or the order of a date's parts


@functools.lru_cache(16)
def readings(conventions: Conventions) -> tuple[Reading, ...]:
    """All that the conventions allow. Of two families that fit a column, the earlier wins."""
    marks, pattern = conventions.decimal or ".,", conventions.date_format
    # Of a year's two digits, Excel puts 30 and up in the 1900s, and Python 69 and up.
    days = [(order, pivot) for order in ("dmy", "mdy") for pivot in (69, 30)]
    if pattern:
        parts = "".join(re.findall("%([dmyY])", re.sub("%[bB]", "%m", pattern))).lower()
        days = [(parts, 69)] if parts in ("dmy", "mdy", "ymd") else days
    rivals = [Reading(DATE, functools.partial(dates.year_first, pattern), "ymd")] * (len(days) > 1)
    return (
        *(Reading(NUMBER, functools.partial(number, mark), mark) for mark in marks),
        Reading(BOOLEAN, _boolean),
        *(Reading(DATE, functools.partial(dates.moment, pattern, *each), each[0]) for each in days),
        *rivals,
        Reading(TIME, dates.time),
        Reading(DURATION, dates.duration),
    )


def cleaned(text: str) -> str:
    """Without padding, and with ordinary digits, spaces and minus signs."""
    if not text.isascii() and not re.search("[²³¹⁰-₉①-⓿]", text):  # 5² is not 52
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
        text = re.sub("^\u2013(?=[0-9])", "-", text)
    return text.strip()


def _digits(mark: str, groups: str) -> re.Pattern[str]:
    thousands = rf"[1-9]\d{{0,2}}(?P<group>[{groups}])\d{{3}}(?:(?P=group)\d{{3}})*"
    lakhs = r"[1-9]\d?(?:,\d\d)+,\d{3}|" if "," in groups else ""
    whole, fraction = rf"(?P<whole>{thousands}|{lakhs}\d*)", rf"(?:[{mark}](?P<fraction>\d*))?"
    return re.compile(rf"(?=[{mark}]?\d){whole}{fraction}(?P<power>[eE][-+]?\d{{1,3}})?", re.ASCII)


_DIGITS = {".": _digits(".", ", '"), ",": _digits(",", ". '")}
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-")  # as accountants and SAP write it
_CURRENCY = re.compile(  # letters stand apart, as CAD100 is a code
    rf"^([-+(]?)(?:{SIGN}|(?:{_LETTERS})\.? ) *| *(?:{SIGN}| (?:{_LETTERS})\.?)(?=\)?$)"
)
_NO_CENTS = re.compile(r"(?<=\d[.,])(--?|[\u2013\u2014])$")  # 15,- is not negative
_NOT_FINITE = re.compile(r"nan|[-+]?inf(inity)?", re.IGNORECASE)

_CENTS = r"\D{0,4}\d[\d.,' ]*[.,]\d\d"
_BOOKED = re.compile(  # CR100 and 100CR are codes
    rf"(?i:(\D{{0,4}}\d[\d.,' ]* |{_CENTS})(CR|DR|DB)\.?|(CR|DR) {_CENTS})|\d[\d.]*,\d\d ?[SH]"
)
_UNCLEAR: tuple[tuple[Callable[[str], object], str], ...] = (
    (_BOOKED.fullmatch, "and a credit is positive to a bank, but negative in a ledger"),
    *dates.UNCLEAR,
)


def number(mark: str, text: str) -> str | None:
    percent, sign = text.endswith("%"), ""
    if UNIT.search(text):
        text = text[:-1].rstrip() if percent else _CURRENCY.sub(r"\1", text, count=1)
        text = "0" if text == "-" and not percent else text  # as accountants write it
    if not text[-1:].isdigit():
        text = _NO_CENTS.sub("", text)
    if text.startswith(("-", "+")):
        sign, text = text[0].strip("+"), text[1:]
    elif text.endswith((")", "-")) and (negative := _NEGATIVE.fullmatch(text)):
        sign, text = "-", negative[1] or negative[2]
    if not (found := _DIGITS[mark].fullmatch(text)):
        return sign + text.lower()[:3] if _NOT_FINITE.fullmatch(text) else None
    whole, group, fraction, power = found.groups()
    whole = whole.replace(group or ",", "")
    if percent:
        whole, fraction = whole[:-2], whole[-2:].zfill(2) + (fraction or "")
    return f"{sign}{whole.lstrip('0') or 0}{'.' + fraction if fraction else ''}{power or ''}"


class Fractions(NamedTuple):
    """How a reader spells its format's own fractions in a column: as the texts beside them do."""

    mark: str = "."
    text: str = ""  # one of those, which would be another number with the other mark
    is_in_doubt: bool = False

    @classmethod
    def beside(cls, texts: Iterable[str], chosen: str) -> "Fractions":
        marks, two_ways = set(chosen or ".,"), ""
        for text in texts:
            plain = {mark: value for mark in ".," if (value := number(mark, cleaned(text)))}
            if len(plain) == 1 or len(set(plain.values())) == 2:
                marks, two_ways = marks & plain.keys(), two_ways or text
        if not two_ways:
            return cls()
        return cls(chosen or ("," if marks == {","} else "."), two_ways, len(marks) > 1)


def yes_or_no(text: str) -> str | None:
    """For a column that is declared boolean. In any other, these would be numbers or words."""
    if text.lower() in ("true", "t", "yes", "y", "1"):
        return "true"
    return "false" if text.lower() in ("false", "f", "no", "n", "0") else None


def _boolean(text: str) -> str | None:
    return text.lower() if text.lower() in ("true", "false") else None


def unclear(text: str) -> str:
    """Why a value that people would call a number or a date has no sure reading, if it is one."""
    return next((reason for matches, reason in _UNCLEAR if matches(text)), "")
