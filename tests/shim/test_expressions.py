import uuid

import pytest
from py4j.protocol import Py4JJavaError

from nifiapi_shim import NotEmulated
from nifiapi_shim.expressions import prepare

ATTRIBUTES = {"file": "a.b.txt", "n": "7"}

# NiFi 2.3 has none of these, so the differential suite can't hold them.
NEWER = {
    "${literal('a,b,,a,'):unique(',')}": "a,b,",
    "${literal(',a,,b,'):compactDelimitedList(',')}": "a,b",
    "${literal(',a,,b,'):trimDelimitedList(',')}": "a,,b",
    "${file:replaceByPattern('x.*:no, a.*:yes')} ${n:replaceByPattern('x:no')}": "yes 7",
    "${literal('2024-01-31T00:00:00Z'):plusInstantDuration('1 month')}": "2024-02-29T00:00:00Z",
    "${n:minusInstantDuration('1 nanosecond')}": "1970-01-01T00:00:00.006999999Z",
    "${literal(1710000000000):plusDuration('1 day', 'America/New_York'):minus(1710000000000)}": str(
        23 * 3_600_000
    ),
    "${n:minusDuration('2 Hours'):toNumber()}": "-7199993",
    "${file:isValidInstant()} ${literal('2024-01-31T00:00:00Z'):isValidInstant()}": "false true",
}


def evaluate(source):
    return prepare(source).evaluate(ATTRIBUTES)


@pytest.mark.parametrize(("source", "expected"), NEWER.items())
def test_newer_functions(source, expected):
    assert evaluate(source) == expected


def test_the_environment_stands_behind_the_attributes(monkeypatch):
    monkeypatch.setenv("n", "hidden")
    monkeypatch.setenv("REGION", "eu")
    assert evaluate("${n} ${REGION}") == "7 eu"


def test_each_evaluation_is_fresh():
    assert uuid.UUID(evaluate("${UUID()}")) != uuid.UUID(evaluate("${UUID()}"))


@pytest.mark.parametrize("source", ["${}", "${5}", "${length}", "${n:shout()}", "${n:trim(1)}"])
def test_what_does_not_parse_counts_as_no_expression_and_fails_to_evaluate(source):
    assert not prepare(source).has_expressions
    with pytest.raises(Py4JJavaError, match="Invalid Expression"):
        evaluate(source)


@pytest.mark.parametrize(
    ("source", "exception"),
    [
        ("${n:divide(0)}", "ArithmeticException"),
        ("${missing:not()}", "NullPointerException"),
        ("${n:find(${literal('(')})}", "PatternSyntaxException"),
        ("${file:toDate('yyyy-MM-dd')}", "Cannot parse a.b.txt"),
    ],
)
def test_failures_are_java_exceptions(source, exception):
    with pytest.raises(Py4JJavaError, match=exception):
        evaluate(source)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("${ip()}", "ip"),
        ("${n:jsonPath('$.a.sum()')}", "sum"),
        ("${n:toDecimal():math('cbrt')}", "cbrt"),
        ("${now():format('QQQ')}", "QQQ"),
        (r"${n:matches('\p{L}')}", r"\\p"),
        ("${entryDate}", "entryDate"),
    ],
)
def test_what_is_lacking_raises_by_name(source, name):
    assert prepare(source).has_expressions
    with pytest.raises(NotEmulated, match=name):
        evaluate(source)
