"""Lets a test see each call, and hold one. A key is LANE.ROUND.NUMBER."""

import json
import os
import time
from pathlib import Path

from nifi_udf import store

EDITION = 1
CONTROL = Path(os.environ["FAULTS_CONTROL"])


def visit(key):
    lane, round_name, number = key.split(".")
    is_new = store.insert_if_absent(key)
    store.increment(round_name)
    folder = CONTROL / lane / round_name
    with (folder / "calls").open("a") as calls:
        calls.write(json.dumps([int(number), os.getpid(), EDITION, is_new]) + "\n")
    while int(number) >= int((folder / "gate").read_text()):
        time.sleep(0.05)
    return f"seen {key}"
