import contextlib
import tempfile
import textwrap

import pytest

from nifi_udf.calling.results import Results
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import Input
from nifi_udf.kinds.tables.kind import TABLE
from nifi_udf.kinds.tables.properties import PROPERTIES

PRELUDE = "import pyarrow as pa, pyarrow.compute as pc; from nifi_udf import *\n"


@pytest.fixture(scope="module")
def load():
    """Builds the Udf of a script, with no processor around it."""
    stack = contextlib.ExitStack()

    def load_script(text, properties=None, sensitive=()):
        values = properties or {}
        dynamic = (
            values.keys()
            - {each.name for each in PROPERTIES}
            - {"Function", "Config", "Concurrent Calls"}
        )
        values = values | {"Script": PRELUDE + textwrap.dedent(text)}
        settings = Settings(values, tuple(dynamic), sensitive=sensitive)
        return stack.enter_context(TABLE.load(settings, {}))

    with stack:
        yield load_script


@pytest.fixture(scope="module")
def run(load):
    """Gives a script's outputs for one input, or raises what would fail it."""

    def run_script(text, content, filename="in.csv", properties=None, attributes=(), **options):
        udf = load(text, properties, **options)
        flowfile = FlowFile(content, {"filename": filename, **dict(attributes)})
        with tempfile.TemporaryFile() as file:
            results = Results(udf, flowfile, spool := Spool(file), 1000)
            emissions = results.read(udf.call(Input(flowfile, {}))).emissions
            spool.flush()
            return [FlowFile(Span(file, e.offset, e.size).read(), e.attributes) for e in emissions]

    return run_script
