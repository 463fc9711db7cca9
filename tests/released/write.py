"""Writes what a release stores, for later ones to open, and holds the flows that the tests share.

Run it with that release's Python: `python tests/released/write.py RELEASES_CHECKOUT NEW_FOLDER`.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import chain, feed
from nifiapi_shim.merging import batch_output, defragment

ROOT_MARK = "@ROOT@"  # stands for the folder in which a job ran
VALUES = {"text": "größe", "number": 2**70, "nested": {"a": [1.5, None, True]}, "bytes": b"\0\xff"}
COUNT = f"""
def count(text: str):
    for key, value in {VALUES!r}.items():
        store.insert_if_absent(key, value)
    store.insert_if_absent("expiring", 1, ttl=100 * 365 * 86400)
    return [store.insert_if_absent(text, True), store.increment("count")]
"""
POLL = """
def process():
    for _ in range(3):
        yield Message(store.increment("n"), {"from": "poll"})
"""
JUDGE = """
def judge(text: str, CONFIG):
    return f"rate {CONFIG['rate']}" if text == "unread" else None
"""


def runner(processor, identifier, properties):
    """With a fixed identifier, since that names a processor's files."""
    with patch("nifiapi_shim.java.node.uuid4", return_value=identifier):
        return Runner(processor, properties)


def count(*texts, script=COUNT):
    """Each text is also its FlowFile's uuid, so a repeat is a FlowFile that NiFi delivers again."""
    counter = runner("MapUDF", "counter", {"Script": script})
    for text in texts:
        with patch("nifiapi_shim.java.record.uuid4", return_value=text):
            counter.enqueue(text)
    return counter.run()


def poll(triggers):
    retained = {"Retain Topic": "numbers", "Retain Age": "36500 days", "Poll Interval": "1 hour"}
    return runner("MessageSource", "poller", {"Script": POLL, **retained}).run(triggers=triggers)


def run_job(root, trigger):
    """Holds each file that says 'unread', and gives the job's results."""
    folders = {"Input Folder": root / "in", "Output Folder": root / "jobs"}
    begin = Runner("PreFlowUDF", {"Script": "def begin(): pass", "rate": "7", **folders})
    files, results = (
        Runner("MapUDF", {"Script": f"from nifi_udf import {name}"})
        for name in ("job_files", "job_results")
    )
    end = Runner("PostFlowUDF", {"Script": "def end(): pass"})
    _, listed = chain([FlowFile(b"", {"job.id": "may", **trigger})], begin, files)
    checked = feed(
        Runner("CheckpointUDF", {"Script": JUDGE}), listed["success"] + listed["released"]
    )
    done = batch_output(listed["original"] + checked["success"] + checked["held"])
    return chain(done, results, defragment, end)[-1]["success"][0].json()


def write(checkout, target):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        os.environ["NIFI_UDF_STATE_DIR"] = str(target / "state")
        with patch("nifi_udf.storage.sqlite.NOTE_SECONDS", 100 * 365 * 86400):
            count("a", "b")
            poll(triggers=1)
        (root / "in").mkdir()
        for name, text in {"good.txt": "fine", "bad.txt": "unread", "worse.txt": "unread"}.items():
            (root / "in" / name).write_text(text)
        run_job(root, {})
        copy_replacing(root / "jobs", target / "jobs", scratch, ROOT_MARK)
    shutil.make_archive(target / "flows", "zip", checkout / "nifi-conf/flows")


def copy_replacing(source, target, old, new):
    shutil.copytree(source, target)
    for file in filter(Path.is_file, target.rglob("*")):
        file.write_text(file.read_text().replace(old, new))


if __name__ == "__main__":
    write(*(Path(each).resolve() for each in sys.argv[1:]))
