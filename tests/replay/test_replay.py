"""Replays of a folder in format 1, which is written out here so that a change to it shows."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from nifi_udf.testing import replay, replay_test
from nifiapi_shim import FlowFile
from nifiapi_shim.flowfile_stream import pack

BROKEN = """
import json
def share(text: str, parts: int, region: str):
    total = json.loads(text)["total"]
    return {"share": total / parts, "region": region}
"""
MENDED = BROKEN.replace('["total"]', '.get("total", 0)')


@pytest.fixture
def pulled(write):
    def make(script=BROKEN, content='{"sum": 4}', more=(), **changes):
        attributes = {"filename": "a.json", "uuid": "u", "parts": "2", "udf.error.type": "KeyError"}
        manifest = {
            "format": 1,
            "url": "https://nifi.example/nifi/#/process-groups/g/Processor/p",
            "processor": "MapUDF",
            "version": "0.2.0",
            "relationship": "failure",
            "properties": {"parts": "${parts}", "region": "#{region}"},
            "secrets": [],
            "parameters": {"region": "eu"},
            "services": {},
            "flowfiles": [{"file": "001-a.json", "attributes": attributes | dict(more)}],
        }
        write("pulled/flowfiles/001-a.json", content)
        if script:
            write("pulled/script.py", script)
        return write("pulled/pulled.json", json.dumps(manifest | changes)).parent

    return make


def test_a_failure_comes_again_until_the_script_is_mended(pulled, command, tmp_path):
    done = command("replay", pulled())
    assert (done.exit_code, "script.py:3: KeyError: 'total'" in done.stderr) == (1, True)
    assert command("replay", pulled(MENDED), "--out", tmp_path / "out").exit_code == 0
    assert json.loads((tmp_path / "out/success/a.json").read_text()) == {"share": 0, "region": "eu"}


def test_a_failure_is_named_by_the_file_that_holds_it(pulled, command, monkeypatch, tmp_path):
    alike = {"filename": "a.json", "parts": "2"}  # as after SplitText
    listed = [{"file": f"00{n}-a.json", "attributes": alike} for n in (1, 2)]
    folder = pulled(content='{"total": 4}', flowfiles=listed)
    (folder / "flowfiles/002-a.json").write_text("{}")
    monkeypatch.chdir(tmp_path)
    assert "pulled/flowfiles/002-a.json: script.py:3" in command("replay", "pulled").stderr
    assert "failure/a.json: script.py:3" in command("replay", "pulled", "--out", "out").stderr


def test_one_line_is_a_test(pulled, write):
    test = replay_test(pulled())
    with pytest.raises(AssertionError, match="KeyError"):
        test()
    write("mended.py", MENDED)
    file = write(
        "test_it.py",
        "from nifi_udf.testing import replay_test\ntest_it = replay_test('pulled', 'mended.py')",
    )
    done = subprocess.run([sys.executable, "-m", "pytest", file], capture_output=True, text=True)
    assert "= 1 passed in" in done.stdout


def test_the_debugger_stops_in_the_script_although_the_server_has_a_worker(pulled):
    folder = pulled(
        content="not JSON", properties={"parts": "37", "region": "", "Timeout": "1 sec"}
    )
    program = Path(sys.executable).with_name("nifi-udf")
    done = subprocess.run(
        [program, "replay", folder, "--pdb"],
        input="p parts * 3\nq\n",
        text=True,
        capture_output=True,
    )
    assert "script.py(3)share()" in done.stdout, done.stderr
    assert (done.returncode, "(Pdb) 111" in done.stdout) == (1, True)


def test_a_replay_stays_away_from_the_servers_store(pulled, command, tmp_path):
    script = "def f(text: str):\n    assert store.insert_if_absent('k')\n    return text"
    (servers := tmp_path / "servers").mkdir()
    folder = pulled(script, properties={"Store URL": f"sqlite://{servers}", "Store Name": "n"})
    first, second = command("replay", folder), command("replay", folder)
    assert (first.exit_code, second.exit_code, list(servers.iterdir())) == (0, 0, [])
    assert "server's data: Store URL" in first.stdout


@pytest.mark.parametrize("processor", ["MapUDF", "PostFlowUDF"])
def test_a_job_is_replayed_with_its_config_in_a_folder_of_its_own(pulled, tmp_path, processor):
    script = f"""
        from pathlib import Path
        def f({"flowfile, " * (processor == "MapUDF")}root_output_folder, config):
            return str(Path(root_output_folder, config["name"]).write_text("x"))
    """
    servers = tmp_path / "servers"
    job = {"job.id": "may", "job.output.folder": str(servers), "job.config": '{"name": "n"}'}
    folder = pulled(script, more=job, processor=processor, properties={})
    (folder / "flowfiles/001-a.json").write_bytes(pack([FlowFile(b"7", job | {"filename": "a"})]))
    (output,) = replay(folder)["success"]
    assert Path(output.attributes["job.output.folder"], "n").read_text() == "x"
    assert not servers.exists()


def test_a_window_is_over_in_a_replay(pulled):
    script = "def f(orders: list[dict]): return {'total': sum(each['sum'] for each in orders)}"
    folder = pulled(script, processor="ReduceUDF", properties={"Window": "1 day"})
    assert replay(folder)["success"][0].json() == {"total": 4}


def test_a_secret_is_made_up_unless_it_is_given(pulled, command):
    script = "def f(text: str, token): return {'is_real': token == 'the real one'}"
    folder = pulled(script, properties={}, secrets=["token"])
    assert "'token' is sensitive" in command("replay", folder).stderr
    assert replay(folder, None, {"token": "the real one"})["success"][0].json()["is_real"]


def test_a_url_stands_for_a_pool_in_a_test_too(pulled, tmp_path):
    script = "import nifi_udf\ndef f(_, crm: nifi_udf.Database): return crm.query('select 1 as n')"
    folder = pulled(script, properties={})
    result = replay(folder, None, {"crm": f"jdbc:sqlite:{tmp_path}/crm.db"})
    assert result["success"][0].json() == [{"n": 1}]


def test_parameters_in_an_inline_script_are_filled_in(pulled):
    folder = pulled("def f(text: str): return '#{region}'", properties={})
    assert replay(folder)["success"][0].text == "eu"


@pytest.mark.parametrize(
    ("changes", "hint"),
    [
        ({"format": 2, "flowfiles": None}, "has format 2, and this nifi-udf reads format 1"),
        ({"flowfiles": [{"file": "../script.py", "attributes": {}}]}, "is damaged"),
        ({"flowfiles": []}, "nothing to replay"),
        ({"processor": "Named"}, "name its file"),
        ({"services": {"crm": {"type": "DBCPService"}}}, "'crm' is a DBCPService"),
        ({"script": "", "properties": {"Script File": "/no/udf.py"}}, "name your copy"),
    ],
)
def test_what_cannot_be_replayed_is_refused(pulled, command, changes, hint):
    done = command("replay", pulled(**changes))
    assert (done.exit_code, hint in done.stderr) == (2, True), done.stderr
