"""The language's functions. To add one, give it a row here and take it out of LACKING."""

import base64
import operator
import random
import socket
import threading
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import chain, count, repeat
from typing import Any

from nifiapi_shim.expressions import (
    arithmetic,
    date_reading,
    dates,
    encoding,
    json_path,
    regex,
    strings,
)
from nifiapi_shim.expressions.date_reading import date, instant
from nifiapi_shim.expressions.values import (
    EXPRESSION_ERROR,
    Evaluator,
    Instant,
    Scope,
    Value,
    anything,
    boolean,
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
    scoped: bool = False  # `apply` gets the scope first
    gives: type = str  # float stands for any number
    checks: Sequence[Callable[[str], object]] = ()  # NiFi makes these on literal arguments at once

    def accepts(self, count: int) -> bool:
        most = count if self.variadic else len(self.takes)
        return len(self.takes) - self.optional <= count <= most

    def evaluate(self, operands: Sequence[Evaluator], scope: Scope) -> Value:
        def value_of(operand: Evaluator, convert: Conversion) -> Any:
            return convert(operand(scope))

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
        return self.apply(scope, *values) if self.scoped else self.apply(*values)


_boolean, _number = partial(Function, gives=bool), partial(Function, gives=float)
_date, _instant = partial(Function, gives=datetime), partial(Function, gives=Instant)
_test = partial(_boolean, null_subject=False, null_argument=False)
_calculation = partial(_number, takes=[number, number], null_argument=None)
_escape = partial(Function, takes=[text], null_subject="")
_json = partial(Function, null_subject=THROW, checks=[json_path.compile_path])
_PATTERN_AND_ZONE, _REGEX = [dates.tokens, dates.zone_of], [regex.compile_java]


def _only_instant(value: Value) -> Value:
    return value


def _list_edit(edit: Callable[[list[str]], Any]) -> Function:
    return Function(partial(strings.edit_list, edit), [text, text], "", PASS)


def _date_shift(sign: int) -> Function:
    shift, checks = partial(dates.shift_date, sign), [dates.amount, dates.zone_of]
    return _date(shift, [date, text, text], optional=1, checks=checks)


def _instant_shift(sign: int) -> Function:
    return _instant(partial(dates.shift_instant, sign), [instant, text], checks=[dates.amount])


def _is_empty(subject: str | None) -> bool:
    return not (subject or "").strip(BLANK)


def _equals(left: Value, right: Value) -> bool:
    first, second = (number(v) if isinstance(v, datetime) else v for v in (left, right))
    return text(first) == text(second)


def _equals_ignoring_case(left: Value, right: Value) -> bool:
    if isinstance(left, str) and isinstance(right, str):
        return left.lower() == right.lower()
    return type(left) is type(right) and left == right


def _replace_empty(subject: Callable[[], str | None], other: Callable[[], str | None]) -> Value:
    return other() if _is_empty(value := subject()) else value


def _no_state(name: str) -> Value:
    raise JavaError(NULL_POINTER, "getStateValue has no state in a Python processor")


def _subjectless_math(name: str) -> float:
    if name != "random":
        raise JavaError(EXPRESSION_ERROR, f"Math has no method {name} without arguments")
    return random.SystemRandom().random()


# The types that each conversion takes; any other makes the expression invalid.
CONVERTIBLE: dict[Conversion, Sequence[type]] = {
    boolean: (bool, str),
    decimal: (str, float, datetime),
    _only_instant: (Instant,),
    **dict.fromkeys([number, whole, date, instant], (str, float, datetime, Instant)),
}

FUNCTIONS = {
    # Text
    "append": Function(lambda s, end: (s or "") + (end or ""), [text, text], PASS, PASS),
    "prepend": Function(lambda s, start: (start or "") + (s or ""), [text, text], PASS, PASS),
    "toUpper": Function(str.upper, [text]),
    "toLower": Function(str.lower, [text]),
    "toString": Function(str, [text]),
    "trim": Function(lambda s: s.strip(BLANK), [text]),
    "length": _number(strings.length, [text], 0),
    "substring": Function(strings.substring, [text, whole, whole], "", optional=1),
    "substringBefore": Function(strings.before, [text, text], "", PASS),
    "substringAfter": Function(strings.after, [text, text], "", PASS),
    "substringBeforeLast": Function(strings.before_last, [text, text], ""),
    "substringAfterLast": Function(strings.after_last, [text, text], ""),
    "indexOf": _number(partial(strings.index, str.find), [text, text], -1),
    "lastIndexOf": _number(partial(strings.index, str.rfind), [text, text], -1),
    "padLeft": Function(strings.pad_left, [text, whole, text], None, PASS, optional=1),
    "padRight": Function(strings.pad_right, [text, whole, text], None, PASS, optional=1),
    "replace": Function(str.replace, [text, text, text]),
    "replaceAll": Function(regex.replace, [text, text, text], checks=_REGEX),
    "replaceFirst": Function(partial(regex.replace, count=1), [text, text, text]),
    "replaceEmpty": Function(_replace_empty, [text, text], lazy=True),
    "replaceNull": Function(
        lambda s, other: other() if (value := s()) is None else value, [text, text], lazy=True
    ),
    "replaceByPattern": Function(regex.replace_by_pattern, [text, text]),
    "repeat": Function(strings.repeat, [text, whole, whole], "", optional=1),
    "getDelimitedField": Function(
        strings.delimited_field, [text, whole, text, text, text, boolean], "", optional=4
    ),
    "unique": _list_edit(dict.fromkeys),
    "compactDelimitedList": _list_edit(partial(filter, None)),
    "trimDelimitedList": _list_edit(strings.without_empty_ends),
    "evaluateELString": Function(lambda scope, el: scope.evaluate(el), [text], "", scoped=True),
    # One value's share; the compiler combines those of a subject that has several.
    "join": Function(lambda s, separator: s, [text, text], "", PASS),
    "count": _number(lambda s: int(s is not False), [anything], 0),
    # Encodings
    "urlEncode": Function(encoding.url_encode, [text]),
    "urlDecode": Function(encoding.url_decode, [text]),
    "base64Encode": Function(lambda s: base64.b64encode(s.encode()).decode(), [text]),
    "base64Decode": Function(encoding.base64_decode, [text]),
    "escapeJson": _escape(encoding.escape_json),
    "escapeCsv": _escape(encoding.escape_csv),
    "escapeXml": _escape(encoding.escape_xml),
    "escapeHtml3": _escape(partial(encoding.escape_markup, encoding.HTML3)),
    "escapeHtml4": _escape(partial(encoding.escape_markup, encoding.HTML4)),
    "unescapeJson": _escape(encoding.unescape_json),
    "unescapeCsv": _escape(encoding.unescape_csv),
    "unescapeXml": _escape(partial(encoding.unescape_markup, encoding.XML)),
    "unescapeHtml3": _escape(partial(encoding.unescape_markup, encoding.HTML3)),
    "unescapeHtml4": _escape(partial(encoding.unescape_markup, encoding.HTML4)),
    "hash": Function(encoding.digest, [text, text]),
    "UUID3": Function(partial(encoding.name_uuid, 3), [text, text], None, PASS),
    "UUID5": Function(partial(encoding.name_uuid, 5), [text, text], None, PASS),
    # JSON
    "isJson": _test(json_path.is_json, [text]),
    "jsonPath": _json(json_path.read, [text, text]),
    "jsonPathDelete": _json(json_path.delete, [text, text]),
    "jsonPathSet": _json(json_path.set_value, [text, text, anything], null_argument=PASS),
    "jsonPathAdd": _json(json_path.add, [text, text, anything], null_argument=PASS),
    "jsonPathPut": _json(json_path.put, [text, text, text, anything], null_argument=PASS),
    # Tests and logic
    "isNull": _boolean(lambda s: False, [anything], True),
    "notNull": _boolean(lambda s: True, [anything], False),
    "isEmpty": _boolean(_is_empty, [text], True),
    "equals": _test(_equals, [anything, anything]),
    "equalsIgnoreCase": _test(_equals_ignoring_case, [anything, anything]),
    "startsWith": _test(str.startswith, [text, text]),
    "endsWith": _test(str.endswith, [text, text]),
    "contains": _test(operator.contains, [text, text]),
    "find": _test(
        lambda s, pattern: bool(regex.compile_java(pattern).search(s)), [text, text], checks=_REGEX
    ),
    "matches": _test(
        lambda s, pattern: bool(regex.compile_java(pattern).fullmatch(s)),
        [text, text],
        checks=_REGEX,
    ),
    "in": _boolean(lambda s, *choices: s in choices, [text, text], False, PASS, variadic=True),
    "gt": _test(operator.gt, [number, number]),
    "ge": _test(operator.ge, [number, number]),
    "lt": _test(operator.lt, [number, number]),
    "le": _test(operator.le, [number, number]),
    "not": _boolean(operator.not_, [boolean], THROW),
    "and": _boolean(lambda a, b: False if a() is False else b(), [boolean, boolean], lazy=True),
    "or": _boolean(lambda a, b: a() or b(), [boolean, boolean], lazy=True),
    "ifElse": Function(lambda s, yes, no: yes() if s() else no(), [boolean, text, text], lazy=True),
    # Numbers
    "toNumber": _number(int, [whole]),
    "toDecimal": _number(float, [decimal]),
    "plus": _calculation(partial(arithmetic.wrapping, operator.add)),
    "minus": _calculation(partial(arithmetic.wrapping, operator.sub)),
    "multiply": _calculation(partial(arithmetic.wrapping, operator.mul)),
    "divide": _calculation(arithmetic.divide),
    "mod": _calculation(arithmetic.remainder),
    "math": _number(arithmetic.java_math, [number, text, number], None, None, optional=1),
    "toRadix": Function(encoding.to_radix, [whole, whole, whole], None, PASS, optional=1),
    "fromRadix": _number(encoding.from_radix, [text, whole], None, None),
    # Dates
    "format": Function(dates.format_date, [date, text, text], optional=1, checks=_PATTERN_AND_ZONE),
    "formatInstant": Function(dates.format_date, [instant, text, text]),
    "toDate": _date(
        date_reading.to_date, [anything, text, text], None, None, 2, checks=_PATTERN_AND_ZONE
    ),
    "toInstant": _instant(date_reading.to_instant, [anything, text, text], None, None, optional=2),
    "toMicros": _number(lambda s: s.nanos // 1000, [_only_instant]),
    "toNanos": _number(lambda s: s.nanos, [_only_instant]),
    "isValidInstant": _test(lambda s: bool(date_reading.standard_instant(s.strip(BLANK))), [text]),
    "plusDuration": _date_shift(1),
    "minusDuration": _date_shift(-1),
    "plusInstantDuration": _instant_shift(1),
    "minusInstantDuration": _instant_shift(-1),
}

SUBJECTLESS = {
    "literal": Function(str, [text]),
    "now": _date(dates.now, []),
    "random": _number(lambda: random.SystemRandom().getrandbits(63), []),
    "UUID": Function(lambda: str(uuid.uuid4()), []),
    "nextInt": _number(count().__next__, []),
    "math": _number(_subjectless_math, [text]),
    "thread": Function(lambda: threading.current_thread().name, []),
    "getStateValue": Function(_no_state, [text]),
    "getUri": Function(encoding.uri, [text] * 7, PASS, PASS),
    "hostname": Function(
        lambda full=False: socket.getfqdn() if full else socket.gethostname().partition(".")[0],
        [boolean],
        optional=1,
    ),
}

# NiFi has these too. They parse, so that a misspelling can be told from a gap in the shim.
LACKING = frozenset({"ip", "isValidDate"})
