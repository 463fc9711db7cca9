"""Large content crosses to Python only when the function reads it."""

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.mover import Batch
from tests.support import texts

MIB = 1 << 20
READS_IF_ASKED = """
from nifi_udf import Output

def f(flowfile):
    if "read" in flowfile.attributes:
        return flowfile.content[::1 << 20] + flowfile.open().read(1)
    return Output(attributes={"size": flowfile.size})
"""


def queued(runner, asked, size=2 * MIB):
    for number, is_asked in enumerate(asked):
        runner.enqueue(b"%d" % (number % 10) * size, {"read": "yes"} if is_asked else {})
    return runner


def test_read_and_unread_contents_keep_their_bytes_and_order(new_runner):
    runner = queued(new_runner("MapUDF", {"Script": READS_IF_ASKED}), [0, 0, 1, 0, 1, 1])
    runner.enqueue("small", {"read": "yes"})
    unread = [digit * 2 * MIB for digit in "013"]
    assert texts(runner.run()["success"]) == [*unread[:2], "222", unread[2], "444", "555", "ss"]


def test_unread_content_is_not_copied_and_does_not_bound_a_batch(mocker):
    exports, commits = mocker.spy(Batch, "exportLarge"), []
    runner = queued(Runner("MapUDF", {"Script": READS_IF_ASKED}), [0] * 30)
    outputs = runner.run(commits.append)["success"]
    assert {each.attributes["size"] for each in outputs} == {str(2 * MIB)}
    assert (exports.call_count, commits) == (0, [1, 8, 21])


def test_a_function_that_begins_to_read_ends_its_batch():
    commits = []
    runner = queued(Runner("MapUDF", {"Script": READS_IF_ASKED}), [0] * 9 + [1] * 20)
    assert len(runner.run(commits.append)["success"]) == 29
    assert commits == [1, 8, 8, 12]


@pytest.mark.parametrize("handler", ["return 'swallowed'", "raise"])
def test_content_that_cannot_be_copied_stays_queued(mocker, handler):
    mocker.patch.object(
        Batch, "exportLarge", side_effect=JavaError("java.io.IOException", "No space left")
    )
    script = f"def f(flowfile):\n try: return flowfile.content\n except Exception: {handler}"
    result = queued(Runner("MapUDF", {"Script": script}), [1]).run()
    assert (result.counts, len(result.queued)) == ({}, 1)
    assert "No space left" in result.bulletins[0].message
