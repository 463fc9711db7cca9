"""A function's crash, hang or appetite costs one input."""

import pytest

from nifiapi_shim.live import LiveRunner
from tests.support import assert_all_end, error_of, fanned_out, texts

FAULTY = """
    import ctypes, os, time

    def f(text: str):
        if text == "segfault":
            ctypes.string_at(0)
        if text == "hang":
            sum(range(10**15))
        if text == "exit":
            os._exit(7)
        hoard = []
        while text == "hoard":
            hoard.append(b"x" * 2**20)
        return text + "!"
"""


def test_each_fault_costs_only_its_input(run_map, transport):
    inputs = [str(n) for n in range(1000 if transport == "Direct" else 10)]
    for tenth, fault in zip([0, 5, 6, 9], ["segfault", "hang", "hoard", "exit"], strict=True):
        inputs[len(inputs) * tenth // 10] = fault
    result = run_map(FAULTY, *inputs, properties={"Timeout": "2 sec", "Memory Limit": "100 MB"})
    assert sorted(texts(result["success"])) == sorted(f"{n}!" for n in inputs if n.isdecimal())
    assert {each.text: error_of(each)[:2] for each in result["failure"]} == {
        "segfault": ("WorkerCrash", "The call ended Python by signal 11 (Segmentation fault)"),
        "hang": ("TimeoutError", "The call ran past the Timeout of 2 sec"),
        "hoard": ("MemoryError", "The call took more than the Memory Limit of 100 MB"),
        "exit": ("WorkerCrash", "The call ended Python with exit status 7"),
    }
    assert [error_of(each)[2] for each in result["failure"][:2]] == ["Script:5", "Script:7"]


def test_workers_share_a_batch_and_end_with_the_processor(run_map, transport):
    script = """
        import logging, os, subprocess
        from nifi_udf import Output, map_udf

        helper = subprocess.Popen(["sleep", "600"])

        @map_udf(relationships=["odd"])
        def f(text: str, suffix):
            print("printed", 1 / int(text))
            logging.warning("logged %s", text)
            yield Output(attributes={"pids": f"{os.getpid()} {helper.pid}"})
            yield Output(text + suffix, relationship="odd")
    """
    numbers = [str(n) for n in range(9)]
    inputs = [(n, {"n": n}) for n in numbers]
    result = run_map(script, *inputs, properties={"Workers": "2", "suffix": "-${n}"})
    assert texts(fanned_out(result)) == numbers[1:]
    assert texts(fanned_out(result, "odd")) == [f"{n}-{n}" for n in numbers[1:]]
    assert error_of(result["failure"][0])[::2] == ("ZeroDivisionError", "Script:8")
    assert any("printed 0.5" in each.message for each in result.logs)
    assert any("logged 2" in each.message and each.level == "WARN" for each in result.logs)
    pids = {int(pid) for each in fanned_out(result) for pid in each.attributes["pids"].split()}
    assert len(pids) == 4
    assert_all_end(pids)


def test_a_fault_among_overlapping_calls_is_pinned_on_its_input(new_runner):
    script = """
import asyncio, os

async def f(text: str):
    await asyncio.sleep(600 if text == "hang" else 0.01)
    return os.abort() if text == "crash" else text
"""
    runner = new_runner("MapUDF", {"Script": script, "Timeout": "1 sec"})
    for text in ["a", "hang", "b", "crash", "c"]:
        runner.enqueue(text)
    result = runner.run()
    assert texts(result["success"]) == ["a", "b", "c"]
    assert [error_of(each)[0] for each in result["failure"]] == ["TimeoutError", "WorkerCrash"]


def test_a_replacement_worker_runs_the_code_of_the_start(new_runner, write):
    script = """
        import os, pathlib

        def f(text: str):
            if text == "crash":
                pathlib.Path(__file__).write_text("edited, and broken")
                os._exit(1)
            return text
    """
    properties = {"Script File": str(write("udf.py", script)), "Isolation": "Worker"}
    runner = new_runner("MapUDF", properties)
    runner.enqueue("crash")
    runner.enqueue("after")
    assert texts(runner.run()["success"]) == ["after"]


@pytest.mark.nifi
def test_in_process_an_input_that_kills_python_ends_on_failure(nifi_server):
    script = "import ctypes\ndef f(text: str): return text if text != '0' else ctypes.string_at(0)"
    with LiveRunner(nifi_server, "MapUDF", {"Script": script}) as runner:
        runner.patience = 60
        for n in range(20):
            runner.enqueue(str(n))
        result = runner.run()
    assert sorted(map(int, texts(result["success"]))) == list(range(1, 20))
    assert [(each.text, error_of(each)[0]) for each in result["failure"]] == [("0", "WorkerCrash")]
