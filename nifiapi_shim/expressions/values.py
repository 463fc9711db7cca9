"""The language's types, and the conversions that it makes without being asked."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple

from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.java.record import BLANK

EXPRESSION_ERROR = (
    "org.apache.nifi.attribute.expression.language.exception.AttributeExpressionLanguageException"
)
EPOCH = datetime.fromtimestamp(0, timezone.utc)
MILLISECOND = timedelta(milliseconds=1)
LONG_LIMIT = 1 << 63

_WHOLE = re.compile(r"[-+]?([0-9]+|0[xX][0-9a-fA-F]+)")
_DECIMAL = re.compile(r"[-+]?(Infinity|NaN|[0-9]*\.[0-9]+([eE][-+]?[0-9]+)?)")


class InvalidExpression(Exception):
    """NiFi couldn't parse this."""


@dataclass(frozen=True)
class Instant:
    """Finer than a date, which is a `datetime` in whole milliseconds."""

    nanos: int

    @classmethod
    def of(cls, moment: datetime) -> "Instant":
        return cls((moment.astimezone(timezone.utc) - EPOCH) // timedelta(microseconds=1) * 1000)

    def moment(self) -> datetime:
        try:
            return EPOCH + timedelta(microseconds=self.nanos // 1000)
        except OverflowError:
            raise NotEmulated("a date outside the years 1 to 9999") from None

    def date(self) -> datetime:
        return Instant(self.nanos // 10**6 * 10**6).moment()

    def __str__(self) -> str:
        fraction = re.sub("(000)+$", "", f"{self.nanos % 10**9:09}")
        return f"{self.moment():%Y-%m-%dT%H:%M:%S}{fraction and '.'}{fraction}Z"


class Scope(NamedTuple):
    attributes: Mapping[str, str]
    parameters: Mapping[str, str]
    evaluate: Callable[[str], str]  # for a text that holds expressions of its own
    item: str | None = None  # the present one of a subject's several values


Value = str | bool | int | float | datetime | Instant | None
Evaluator = Callable[[Scope], Value]


def joined(parts: tuple[str | Evaluator, ...], scope: Scope) -> str:
    """Literal text and the values of expressions, as one text."""
    return "".join(part if isinstance(part, str) else text(part(scope)) or "" for part in parts)


def printed(value: Value) -> str:
    """As Java concatenates it."""
    return "null" if value is None else str(text(value))


def text(value: Value) -> str | None:
    match value:
        case bool():
            return str(value).lower()
        case float():
            return _double_text(value)
        case datetime():
            return value.astimezone().strftime("%a %b %d %H:%M:%S %Z %Y")
    return None if value is None else str(value)


def boolean(value: Value) -> bool | None:
    return None if value is None else printed(value).strip(BLANK).lower() == "true"


def number(value: Value) -> int | float | None:
    match value:
        case Instant():
            return value.nanos // 10**6
        case datetime():
            return (value - EPOCH) // MILLISECOND
        case str():
            return _parse_number(value.strip(BLANK))
    return value


def whole(value: Value) -> int | None:
    if not isinstance(found := number(value), float):
        return found
    return 0 if math.isnan(found) else int(max(-LONG_LIMIT, min(found, LONG_LIMIT - 1)))


def decimal(value: Value) -> float | None:
    return None if (found := number(value)) is None else float(found)


def anything(value: Value) -> Value:
    return value


def _parse_number(digits: str) -> int | float | None:
    if _WHOLE.fullmatch(digits):
        parsed = int(digits, 16 if "x" in digits.lower() else 10)
        if not -LONG_LIMIT <= parsed < LONG_LIMIT:
            raise JavaError("java.lang.NumberFormatException", f'For input string: "{digits}"')
        return parsed
    if re.match(r"[-+]?0[xX][0-9a-fA-F]*[.pP]", digits):
        raise NotEmulated("hexadecimal decimals")
    return float(digits) if _DECIMAL.fullmatch(digits) else None


def _double_text(value: float) -> str:
    if not math.isfinite(value):
        return repr(value).replace("inf", "Infinity").replace("nan", "NaN")
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    mantissa, exponent = f"{Decimal(repr(value)).normalize():e}".split("e")
    return f"{mantissa if '.' in mantissa else mantissa + '.0'}E{int(exponent)}"
