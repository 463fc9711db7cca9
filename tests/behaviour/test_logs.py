"""What a script logs and prints is its processor's."""

import pytest

from nifiapi_shim import Runner

SCRIPT = """
import logging

def f(text: str):
    print("two", "lines", sep="\\n")
    print("no line end", end="")
    for _ in range(int(text)):
        logging.warning("%s is late", text)
    return text
"""


@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_a_warning_is_a_bulletin_and_each_print_a_record(new_runner, isolation):
    runner = new_runner("MapUDF", {"Script": SCRIPT, "Isolation": isolation})
    runner.enqueue("1")
    result = runner.run()
    suffix = f" (uuid {result['success'][0].attributes['uuid']})"
    assert [
        (each.level, each.message.endswith(f"1 is late{suffix}")) for each in result.bulletins
    ] == [("WARN", True)]
    for text in ("two\nlines", "no line end", "1 is late"):
        assert sum(each.message.endswith(text + suffix) for each in result.logs) == 1


@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_a_flood_is_cut_short(isolation):
    runner = Runner("MapUDF", {"Script": SCRIPT, "Isolation": isolation})
    runner.enqueue("20000")
    result = runner.run()
    assert len(result.logs) < 1_000
    assert "more in that time are left out" in result.bulletins[250].message
