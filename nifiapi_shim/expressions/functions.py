"""The language's functions. To add one, give it a row here and take it out of LACKING."""

import base64
import operator
import random
import socket
import urllib.parse
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, repeat
from typing import Any

from nifiapi_shim.expressions import arithmetic, dates, regex, strings
from nifiapi_shim.expressions.values import (
    Evaluator,
    Value,
    anything,
    boolean,
    date,
    decimal,
    number,
    text,
    whole,
)
from nifiapi_shim.java.errors import NULL_POINTER, JavaError
from nifiapi_shim.java.record import BLANK

Conversion = Callable[[Value], Any]
PASS, THROW = object(), object()  # what to do with a null, in place of a result


@dataclass
class Function:
    """`apply` gets the subject and then the arguments, each converted as `takes` says."""

    apply: Callable[..., Value]
    takes: Sequence[Conversion]
    null_subject: Any = None  # the result in that case
    null_argument: Any = THROW
    optional: int = 0  # how many of the last arguments may be left out
    variadic: bool = False  # the last argument may be repeated
    lazy: bool = False  # `apply` gets functions, and evaluates only what it needs

    def accepts(self, count: int) -> bool:
        most = count if self.variadic else len(self.takes)
        return len(self.takes) - self.optional <= count <= most

    def evaluate(self, operands: Sequence[Evaluator], variables: Mapping[str, str]) -> Value:
        def value_of(operand: Evaluator, convert: Conversion) -> Any:
            return convert(operand(variables))

        conversions = chain(self.takes, repeat(self.takes[-1] if self.takes else anything))
        getters = [partial(value_of, *pair) for pair in zip(operands, conversions, strict=False)]
        if self.lazy:
            return self.apply(*getters)
        values: list[Any] = []
        for get in getters:
            on_null = self.null_argument if values else self.null_subject
            if (value := get()) is None and on_null is THROW:
                raise JavaError(NULL_POINTER, "a function of Expression Language was given null")
            if value is None and on_null is not PASS:
                return anything(on_null)
            values.append(value)
        return self.apply(*values)


def _test(apply: Callable[..., bool], *takes: Conversion) -> Function:
    return Function(apply, takes, null_subject=False, null_argument=False)


def _calculation(apply: Callable[..., Value]) -> Function:
    return Function(apply, [number, number], null_argument=None)


def _is_empty(subject: str | None) -> bool:
    return not (subject or "").strip(BLANK)


def _equals(left: Value, right: Value) -> bool:
    return dates.comparable(left) == dates.comparable(right)


def _equals_ignoring_case(left: Value, right: Value) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left.lower() == right.lower()
    return type(left) is type(right) and left == right


def _replace_empty(subject: Callable[[], str | None], other: Callable[[], str | None]) -> Value:
    return other() if _is_empty(value := subject()) else value


def _url_encode(subject: str) -> str:
    return urllib.parse.quote_plus(subject, safe="*").replace("~", "%7E")


FUNCTIONS = {
    # Text
    "append": Function(lambda s, end: (s or "") + (end or ""), [text, text], PASS, PASS),
    "prepend": Function(lambda s, start: (start or "") + (s or ""), [text, text], PASS, PASS),
    "toUpper": Function(str.upper, [text]),
    "toLower": Function(str.lower, [text]),
    "toString": Function(str, [text]),
    "trim": Function(lambda s: s.strip(BLANK), [text]),
    "length": Function(strings.length, [text], 0),
    "substring": Function(strings.substring, [text, whole, whole], "", optional=1),
    "substringBefore": Function(strings.before, [text, text], "", PASS),
    "substringAfter": Function(strings.after, [text, text], "", PASS),
    "substringBeforeLast": Function(strings.before_last, [text, text], ""),
    "substringAfterLast": Function(strings.after_last, [text, text], ""),
    "indexOf": Function(partial(strings.index, str.find), [text, text], -1),
    "lastIndexOf": Function(partial(strings.index, str.rfind), [text, text], -1),
    "padLeft": Function(strings.pad_left, [text, whole, text], None, PASS, optional=1),
    "padRight": Function(strings.pad_right, [text, whole, text], None, PASS, optional=1),
    "replace": Function(str.replace, [text, text, text]),
    "replaceAll": Function(regex.replace, [text, text, text]),
    "replaceFirst": Function(partial(regex.replace, count=1), [text, text, text]),
    "replaceEmpty": Function(_replace_empty, [text, text], lazy=True),
    "replaceNull": Function(
        lambda s, other: other() if (value := s()) is None else value, [text, text], lazy=True
    ),
    "urlEncode": Function(_url_encode, [text]),
    "base64Encode": Function(lambda s: base64.b64encode(s.encode()).decode(), [text]),
    # Tests and logic
    "isNull": Function(lambda s: False, [anything], True),
    "notNull": Function(lambda s: True, [anything], False),
    "isEmpty": Function(_is_empty, [text], True),
    "equals": _test(_equals, anything, anything),
    "equalsIgnoreCase": _test(_equals_ignoring_case, anything, anything),
    "startsWith": _test(str.startswith, text, text),
    "endsWith": _test(str.endswith, text, text),
    "contains": _test(operator.contains, text, text),
    "find": _test(lambda s, pattern: bool(regex.compile_java(pattern).search(s)), text, text),
    "matches": _test(lambda s, pattern: bool(regex.compile_java(pattern).fullmatch(s)), text, text),
    "in": Function(lambda s, *choices: s in choices, [text, text], False, PASS, variadic=True),
    "gt": _test(operator.gt, number, number),
    "ge": _test(operator.ge, number, number),
    "lt": _test(operator.lt, number, number),
    "le": _test(operator.le, number, number),
    "not": Function(operator.not_, [boolean], THROW),
    "and": Function(lambda a, b: False if a() is False else b(), [boolean, boolean], lazy=True),
    "or": Function(lambda a, b: a() or b(), [boolean, boolean], lazy=True),
    "ifElse": Function(lambda s, yes, no: yes() if s() else no(), [boolean, text, text], lazy=True),
    # Numbers
    "toNumber": Function(int, [whole]),
    "toDecimal": Function(float, [decimal]),
    "plus": _calculation(partial(arithmetic.wrapping, operator.add)),
    "minus": _calculation(partial(arithmetic.wrapping, operator.sub)),
    "multiply": _calculation(partial(arithmetic.wrapping, operator.mul)),
    "divide": _calculation(arithmetic.divide),
    "mod": _calculation(arithmetic.remainder),
    # Dates
    "format": Function(dates.format_date, [date, text, text], optional=1),
    "toDate": Function(dates.to_date, [anything, text, text], None, None, optional=2),
}

SUBJECTLESS = {
    "literal": Function(anything, [anything]),
    "now": Function(dates.now, []),
    "random": Function(lambda: random.SystemRandom().getrandbits(63), []),
    "UUID": Function(lambda: str(uuid.uuid4()), []),
    "hostname": Function(
        lambda full=False: socket.getfqdn() if full else socket.gethostname().partition(".")[0],
        [boolean],
        optional=1,
    ),
}

# NiFi has these too. They parse, so that a misspelling can be told from a gap in the shim.
LACKING = frozenset(
    """
    allAttributes allDelineatedValues allMatchingAttributes anyAttribute anyDelineatedValue
    anyMatchingAttribute base64Decode compactDelimitedList count escapeCsv escapeHtml3 escapeHtml4
    escapeJson escapeXml evaluateELString formatInstant fromRadix getDelimitedField getStateValue
    getUri hash ip isJson isValidDate isValidInstant join jsonPath jsonPathAdd jsonPathDelete
    jsonPathPut jsonPathSet math minusDuration minusInstantDuration nextInt plusDuration
    plusInstantDuration repeat replaceByPattern thread toInstant toMicros toNanos toRadix
    trimDelimitedList unescapeCsv unescapeHtml3 unescapeHtml4 unescapeJson unescapeXml unique
    urlDecode UUID3 UUID5
    """.split()  # noqa: SIM905
)
