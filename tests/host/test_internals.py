"""What a processor does on a NiFi that lacks something private, and with the user's process."""

import gc
import threading

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.java.errors import JavaError
from nifiapi_shim.java.internals import Internals, Watchdog
from nifiapi_shim.java.logback import Logger

SCRIPTS = {
    "MapUDF": """
from nifi_udf import Skip, map_udf

@map_udf(on_error=[Skip(ValueError, max_skip_fraction=0.5)])
def f(text: str): return [int(text)]
""",
    "MessageSource": "def process(): return Message(1)",
}


@pytest.mark.parametrize(
    ("processor", "owner", "method", "loss"),
    [
        ("MapUDF", Watchdog, "watch", "if Python dies, inputs can go to failure"),
        ("MapUDF", Internals, "endRunDuration", "Run Duration isn't set to 0"),
        ("MapUDF", Internals, "clearDynamicDescriptors", "refuse new dynamic properties"),
        ("MapUDF", Internals, "configured", "must be added as dynamic properties"),
        ("MapUDF", Internals, "countWaiting", "max_skip_fraction counts only"),
        ("MapUDF", Internals, "runsOnSwappedQueue", "can change the order"),
        ("MapUDF", Internals, "probeSession", "undo record for 30 days"),
        ("MessageSource", Internals, "endRunDuration", "Run Duration isn't set to 0"),
        ("MessageSource", Internals, "runSchedule", "Set Run Schedule to 0 sec"),
        ("MessageSource", Logger, "addAppender", "fails to write"),
    ],
)
def test_each_start_says_once_what_is_lost(mocker, processor, owner, method, loss):
    mocker.patch.object(owner, method, side_effect=JavaError("NoSuchFieldException", "gone"))
    runner = Runner(processor, {"Script": SCRIPTS[processor]})
    for inputs in [[], ["1", "2", "not a number"]]:
        for text in inputs if runner.takes_input else []:
            runner.enqueue(text)
        result = runner.run()
        (bulletin,) = [each for each in result.bulletins if "skipped" not in each.message]
        assert "(NoSuchFieldException: gone), so " in bulletin.message
        assert loss in bulletin.message
    assert result["success"]


def test_a_source_that_cannot_tell_the_primary_node_polls_and_says_so(mocker):
    error = JavaError("NoSuchMethodException", "gone")
    mocker.patch.object(Internals, "isPrimary", side_effect=error)
    result = Runner("MessageSource", {"Script": SCRIPTS["MessageSource"]}, clustered=True).run()
    (bulletin,) = result.bulletins
    assert "every node polls" in bulletin.message
    assert result["success"]


@pytest.mark.parametrize("processor", SCRIPTS)
def test_nothing_is_lost_on_a_known_nifi(new_runner, processor):
    assert new_runner(processor, {"Script": SCRIPTS[processor]}).run().bulletins == []


def test_the_users_own_process_is_left_alone():
    frozen = gc.get_freeze_count()
    Runner("MapUDF", {"Script": SCRIPTS["MapUDF"]}).run()
    assert gc.get_freeze_count() == frozen
    assert not [each for each in threading.enumerate() if "_exit_after" in each.name]
