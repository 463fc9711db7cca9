import pytest

from nifi_udf import FlowFile
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input
from nifi_udf.kinds.map import MAP

SCRIPT = "def echo(value, times=1): return value if times == 1 else [value] * times"


def evaluate(formula):
    with MAP.load(Settings({"Script": SCRIPT, "Function": formula}), {}) as udf:
        return udf.call(Input(FlowFile("", {"job.id": "7"}), {}))


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("ECHO( JOB_ID )", "7"),
        (r"echo('it\'s\n\d')", "it's\n\\d"),
        ("echo([1, 2.5, TRUE, false, []])", [1, 2.5, True, False, []]),
        ("echo(echo('a' + JOB_ID), times = 2)", ["a7", "a7"]),
        ("echo(2 * 3 + 1)", 8),
        ("echo((2 * 3) + 1)", 7),
        ("echo(-1 + 3)", 2),
        ("echo((1 <> 2) and !(3 <= 2))", True),
        ("echo(true or 1 / 0)", True),
    ],
)
def test_values(formula, value):
    assert evaluate(formula) == value


@pytest.mark.parametrize(
    ("formula", "hint"),
    [
        ("echo(1", "can't be read at line 1"),
        ("echo(job_id)", "job_id is unknown; there are CONFIG, JOB_ID"),
        ("echo(1, 2, 3)", r"too many positional arguments; it takes \(value, times\)"),
        ("__import__('os')", "no function '__import__'"),
        ("echo(JOB_ID.__class__)", "is unknown"),
        ("echo(times=1, 2)", "keywords must come last"),
        ("echo(1, size=2)", "unexpected keyword argument 'size'"),
        ("echo(" + "[" * 999 + "]" * 999 + ")", "nested more than 50 deep"),
        ("echo('" + "x" * 10_000 + "')", "longer than 10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_mistakes(formula, hint):
    with pytest.raises(ScriptError, match=hint):
        evaluate(formula)
