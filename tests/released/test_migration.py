"""What release 0.1.0 kept elsewhere moves to NiFi's state directory."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import sqlite3
import stat
import sys
import tempfile
from pathlib import Path

import pytest

from nifi_udf.core.migration import copy_state
from nifi_udf.host.state_directory import state_folder_of
from nifi_udf.kinds.jobs.default_folder import move_old_folder
from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import feed
from nifiapi_shim.live import LiveRunner
from nifiapi_shim.merging import merge
from tests.released.write import ROOT_MARK, copy_replacing, runner

STORED = Path(__file__).with_name("0.1.0")
IDENTIFIER = "0193a7c2-0194-1000-5d3e-7f1b2c9a4e60"
forks = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def is_killed(work, at):
    """Run `work` in a child, which is killed just before its operation number `at` on a file."""
    if not (pid := os.fork()):
        operations = itertools.count()

        def watch(event, arguments):
            is_on_a_file = event.startswith(("open", "os.", "shutil.", "sqlite3."))
            if is_on_a_file and event != "os.kill" and next(operations) == at:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(watch)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def files_in(folder):
    files = filter(Path.is_file, folder.rglob("*"))
    return {str(each.relative_to(folder)): each.read_bytes() for each in files}


def stores_in(folder):
    def dump(file):
        with contextlib.closing(sqlite3.connect(file)) as database:
            return [*database.execute("PRAGMA user_version"), *database.iterdump()]

    return {file.name: dump(file) for file in folder.glob("stores/*.sqlite")}


def write_old_job(temporary, identifier=IDENTIFIER):
    """The stored job, as if it had run with no Output Folder."""
    old = temporary / f"nifi-udf-{identifier}"
    copy_replacing(STORED / "jobs", old, f"{ROOT_MARK}/jobs", str(old))
    return old


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(folder := tmp_path / "tmp"))
    monkeypatch.setenv("NIFI_UDF_STATE_DIR", str(tmp_path / "state"))
    folder.mkdir()
    return folder


@forks
def test_stores_survive_a_kill_at_any_point(tmp_path):
    old, new = shutil.copytree(STORED / "state", tmp_path / "old"), tmp_path / "new"
    (old / "scripts/hash").mkdir(parents=True)
    (old / "scripts/hash/script.py").write_text("pass")
    expected = stores_in(old)
    assert len(expected) == 4
    for at in itertools.count():
        killed = is_killed(lambda: copy_state(old, new), at)
        copy_state(old, new)
        assert stores_in(new) == stores_in(old) == expected, at
        assert files_in(new / "scripts") == {"hash/script.py": b"pass"}
        assert {each.name for each in new.iterdir()} == {".lock", "layout", "scripts", "stores"}
        shutil.rmtree(new)
        if not killed:
            break
    assert at > 20


def test_writes_that_are_still_in_the_write_ahead_log_come_along_and_only_once(tmp_path):
    old, new = shutil.copytree(STORED / "state", tmp_path / "old"), tmp_path / "new"
    (old / "stores/damaged.sqlite").write_bytes(b"not a database" * 100)
    with contextlib.closing(sqlite3.connect(old / "stores/processor-counter.sqlite")) as database:
        database.executescript("CREATE TABLE early (a)")
        assert (old / "stores/processor-counter.sqlite-wal").stat().st_size
        assert copy_state(old, new)
        database.executescript("CREATE TABLE late (a)")
    assert not copy_state(old, new)
    assert (new / "stores/damaged.sqlite").read_bytes() == b"not a database" * 100
    (new / "stores/damaged.sqlite").unlink()
    copied = str(stores_in(new))
    assert ("TABLE early" in copied, "TABLE late" in copied) == (True, False)


@forks
@pytest.mark.parametrize("reboots", [False, True])
def test_a_jobs_folder_survives_a_kill_at_any_point(temporary, tmp_path, reboots):
    new = tmp_path / "state/jobs" / IDENTIFIER
    copy_replacing(STORED / "jobs", tmp_path / "expected", f"{ROOT_MARK}/jobs", str(new))
    for at in itertools.count():
        old = write_old_job(temporary)
        untouched = files_in(old)
        killed = is_killed(lambda: move_old_folder(IDENTIFIER), at)
        if reboots and (old.is_symlink() or files_in(old) != untouched):
            shutil.rmtree(temporary)  # from now on the move can't rest on the old files
            temporary.mkdir()
        move_old_folder(IDENTIFIER)
        assert files_in(new) == files_in(tmp_path / "expected"), at
        assert {each.name for each in new.parent.iterdir()} == {".lock", IDENTIFIER}
        if not reboots:
            assert [each.resolve() for each in temporary.iterdir()] == [new]
        old.unlink(missing_ok=True)
        shutil.rmtree(new.parent)
        if not killed:
            break
    assert at > 20


def test_a_job_in_the_old_default_folder_resumes(temporary, tmp_path):
    write_old_job(temporary)
    begin = runner("PreFlowUDF", IDENTIFIER, {"Script": "def begin(): pass"})
    (trigger,) = feed(begin, [FlowFile(b"", {"job.id": "may", "job.resume": "true"})])["success"]
    assert trigger.attributes["job.output.folder"] == f"{tmp_path}/state/jobs/{IDENTIFIER}/may"
    listed = feed(Runner("MapUDF", {"Script": "from nifi_udf import job_files"}), [trigger])
    assert [each.attributes["job.file"] for each in listed["released"]] == ["bad.txt", "worse.txt"]


def test_records_that_were_queued_at_the_upgrade_find_their_job(temporary, tmp_path):
    job = json.loads((write_old_job(temporary) / "may/job.json").read_text())["attributes"]
    record = FlowFile(b"late", job | {"job.file": "late.txt"})
    end = Runner("PostFlowUDF", {"Script": "def end(config): assert config['rate'] == '7'"})
    results = feed(end, [merge([record])])["success"][0].json()["results"]
    files = [Path(each["records"][0]["ibocr_full_path"]) for each in results.values()]
    assert sorted(each.read_text() for each in files) == ["fine", "late", "unread", "unread"]
    assert all(each.is_relative_to(tmp_path / "state") for each in files)


@pytest.mark.parametrize(
    ("directory", "expected"),
    [
        ("./state/local", "state/nifi-udf"),  # as shipped; Docker has a volume on `state`
        ("./repositories/state", "repositories/state/nifi-udf"),
        ("/data/nifi-state", "/data/nifi-state/nifi-udf"),
    ],
)
def test_the_state_folder_follows_the_local_provider(write, tmp_path, directory, expected):
    key = "nifi.state.management.provider.local"
    write("conf/nifi.properties", f"{key} = ours\r\n#{key}=other\r\n")
    providers = "".join(
        f'<local-provider><id>{name}</id><property name="Directory">{path}</property>'
        "</local-provider>"
        for name, path in (("other", "./other"), ("ours", directory))
    )
    write("conf/state-management.xml", f"<stateManagement>{providers}</stateManagement>")
    assert state_folder_of(tmp_path, "conf/nifi.properties") == tmp_path / expected


@pytest.mark.nifi
def test_nifi_keeps_stores_outboxes_and_jobs_in_its_state_directory(nifi_server):
    """The fixture starts the server with the stored state in its user's folder."""
    folder = nifi_server.work_dir / "repositories/state/nifi-udf"
    script = """
from nifi_udf import Reader
def begin():
    store.insert("numbers", numbers := [each.payload for each in Reader.connect(topic="numbers")])
    assert numbers == [1, 2, 3]
"""
    with LiveRunner(nifi_server, "PreFlowUDF", {"Script": script, "Store Name": "moved"}) as begin:
        (first,) = feed(begin, [FlowFile(b"", {})])["success"]
        output_folder = Path(first.attributes["job.output.folder"]).parent
        assert output_folder.parent == folder / "jobs"
        shutil.rmtree(output_folder)
        old = write_old_job(nifi_server.temp_dir, output_folder.name)
        assert feed(begin, [FlowFile(b"", {"job.id": "may", "job.resume": "true"})])["success"]
        assert old.resolve() == output_folder
    source = {"Script": "def process(): yield Message(1); yield Message(2)"}
    with LiveRunner(nifi_server, "MessageSource", source) as poll:
        assert poll.run()["success"]
    names = [each.name for each in folder.glob("stores/*.sqlite")]
    assert any("moved" in name for name in names)
    assert "outbox-poller.sqlite" in names
    assert sum(name.startswith("outbox-") for name in names) > 1
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
