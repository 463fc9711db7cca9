"""A generated processor against MapUDF, and five steps in a StepGroup against five in a row."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bench_map import kilobytes
from benchmarks.harness import Figure, Track, median_seconds, require
from nifiapi_shim.live import Server

STEPS = """
from typing import Annotated
from nifi_udf import PipelineStepResponse, StepParameter, step_function, step_object

@step_object
class Steps:
    @step_function("6c1d0a4e-95b2-4f70-8d3a-b7e4f2c85091")
    @staticmethod
    def add_mark(data: Annotated[bytes, StepParameter(content=True)], mark: str):
        return PipelineStepResponse(data.upper() + mark.encode(), {"mark": mark})
"""
MAP = """
from nifi_udf import Output

def add_mark(data: bytes, mark: str):
    return Output(data.upper() + mark.encode(), {"mark": mark})
"""
MARKS = "12345"


def measure(server: Server) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "marks.py").write_text(STEPS)
        for arguments in ("generate marks.py --out marks", "nar marks --out marks.nar"):
            command = [Path(sys.executable).with_name("nifi-udf"), *arguments.split()]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        server.api.upload_nar(Path(folder, "marks.nar"))

    with server.api.root.add_group("steps") as group:
        udf = group.add_processor("MapUDF", {"Script": MAP, "mark": "1"})
        generated = group.add_processor("AddMark", {"mark": "1"})
        chain = [group.add_processor("AddMark", {"mark": mark}) for mark in MARKS]
        grouped = group.add_processor("StepGroup", {"Script": STEPS, "Pipeline": pipeline()})
        seconds = median_seconds(
            {
                "MapUDF": timed(Track(group, udf), "1", 20_000),
                "generated": timed(Track(group, generated), "1", 20_000),
                "five processors": timed(Track(group, *chain), MARKS, 10_000),
                "StepGroup of five": timed(Track(group, grouped), MARKS, 20_000),
            },
            rounds=6,  # each is short, and the ratios are close to their targets
        )
    for name, each in seconds.items():
        yield Figure(f"1 KB: {name}", 1 / each, "FlowFiles/s")
    for name, peer, target in (
        ("generated", "MapUDF", 0.9),
        ("StepGroup of five", "five processors", 3),
    ):
        yield Figure(f"1 KB: {name} / {peer}", seconds[peer] / seconds[name], at_least=target)


def pipeline() -> str:
    steps = [
        {
            "id": mark,
            "stepId": "add_mark",
            "params": [{"name": "mark", "value": mark}],
            "nextStepId": MARKS[index + 1 : index + 2],
        }
        for index, mark in enumerate(MARKS)
    ]
    return json.dumps({"steps": steps})


def timed(track: Track, marks: str, count: int) -> Callable[[], float]:
    """Gives a run's seconds per input, once its outputs are found to be right."""
    inputs = kilobytes(count)
    expected = sorted(each.content.upper() + marks.encode() for each in inputs)

    def run() -> float:
        seconds, outputs = track.run(inputs)
        require(sorted(each.content for each in outputs) == expected, "wrong content")
        require(all(each.attributes["mark"] == marks[-1] for each in outputs), "wrong attributes")
        return seconds / count

    return run
