import gc
import logging
import sys
import threading

import pytest
from nifiapi.__jvm__ import JvmHolder
from nifiapi.flowfilesource import FlowFileSource, FlowFileSourceResult
from nifiapi.flowfiletransform import FlowFileTransformResult
from nifiapi.properties import PropertyDescriptor
from nifiapi.relationship import Relationship

from nifiapi_shim import InvalidProcessor, NotEmulated, Runner, loading
from nifiapi_shim.java.content import MEMORY_LIMIT

SHOUT = """
import sys
from nifiapi.documentation import use_case
from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult

sys.path.insert(0, "a folder of its own")

@use_case(description="Shout")
class Shout(FlowFileTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    def __init__(self, **kwargs):
        pass

    def transform(self, context, flowfile):
        assert "a folder of its own" in sys.path and __name__ in sys.modules
        loud = flowfile.getContentsAsBytes().upper()
        return FlowFileTransformResult("success", {"loud": "yes"}, loud)
"""


def run(processor_class, *contents, **options):
    runner = Runner(processor_class, **options)
    for content in contents:
        runner.enqueue(content)
    return runner.run()


def giving(*result):
    return lambda self, context, flowfile: FlowFileTransformResult(*result)


def raising(error):
    def method(*arguments):
        raise error

    return method


@pytest.fixture
def shout(tmp_path):
    file = tmp_path / "Shout.py"
    file.write_text(SHOUT)
    return file


def test_a_processor_file_transforms_and_keeps_the_original(shout):
    result = run(shout, "a", b"b")

    assert [flowfile.text for flowfile in result["success"]] == ["A", "B"]
    assert [flowfile.text for flowfile in result["original"]] == ["a", "b"]
    output, original = result["success"][0].attributes, result["original"][0].attributes
    assert output.keys() - original.keys() == {"loud"}
    assert result.provenance[0] == ("CLONE", output["uuid"], (original["uuid"],))


def test_a_run_leaves_no_trace(shout):
    def state():
        root = logging.getLogger()
        hooks = sys.stdout, sys.stderr, root.level, list(root.handlers)
        return hooks, list(sys.path), "Shout" in sys.modules, JvmHolder.jvm

    before = state()
    run(shout, "a")
    assert state() == before


def test_a_bundled_name_is_found_through_an_entry_point(shout, mocker):
    bundle = mocker.Mock(load=lambda: lambda: shout.parent)
    mocker.patch("importlib.metadata.entry_points", return_value=[bundle])
    mocker.patch.object(loading, "_bundled", loading._bundled.__wrapped__)

    assert run("Shout", "a")["success"][0].text == "A"
    with pytest.raises(LookupError, match=r"called Whisper\. There are: Shout"):
        Runner("Whisper")


def test_what_is_no_processor_is_refused(tmp_path):
    (tmp_path / "empty.py").touch()
    with pytest.raises(LookupError, match="no top-level class has an inner class Java"):
        Runner(tmp_path / "empty.py")
    with pytest.raises(TypeError, match="inner class Java"):
        Runner(dict)


def test_the_lifecycle_has_nifis_order_at_every_start(processor):
    calls = []

    def noting(name, result=None):
        return lambda self, *arguments, **options: calls.append(name) or result

    runner = Runner(
        processor(
            __init__=lambda self, jvm: calls.append((self.logger, self.identifier)),
            customValidate=noting("validate", []),
            onScheduled=noting("schedule"),
            setContext=noting("context"),
            getRelationships=noting("relationships", [Relationship("success", "")]),
            transformFlowFile=noting("transform", FlowFileTransformResult("success")),
            onStopped=noting("stop"),
        )
    )
    for _ in range(2):
        runner.enqueue()
        runner.run()

    start = ["validate", "schedule", "context", "relationships", "transform", "stop"]
    assert calls == [(None, None), *start, *start]


def test_an_invalid_processor_runs_once_it_is_mended(processor):
    runner = Runner(processor(PropertyDescriptor("Name", "", required=True)))
    runner.enqueue()
    with pytest.raises(InvalidProcessor, match="Name is required"):
        runner.run()

    runner.properties["Name"] = "x"
    assert runner.run().counts == {"success": 1, "original": 1}


def test_an_exception_sends_the_input_to_failure(processor):
    result = run(processor(transform=raising(KeyError("lost"))), "a")

    assert result.counts == {"failure": 1}
    assert result["failure"][0].attributes.keys() == {"uuid", "filename", "path"}
    assert "KeyError: 'lost'" in result.bulletins[0].message


def test_a_failure_result_keeps_attributes_and_loses_contents(processor):
    result = run(processor(transform=giving("failure", {"why": "bad"}, "new")), "old")

    assert result.counts == {"failure": 1}
    assert (result["failure"][0].text, result["failure"][0].attributes["why"]) == ("old", "bad")


@pytest.mark.parametrize(
    ("transform", "reason"),
    [
        (giving("nowhere"), "Relationship 'nowhere' is not known"),
        (giving("success", {"n": 1}), "ClassCastException"),
        (giving("success", {"n": [1]}), "_get_object_id"),
        (giving("success", {" ": "x"}), "Invalid attribute key"),
        (giving("success", None, 5), "ClassCastException"),
        (lambda *arguments: None, "NullPointerException"),
        (raising(SystemExit(3)), "SystemExit"),
    ],
)
def test_an_unusable_result_rolls_back(processor, transform, reason):
    runner = Runner(processor(transform=transform))
    runner.enqueue("a")
    runner.enqueue("b")

    for result in runner.run(), runner.run():
        assert result.counts == {}
        assert [flowfile.text for flowfile in result.queued] == ["a", "b"]
        assert [reason in bulletin.message for bulletin in result.bulletins] == [True, True]


def test_a_failed_start_leaves_all_queued(processor):
    result = run(processor(onScheduled=raising(OSError("no disk"))), "a")

    assert (result.counts, len(result.queued)) == ({}, 1)
    assert "no disk" in result.bulletins[0].message


def test_an_interrupt_stops_the_processor_and_loses_nothing(processor, mocker):
    transform = mocker.Mock(side_effect=[KeyboardInterrupt, FlowFileTransformResult("success")])
    runner = Runner(processor(transform=transform, onStopped=mocker.Mock()))
    runner.enqueue("a")
    with pytest.raises(KeyboardInterrupt):
        runner.run()

    runner.processor.onStopped.assert_called_once()
    assert runner.run()["success"][0].text == "a"


def test_a_java_side_result_is_asked_in_the_proxys_order(processor):
    calls = []

    class Batch:
        def __init__(self, flowfile):
            self.session = flowfile._session

        def getRelationship(self):
            return calls.append("relationship") or "success"

        def getAttributes(self):
            calls.append("attributes")

        def getContents(self):
            calls.append("contents")
            for record in self.session.get_while(lambda record: record.size < 2):
                self.session.transfer(record, "success")

        def free(self):
            calls.append("free")

    runner = Runner(processor(transform=lambda self, context, flowfile: Batch(flowfile)))
    for content in "a", "b", "c", "long":
        runner.enqueue(content)
    progress = []
    runner.run(progress.append)

    assert calls == ["relationship", "attributes", "contents", "free"] * 2
    assert progress == [3, 1]


def test_concurrent_tasks_overlap(processor):
    all_in = threading.Barrier(4, timeout=60)

    def transform(self, context, flowfile):
        all_in.wait()
        return FlowFileTransformResult("success")

    result = run(processor(transform=transform), *"abcdefgh", concurrent_tasks=4)
    assert sorted(flowfile.text for flowfile in result["success"]) == list("abcdefgh")


def test_a_source_is_triggered_as_often_as_asked():
    class Count(FlowFileSource):
        class Java:
            implements = ("org.apache.nifi.python.processor.FlowFileSource",)

        def __init__(self, jvm):
            self.texts = iter(["one", None, "two"])

        def create(self, context):
            text = next(self.texts)
            return text and FlowFileSourceResult("success", {"n": text}, text)

    runner = Runner(Count)
    result = runner.run(triggers=4)

    assert [flowfile.text for flowfile in result["success"]] == ["one", "two"]
    assert "StopIteration" in result.bulletins[0].message
    assert runner.relationships == {"success"}
    with pytest.raises(TypeError, match="takes no input"):
        runner.enqueue()


def test_logs_hold_all_and_bulletins_the_component_logs_warnings(processor, capsys, caplog):
    def onScheduled(self, context):
        self.logger.info("fine")
        self.logger.warn("odd")
        print("printed", 1)
        logging.getLogger("mine").debug("hidden")
        logging.getLogger("mine").info("logged")
        logging.getLogger("mine").warning("worrying")

    result = run(processor(onScheduled=onScheduled))

    assert result.logs == [
        ("INFO", "fine"),
        ("WARN", "odd"),
        ("INFO", "printed 1"),
        ("INFO", "logged"),
        ("WARN", "worrying"),
    ]
    assert result.bulletins == [("WARN", "odd")]
    assert capsys.readouterr().out == "fine\nprinted 1\n"
    assert caplog.messages == ["logged", "worrying"]


def test_a_path_stays_on_disk_and_names_the_flowfile(processor, shout):
    [output] = run(processor(), shout)["success"]
    assert (output.data, output.attributes["filename"]) == (shout, "Shout.py")


def test_large_content_lives_in_a_file_as_long_as_its_result(processor):
    large = b"x" * (MEMORY_LIMIT + 1)
    [output] = run(processor(transform=giving("success", None, large)), "a")["success"]
    gc.collect()
    file = output.data
    assert file.read_bytes() == large

    del output
    assert not file.exists()


def test_close_drops_the_queue(processor):
    runner = Runner(processor())
    runner.enqueue()
    runner.close()
    assert runner.run().counts == {}


def test_an_edited_file_is_loaded_again(shout):
    runner = Runner(shout)
    shout.write_text(SHOUT.replace(".upper()", " * 2"))
    runner.enqueue("a")
    assert runner.run()["success"][0].text == "aa"


def test_a_packages_helpers_are_modules_only_during_a_run(shout):
    for name, text in {
        "__init__": "",
        "first": "from second import MARK",
        "second": "MARK = b'!'",
    }.items():
        shout.with_name(f"{name}.py").write_text(text)
    shout.write_text("from first import MARK" + SHOUT.replace(".upper()", " + MARK"))

    assert run(shout, "a")["success"][0].text == "a!"
    assert not {"first", "second"} & sys.modules.keys()


def test_what_the_shim_lacks_is_raised_and_is_no_failure(processor):
    sample = processor(transform=lambda self, context, flowfile: self.jvm.java.util.TreeSet())
    with pytest.raises(NotEmulated, match="TreeSet"):
        run(sample, "a")


def test_round_trips_are_counted_by_method(shout):
    trips = run(shout, "a", "b").round_trips
    assert trips["transformFlowFile"] == trips["InputFlowFile.getContentsAsBytes"] == 2
    assert trips.total() == 20


def test_a_report_leads_each_failure_with_its_cause():
    runner = Runner("MapUDF", {"Script": "def f(text: str): return [1 / len(text)]"})
    runner.enqueue("", {"filename": "a"})
    assert runner.run().report().splitlines()[:3] == [
        "failure: 1",
        "  ZeroDivisionError: division by zero",
        "    b'' {'filename': 'a', 'path': './'}",
    ]
