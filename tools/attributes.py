"""What the attributes mean. Which there are is read from the library's source."""

import ast
import re

from nifi_udf.host.bundle import LIBRARY

_NAME = re.compile(
    r"(udf|job|checkpoint|reduce|message|fragment|segment|window)(\.[a-z_]+)+"
    r"|mime\.type|record\.count|partition\."
)
_FILES = {"job.json"}

MEANINGS = {
    "checkpoint.name": "The checkpoint that held the record.",
    "checkpoint.reasons": "Why the record is held, as a JSON list.",
    "fragment.count": "How many outputs a many-output function gave for the input.",
    "fragment.identifier": "The same on all of those outputs.",
    "fragment.index": "The output's place among them, from 0.",
    "job.can_resume": "After PostFlowUDF: whether a record is held.",
    "job.config": "PreFlowUDF's Config and dynamic properties, less the sensitive ones, as JSON.",
    "job.count": "How many results a run has.",
    "job.file": "A file's path below the job's input folder.",
    "job.id": "The job's name. A trigger may bring its own.",
    "job.input.folder": "The job's INPUT_FOLDER.",
    "job.output.folder": "The job's ROOT_OUTPUT_FOLDER.",
    "job.resume": "Set it to true on a trigger to release the job's held records.",
    "job.run": "Tells one run of a job from the next.",
    "job.trigger": "Tells the unchanged trigger from a record.",
    "message.timestamp": "When MessageSource made the message, in seconds since 1970.",
    "mime.type": "The content's type, where it is known.",
    "partition.COLUMN": "The partition's key, when TableUDF gives a FlowFile for each.",
    "record.count": "The number of rows or JSON records, where it is known.",
    "reduce.key": "The key of the group that was reduced.",
    "reduce.members": "How many members of a window had that key.",
    "segment.original.filename": "The filename of a fragment's input.",
    "udf.error.location": "The script's file and line, after an error.",
    "udf.error.message": "The error's message.",
    "udf.error.type": "The exception's class.",
    "udf.filtered": "Marks a fragment or a job's record that gave no output, for after a merge.",
    "udf.held.members": "How many members of a merged FlowFile were left out as held.",
    "udf.name": "The function's name.",
    "udf.relationship": "Inside a packaged output: the relationship that it is meant for.",
    "udf.decimal.unknown": "`true` for CSV with commas that passes on the like of 1.250 in doubt.",
    "udf.escaped.count": "How many cells of a CSV output got an apostrophe, as they were formulas.",
    "udf.skipped.count": "How many of a table's rows were skipped.",
    "udf.skipped.members": "How many members were left out under Failed Members = Skip.",
    "udf.skipped.partitions": "How many of a table's partitions were skipped.",
    "udf.store.visits": "How many calls wrote to a store for this FlowFile.",
    "udf.version": "The function's version, by default a hash of its code.",
    "window.end": "When the window ended, in ISO 8601 and UTC.",
    "window.failed.members": "How many of the window's members didn't parse, or had no key.",
    "window.late": "True if the window had been reduced before these members came.",
    "window.start": "When the window began, in ISO 8601 and UTC.",
}


def in_source() -> list[str]:
    strings = {
        node.value
        for file in LIBRARY.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    }
    names = filter(_NAME.fullmatch, strings - _FILES)
    return sorted(f"{name}COLUMN" if name.endswith(".") else name for name in names)
