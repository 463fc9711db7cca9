import tempfile
from pathlib import Path


def process(msg):
    with Path(tempfile.gettempdir(), "nifi-udf-orders.txt").open("a") as ledger:
        print(msg.payload["order"], msg.message_id, file=ledger)
