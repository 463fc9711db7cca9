"""Each test here holds the shim and, with --nifi, a real server against the same recording.

`RECORD=1 pytest --nifi -m nifi tests/shim/differential` takes the recordings from the server.
"""

import json
import os
import re
from pathlib import Path

import pytest

HERE = Path(__file__).parent
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@pytest.fixture
def agree(request, backend):
    """Checks named observations against the test's recording."""
    file = HERE / "recorded" / f"{request.node.originalname.removeprefix('test_')}.json"

    def check(observations):
        text = json.dumps(observations, ensure_ascii=False).replace(str(HERE), "HERE")
        seen = json.loads(text)
        if backend == "nifi" and os.environ.get("RECORD"):
            lines = [json.dumps({k: v}, ensure_ascii=False)[1:-1] for k, v in seen.items()]
            file.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        recorded = json.loads(file.read_text())
        assert seen.keys() == recorded.keys()
        differences = [
            f"{name}\n  {backend}: {value!r}\n  recorded: {recorded[name]!r}"
            for name, value in seen.items()
            if value != recorded[name]
        ]
        assert not differences, "\n".join(differences)

    return check


@pytest.fixture
def probe(new_runner, backend):
    """Makes a runner for one of the processors in `extensions`."""

    def make(name, *arguments, **options):
        processor = name if backend == "nifi" else HERE / "extensions" / f"{name}.py"
        return new_runner(processor, *arguments, **options)

    return make


@pytest.fixture
def outcomes():
    """Gives, for each input's filename, what left where, without the random identifiers."""

    def of(result, read=lambda flowfile: flowfile.content.decode(errors="backslashreplace")):
        found = {}
        for place, flowfiles in [*result.transferred.items(), ("queued", result.queued)]:
            for each in flowfiles:
                attributes = {k: UUID.sub("UUID", v) for k, v in sorted(each.attributes.items())}
                name = attributes.pop("filename")
                assert (attributes.pop("uuid"), attributes.pop("path")) == ("UUID", "./")
                found.setdefault(name, []).append([place, read(each), attributes])
        return {name: sorted(found[name], key=repr) for name in sorted(found)}

    return of
