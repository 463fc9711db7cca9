"""The language's types, and the conversions that it makes without being asked."""

import math
import re
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta, timezone
from decimal import Decimal

from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.java.record import BLANK

Value = str | bool | int | float | datetime | None
Evaluator = Callable[[Mapping[str, str]], Value]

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
    if isinstance(value, str):
        return value.strip(BLANK).lower() == "true"
    if value is None or isinstance(value, bool):
        return value
    raise _inconvertible(value, "BOOLEAN")


def number(value: Value) -> int | float | None:
    match value:
        case bool():
            raise _inconvertible(value, "NUMBER")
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


def date(value: Value) -> datetime | None:
    if value is None or isinstance(value, datetime):
        return value
    if isinstance(value, str) and not value.strip(BLANK).isdecimal():
        if re.match(r"\s*(\d{4}/\d\d/\d\d|\w{3} \w{3} \d\d) ", value):
            raise NotEmulated(f"reading {value!r} as a date without toDate()")
        raise JavaError(EXPRESSION_ERROR, f"Could not implicitly convert input to DATE: {value}")
    return EPOCH + (whole(value) or 0) * MILLISECOND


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


def _inconvertible(value: Value, target: str) -> JavaError:
    return JavaError(EXPRESSION_ERROR, f"Cannot implicitly convert {text(value)} to {target}")
