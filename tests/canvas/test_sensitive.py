"""A value that is sensitive never stops being so."""

import json
from uuid import uuid4

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.live import Server, wait_for
from tests.canvas.dialog import dialog_of, rows_of
from tests.conftest import ROOT
from tests.support import saved_flow

SECRET = """
from pydantic import SecretStr
def f(text: str, key: SecretStr, early: SecretStr, word: str = "open") -> None: ...
"""
PLAIN = "def f(text: str, key: str, early: str, word: str = 'open') -> None: ..."
EDITS = "def f(", PLAIN, "def f(text: str) -> None: ..."
VALUES = {name: f"hunter2-{name}" for name in ("key", "early", "word")}
MASKED = dict.fromkeys(VALUES, "********")


def test_on_the_shim():
    runner = Runner("MapUDF", {"Script": SECRET, **VALUES}, sensitive=["word"])
    for script in SECRET, *EDITS:
        runner.properties["Script"] = script
        runner.validate()
        assert {name for name, row in dialog_of(runner).items() if row.sensitive} == set(VALUES)


@pytest.mark.parametrize(
    "parameter",
    [
        "key: SecretStr",
        "key:'pydantic.SecretBytes'",
        "key: Secret[str]",
        "key: None | SecretStr = None",
        "key: Annotated[Optional[SecretStr], Field()]",
    ],
)
def test_a_secret_is_known_before_the_script_loads(write, parameter):
    text = f"import missing\ndef f(word: str, {parameter}, other: SecretStr): ..."
    file = write("f.py", text)
    for script in {"Script": text}, {"Script File": file}, {"Script File": file.parent}:
        runner = Runner("MapUDF", {**script, "key": "k", "word": "w"})
        assert runner.validate()
        assert {name for name, row in dialog_of(runner).items() if row.sensitive} == {"key"}


def fill(group, script):
    """`early` is set with the script, `key` once it is listed, and `word` is marked by the flow."""
    processor = group.add_processor(
        "MapUDF", {"Script File": str(script), "early": VALUES["early"]}
    )
    processor.validation_errors()
    assert not rows_of(processor)["word"].sensitive
    processor.disable()  # so that no validation comes to help
    reply = processor.configure(
        {name: VALUES[name] for name in ("word", "key")}, sensitive=["word"]
    )
    assert "hunter2" not in json.dumps(reply)
    processor.enable()
    return processor


def assert_hidden(server, group, processor):
    """In the REST API, which the canvas reads, in an export and in flow.json.gz."""
    mark = str(uuid4())
    values = processor.configure({}, comments=mark)["config"]["properties"]
    assert {name: values[name] for name in VALUES} == MASKED
    assert "hunter2" not in json.dumps(group.download())

    def saved():
        text = saved_flow(server)
        return mark in text and text

    assert "hunter2" not in wait_for(saved, "the flow to be saved")


@pytest.mark.nifi
def test_through_edits_to_the_script(nifi_server, write):
    script = write("f.py", SECRET)
    with nifi_server.api.root.add_group("Secrets") as group:
        processor = fill(group, script)
        for text in SECRET, *EDITS:
            script.write_text(text)
            processor.obstacles()
            assert_hidden(nifi_server, group, processor)

        processor.configure({"key": None})
        assert "********" in history_of(nifi_server, processor)
        assert "hunter2" not in history_of(nifi_server, processor)


@pytest.mark.nifi
@pytest.mark.parametrize("marked_by", ["script", "flow"])
def test_one_that_was_plain_is_refused_until_it_is_replaced(nifi_server, marked_by):
    def refusals():
        return [each for each in processor.obstacles() if "UDF" in each]

    with nifi_server.api.root.add_group("Secrets") as group:
        script = "from pydantic import SecretStr\ndef f(text: str, key: {}) -> None: ..."
        processor = group.add_processor(
            "MapUDF", {"Script": script.format("str"), "key": "hunter2"}
        )
        assert not refusals()
        if marked_by == "script":
            processor.configure({"Script": script.format("SecretStr")})
        else:
            processor.configure({"key": "hunter2"}, sensitive=["key"])
        (refusal,) = wait_for(refusals, "the refusal")
        assert "'key' is a secret, but was entered as plain" in refusal
        assert "hunter2" in history_of(nifi_server, processor)
        assert "hunter2" not in json.dumps(processor.configure({}))

        processor.configure({"key": "hunter2-new"})
        wait_for(lambda: not refusals(), "the processor to be valid")
        assert "hunter2" not in history_of(nifi_server, processor)


def history_of(server, processor):
    actions = server.api.get("flow/history", offset=0, count=99, sourceId=processor.id)
    return json.dumps([actions, server.api.get(f"flow/history/components/{processor.id}")])


@pytest.mark.nifi
@pytest.mark.slow
def test_through_a_restart_at_which_the_script_does_not_load(tmp_path, write):
    script = write("f.py", SECRET)
    with Server(tmp_path / "nifi", [ROOT / "processors"]) as server:
        group = server.api.root.add_group("Secrets")
        processor = fill(group, script)
        assert_hidden(server, group, processor)
        script.unlink()
        server.restart()
        assert_hidden(server, group, processor)  # as a rule, before Python has loaded
        assert "does not exist" in " ".join(processor.obstacles())
        assert_hidden(server, group, processor)

        script.write_text(PLAIN)
        assert not [each for each in processor.obstacles() if "UDF" in each]
        assert_hidden(server, group, processor)
