"""Java's arithmetic: longs wrap and divide towards zero, and doubles never raise."""

import math
from collections.abc import Callable

from nifiapi_shim.expressions.values import LONG_LIMIT
from nifiapi_shim.java.errors import JavaError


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
