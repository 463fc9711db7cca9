import os
from pathlib import Path

import pytest

from nifiapi_shim.live import LiveRunner, NiFiError
from nifiapi_shim.live.site_to_site import MAX_IN_MEMORY
from nifiapi_shim.results import InvalidProcessor

pytestmark = pytest.mark.nifi


@pytest.fixture
def runner(nifi_server):
    with LiveRunner(nifi_server, "LiveProbe") as runner:
        yield runner


def describe(runner):
    runner.enqueue(b"", {"action": "describe"})
    return runner.run()["success"][0].attributes


def test_content_and_attributes_arrive_exactly(runner):
    given = {"filename": "é.bin", "path": "a/", "empty": "", "long": "日本\n" * 30_000}
    runner.enqueue(bytes(range(256)), given)
    runner.enqueue()

    result = runner.run()

    assert result.counts == {"success": 2, "original": 2}
    full, bare = result["success"]
    assert full.content == bytes(range(256))
    assert full.attributes == given | {"uuid": full.attributes["uuid"]}
    assert bare.content == b""
    assert bare.attributes.keys() == {"uuid", "filename", "path"}


def test_many_flowfiles_keep_their_order(runner):
    numbers = [str(number) for number in range(300)]
    for number in numbers:
        runner.enqueue(number)

    assert [flowfile.text for flowfile in runner.run()["success"]] == numbers


def test_large_content_stays_on_disk(runner, tmp_path):
    file = tmp_path / "large.bin"
    file.write_bytes(os.urandom(MAX_IN_MEMORY + 1))
    runner.enqueue(file)
    runner.enqueue("after")

    large, small = runner.run()["success"]

    assert isinstance(large.data, Path)
    assert large.content == file.read_bytes()
    assert large.attributes["filename"] == "large.bin"
    assert small.text == "after"


def test_property_changes_apply_to_the_same_instance(runner):
    first = describe(runner)
    runner.properties["Copies"] = 2
    runner.enqueue("ab", {"action": "describe"})

    [second] = runner.run()["success"]

    assert second.text == "abab"
    assert int(second.attributes["starts"]) == int(first["starts"]) + 1


def test_the_next_runner_gets_the_processor_without_its_properties(nifi_server):
    with LiveRunner(nifi_server, "LiveProbe", {"Copies": "3", "colour": "red"}) as runner:
        first = describe(runner)
    with LiveRunner(nifi_server, "LiveProbe") as runner:
        runner.enqueue("ab", {"action": "describe"})
        [second] = runner.run()["success"]

    assert first["colour"] == "red"
    assert second.attributes["pid"] == first["pid"]
    assert "colour" not in second.attributes
    assert second.text == "ab"


def test_a_later_runner_may_have_other_dynamic_properties(nifi_server):
    for token, sensitive in ("one", []), ("two", ["token"]):
        with LiveRunner(nifi_server, "LiveProbe", {"token": token}, sensitive=sensitive) as runner:
            assert describe(runner)["token"] == token


def test_a_processor_that_takes_new_dynamic_properties_is_kept(nifi_server):
    script = "import os\ndef f(text: str, a='-', b='-'): return f'{os.getpid()} {a}{b}'"
    seen = []
    for name in "ab":
        with LiveRunner(nifi_server, "MapUDF", {"Script": script, name: "1"}) as runner:
            runner.enqueue()
            seen.append(runner.run()["success"][0].text.split())

    assert seen == [[seen[0][0], "1-"], [seen[0][0], "-1"]]


def test_two_open_runners_have_a_processor_each(nifi_server, runner):
    with LiveRunner(nifi_server, "LiveProbe", concurrent_tasks=4) as other:
        assert describe(other)["pid"] != describe(runner)["pid"]


def test_relationships_follow_the_properties(runner):
    assert runner.relationships == {"success", "failure", "original"}
    describe(runner)
    runner.properties["Route"] = "elsewhere"
    runner.enqueue("a")

    assert runner.relationships == {"elsewhere", "failure", "original"}
    assert runner.run().counts == {"elsewhere": 1, "original": 1}


def test_an_invalid_processor_keeps_its_inputs_for_a_later_run(runner):
    runner.properties["Copies"] = "many"
    runner.enqueue("a")
    with pytest.raises(InvalidProcessor, match="'Copies' validated against 'many'"):
        runner.run()

    del runner.properties["Copies"]
    assert runner.run()["success"][0].text == "a"


def test_validation_is_repeated_though_no_property_changed(runner, tmp_path):
    needed = tmp_path / "needed"
    runner.properties["Needed File"] = needed
    [problem] = runner.validate()
    assert "FileNotFoundError" in problem

    needed.touch()
    assert runner.validate() == []


def test_logs_and_bulletins_are_those_of_one_run(runner):
    runner.enqueue(b"", {"action": "log"})
    noisy = runner.run()
    runner.enqueue()
    quiet = runner.run()

    [bulletin] = noisy.bulletins
    assert bulletin.level == "WARN"
    assert "asked to warn" in bulletin.message
    [level] = [level for level, text in noisy.logs if text.endswith("first line\nsecond line")]
    assert level == "INFO"
    assert quiet.bulletins == []
    assert not any("first line" in record.message for record in quiet.logs)


def test_provenance_is_that_of_one_run(runner):
    describe(runner)
    runner.enqueue("a")
    result = runner.run()
    describe(runner)

    [clone] = [event for event in result.provenance if event.type == "CLONE"]
    assert clone.uuid == result["success"][0].attributes["uuid"]
    assert clone.children == (result["original"][0].attributes["uuid"],)


def test_an_input_that_keeps_rolling_back_stays_queued(runner):
    runner.patience = 2
    runner.enqueue("stuck", {"action": "roll back"})
    runner.enqueue("fine")

    result = runner.run()
    assert [flowfile.text for flowfile in result.queued] == ["stuck"]
    assert [flowfile.text for flowfile in result["success"]] == ["fine"]

    runner.properties["Route"] = "undeclared"
    result = runner.run()
    assert [flowfile.text for flowfile in result["undeclared"]] == ["stuck"]
    assert result.queued == []


def test_a_processor_that_cannot_start_leaves_its_inputs_queued(runner):
    runner.patience = 1
    runner.properties["Route"] = "unstartable"
    runner.enqueue("a")

    result = runner.run()

    assert [flowfile.text for flowfile in result.queued] == ["a"]
    assert "cannot start" in result.bulletins[0].message


def test_a_slow_processor_is_not_taken_for_stuck(runner):
    runner.patience = 1
    runner.enqueue("a", {"action": "sleep"})
    runner.enqueue("b")

    assert runner.run().counts["success"] == 2


def test_a_runner_outlasts_a_crash_of_python(runner, tmp_path):
    (tmp_path / "fuse").touch()
    runner.enqueue("a", {"action": "crash once", "fuse": str(tmp_path / "fuse")})

    result = runner.run()

    # NiFi fails the input or rolls it back, depending on how py4j reports the lost process.
    assert result.counts in ({"success": 1, "original": 1}, {"failure": 1})
    runner.enqueue("b")
    assert [flowfile.text for flowfile in runner.run()["success"]] == ["b"]


def test_a_run_that_times_out_leaves_nothing_for_the_next_runner(nifi_server):
    with LiveRunner(nifi_server, "LiveProbe") as runner:
        runner.timeout = 0.2
        runner.enqueue("slow", {"action": "sleep"})
        with pytest.raises(NiFiError, match="to finish its inputs"):
            runner.run()
    with LiveRunner(nifi_server, "LiveProbe") as runner:
        runner.enqueue("next")
        assert [flowfile.text for flowfile in runner.run()["success"]] == ["next"]


def test_a_source_is_triggered_once(nifi_server):
    with LiveRunner(nifi_server, "GenerateFlowFile", {"generate-ff-custom-text": "made"}) as runner:
        assert [flowfile.text for flowfile in runner.run()["success"]] == ["made"]
        with pytest.raises(TypeError, match="takes no input"):
            runner.enqueue("a")


def test_processors_see_the_servers_temp_dir(nifi_server, runner):
    assert describe(runner)["temp"] == str(nifi_server.temp_dir)


def test_an_unknown_type_is_named(nifi_server):
    with pytest.raises(NiFiError, match="no processor or service of type 'Nonesuch'"):
        LiveRunner(nifi_server, "Nonesuch")
