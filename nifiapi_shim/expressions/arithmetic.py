"""Java's arithmetic: longs wrap and divide towards zero, and doubles never raise."""

import math
import operator
from collections.abc import Callable
from typing import Any

from nifiapi_shim.expressions.values import EXPRESSION_ERROR, LONG_LIMIT, whole
from nifiapi_shim.java.errors import JavaError, NotEmulated


def wrapping(operation: Callable[[float, float], float], left: float, right: float) -> float:
    result = operation(left, right)
    if isinstance(result, float):
        return result
    return (result + LONG_LIMIT) % (2 * LONG_LIMIT) - LONG_LIMIT


def divide(left: float, right: float) -> float:
    if isinstance(left, float) or isinstance(right, float):
        return left / right if right else left * math.copysign(math.inf, right)
    return wrapping(_quotient, left, right)


def remainder(left: float, right: float) -> float:
    if isinstance(left, float) or isinstance(right, float):
        return math.fmod(left, right) if right and math.isfinite(left) else math.nan
    return left - right * _quotient(left, right)


def _quotient(left: float, right: float) -> float:
    if right == 0:
        raise JavaError("java.lang.ArithmeticException", "/ by zero")
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


def java_math(subject: float, name: str, *argument: float) -> float:
    """A method of java.lang.Math. NiFi looks it up by the exact types, long or double."""
    operands = subject, *argument
    signature = "".join("D" if isinstance(each, float) else "L" for each in operands)
    if name in _LACKING:
        raise NotEmulated(f"Math.{name}")
    if (method := _METHODS.get(signature, {}).get(name)) is None:
        raise JavaError(EXPRESSION_ERROR, f"Math has no method {name} for {operands}")
    try:
        result: float = method(*operands)
    except ZeroDivisionError:
        raise JavaError(EXPRESSION_ERROR, "Unable to calculate math function value") from None
    except (ValueError, OverflowError):
        if name in ("log", "log10") and subject == 0:
            return -math.inf
        if name in ("log", "log10", "sqrt", "asin", "acos"):
            return math.nan
        raise NotEmulated(f"Math.{name} of {operands}, which has no finite result") from None
    if name.endswith("Exact") and not -LONG_LIMIT <= result < LONG_LIMIT:
        raise JavaError(EXPRESSION_ERROR, "Unable to calculate math function value")
    return result


def _keeping_sign(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda value: math.copysign(rounding(value), value)


_SAME_IN_PYTHON = "sin cos tan asin acos atan sinh cosh tanh exp expm1 log log10 log1p sqrt ulp"
_LACKING = {"cbrt", "getExponent", "nextUp", "nextDown", "nextAfter", "multiplyHigh", "ceilDiv"}
_METHODS: dict[str, dict[str, Any]] = {
    "L": {
        "abs": abs,
        "absExact": abs,
        "negateExact": operator.neg,
        "incrementExact": lambda value: value + 1,
        "decrementExact": lambda value: value - 1,
    },
    "D": {
        **{name: getattr(math, name) for name in _SAME_IN_PYTHON.split()},
        "abs": abs,
        "ceil": _keeping_sign(math.ceil),
        "floor": _keeping_sign(math.floor),
        "rint": _keeping_sign(round),
        "round": lambda value: whole(float(math.floor(value) + (value % 1 >= 0.5))) or 0,
        "signum": lambda value: math.copysign(bool(value), value),
        "toDegrees": math.degrees,
        "toRadians": math.radians,
    },
    "LL": {
        "max": max,
        "min": min,
        "floorDiv": operator.floordiv,
        "floorMod": operator.mod,
        "addExact": operator.add,
        "subtractExact": operator.sub,
        "multiplyExact": operator.mul,
    },
    "DD": {
        "max": max,
        "min": min,
        "pow": math.pow,
        "atan2": math.atan2,
        "hypot": math.hypot,
        "copySign": math.copysign,
        "IEEEremainder": math.remainder,
    },
    "DL": {"scalb": math.ldexp},
}
