import ast

import pytest

from nifi_udf.core.settings import Settings
from nifi_udf.host.inference import infer_processor
from nifi_udf.kinds.messages.shape import consumes, produces

CONNECT = "from workflow import Consumer\nc = Consumer.connect()\n"
PRODUCER = "from workflow import Producer\np = Producer.connect()\n"
PROCESS = "def process(msg): ...\n"


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (CONNECT + "for m in c: ...", True),
        (CONNECT + PROCESS + "for n, m in enumerate(c): process(m)", True),
        (CONNECT + PROCESS + "def main():\n while True: c.ack(next(c))\nmain()", True),
        (PROCESS + "import workflow as w\nwith w.Consumer.connect() as c:\n for m in c: ...", True),
        (PROCESS + "from nifi_udf import Consumer as C\nfor m in C.connect(): ...", True),
        ("from workflow import *\nfor m in Consumer.connect(): ...", True),
        (CONNECT + PROCESS + "for n in range(3): ...", False),
        ("from workflow import *\ndef other(msg): ...", False),
        (PROCESS + "from confluent_kafka import Consumer\nfor m in Consumer(): m.ack()", False),
    ],
)
def test_consumes(script, expected):
    assert consumes([ast.parse(script)], "process") is expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (PRODUCER + "while True: p.produce(1)", True),
        (PRODUCER + "def process(): p.produce(1)\nwhile True: process()", True),
        (PRODUCER + PROCESS, False),
        ("from confluent_kafka import Producer\nProducer().produce(1)", False),
    ],
)
def test_produces(script, expected):
    assert produces([ast.parse(script)], "process") is expected


@pytest.mark.parametrize(
    ("script", "expected"),
    [(PROCESS, "MessageTransform"), ("def process(text: str): ...", "MapUDF")],
)
def test_the_command_line_infers_the_processor(script, expected):
    assert infer_processor(Settings({"Script": script})) == expected
