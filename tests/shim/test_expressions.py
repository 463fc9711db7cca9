import uuid

import pytest
from py4j.protocol import Py4JJavaError

from nifiapi_shim import NotEmulated
from nifiapi_shim.expressions import prepare

ATTRIBUTES = {"file": "a.b.txt", "n": "7", "two words": "w", "blank": " ", "face": "😀!"}

RESULTS = {
    "plain $$5 ${open": "plain $$5 ${open",
    "<${file}|${ 'two words' }|${missing}>": "<a.b.txt|w|>",
    "$${n}": "${n}",
    "$$${n}": "$7",
    "$$$${n}": "$${n}",
    "${${literal('n')}:append(${n})}": "n7",
    "${n:prepend('${file}}')}": "a.b.txt}7",
    r"${n:append('\'\n')}": "7'\n",
    "${file:toUpper():substring(2, 5)}": "B.T",
    "${file:substring(2, 50)}": "",
    "${file:substringBefore('.')} ${file:substringBeforeLast('.')}": "a a.b",
    "${file:substringAfter('.')} ${file:substringAfterLast('.')}": "b.txt txt",
    "${file:substringAfter('?')}": "a.b.txt",
    "${file:indexOf('.')} ${file:lastIndexOf('.')} ${missing:indexOf('.')}": "1 3 -1",
    "${face:length()} ${face:indexOf('!')} ${missing:length()}": "3 2 0",
    "${n:padLeft(4, '01')} ${n:padRight(3)}": "0107 7__",
    "${file:replace('.', '/')}": "a/b/txt",
    r"${file:replaceAll('(\w)\.', '$1$1')}": "aabbtxt",
    r"${file:replaceFirst('\Q.\E', '')}": "ab.txt",
    "${blank:replaceEmpty('e')} ${blank:trim():replaceNull('n')}${missing:replaceNull(1)}": "e 1",
    "${literal('a b~'):urlEncode()} ${n:base64Encode()}": "a+b%7E Nw==",
    "${missing:isNull()} ${blank:isEmpty()} ${n:notNull():not()}": "true true false",
    "${n:equals(7)} ${missing:equals('')} ${file:equalsIgnoreCase('A.B.TXT')}": "true false true",
    "${file:find('b')} ${file:matches('b')} ${n:in(1, 7)}": "true false true",
    "${file:startsWith('a'):and(${file:endsWith('x')}):or(${file:contains('b')})}": "true",
    "${n:gt(6.5)} ${n:le(6)} ${file:lt(1)}": "true false false",
    "${n:ge(0):ifElse('safe', ${n:divide(0)})}": "safe",
    "${n:plus(1):multiply(2):minus(0.5)}": "15.5",
    "${n:divide(-2)} ${n:multiply(-1):mod(2)} ${n:divide(0.0)}": "-3 -1 Infinity",
    "${literal(9223372036854775807):plus(1)}": "-9223372036854775808",
    "${n:toDecimal()} ${n:multiply(1.0e7)} ${literal('2.9'):toNumber()}": "7.0 7.0E7 2",
    "${file:plus(1)}": "",
    "${n:format('yyyy-MM-dd HH:mm:ss.SSSXXX', 'GMT+2')}": "1970-01-01 02:00:00.007+02:00",
    """${n:format("EEE d MMM 'at' h a", 'UTC')}""": "Thu 1 Jan at 12 AM",
    "${literal('02/01/1970'):toDate('dd/MM/yyyy', 'UTC'):toNumber()}": "86400000",
    "${now():toNumber():gt(1600000000000)}": "true",
}


def evaluate(source):
    return prepare(source).evaluate(ATTRIBUTES)


@pytest.mark.parametrize(("source", "expected"), RESULTS.items())
def test_results(source, expected):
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
        ("${n:find('(')}", "PatternSyntaxException"),
        ("${file:toDate('yyyy-MM-dd')}", "Cannot parse a.b.txt"),
    ],
)
def test_failures_are_java_exceptions(source, exception):
    with pytest.raises(Py4JJavaError, match=exception):
        evaluate(source)


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("${n:jsonPath('$.a')}", "jsonPath"),
        ("${anyAttribute('n'):isNull()}", "anyAttribute"),
        ("${now():format('QQQ')}", "QQQ"),
        (r"${n:matches('\p{L}')}", r"\\p"),
        ("${entryDate}", "entryDate"),
    ],
)
def test_what_is_lacking_raises_by_name(source, name):
    assert prepare(source).has_expressions
    with pytest.raises(NotEmulated, match=name):
        evaluate(source)
