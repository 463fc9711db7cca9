"""`max_skip_fraction` is judged against all inputs, wherever the bad ones stand."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifiapi_shim import Runner

SCRIPT = """
from nifi_udf import Skip, map_udf

@map_udf(on_error=[Skip(ValueError, max_skip_fraction=0.2)])
def f(text: str): return [int(text)]
"""


def counts(runner, inputs):
    for text in inputs:
        runner.enqueue(text)
    return runner.run().counts


@pytest.mark.parametrize("name", ["Direct", "Portable"])
def test_any_order_gives_the_same_counts(name):
    runner = Runner("MapUDF", {"Script": SCRIPT, "Transport": name})

    @given(st.permutations("x" * 6 + "1" * 14))
    def check(inputs):
        found = counts(runner, inputs)
        assert (found["success"], found["filtered"], found["failure"]) == (14, 4, 2)

    check()


def test_inputs_that_still_wait_count(new_runner, transport):
    runner = new_runner("MapUDF", {"Script": SCRIPT, "Transport": transport})
    found = counts(runner, "x" * 6 + "1" * 14)
    assert (found["success"], found["filtered"], found["failure"]) == (14, 4, 2)


def test_the_first_of_few_inputs_may_be_skipped():
    found = counts(Runner("MapUDF", {"Script": SCRIPT}), "xx")
    assert (found["filtered"], found["failure"]) == (1, 1)
