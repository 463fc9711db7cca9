"""NiFi's site-to-site protocol over HTTP: any number of FlowFiles in three requests."""

import tempfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import httpx

from nifiapi_shim.live.components import InputPort, OutputPort, Port
from nifiapi_shim.results import FlowFile

HEADERS = {
    "x-nifi-site-to-site-protocol-version": "1",
    "Content-Type": "application/octet-stream",
}
CONFIRM_TRANSACTION = 12
CHUNK_SIZE = 1 << 20
MAX_IN_MEMORY = 16 << 20
# What NiFi adds to each FlowFile that it receives.
ADDED_ATTRIBUTES = ("s2s.host", "s2s.address")


def send(port: InputPort, flowfiles: Iterable[FlowFile]) -> None:
    """Put FlowFiles into a running remote port, in order, as one transaction."""
    transaction = _begin(port)
    body = _in_chunks(part for flowfile in flowfiles for part in _encode(flowfile))
    port.rest.request("POST", f"{transaction}/flow-files", headers=HEADERS, content=body)
    _commit(port, transaction)


def receive(port: OutputPort) -> list[FlowFile]:
    """Take all that waits at a running remote port, in its queue's order."""
    transaction = _begin(port)
    checksum = 0
    # Without a limit of ours, NiFi ends a transaction after half a second.
    headers = HEADERS | {"x-nifi-site-to-site-batch-count": str(2**31 - 1)}
    with tempfile.SpooledTemporaryFile(MAX_IN_MEMORY) as packets:
        with port.rest.stream("GET", f"{transaction}/flow-files", headers=headers) as response:
            if response.status_code != httpx.codes.ACCEPTED:
                return []
            for chunk in response.iter_bytes():
                checksum = zlib.crc32(chunk, checksum)
                packets.write(chunk)
        _commit(port, transaction, checksum=checksum)
        packets.seek(0)
        return list(_decode(packets))


def _begin(port: Port) -> str:
    transactions = f"data-transfer/{port.path}/transactions"
    location = port.rest.request("POST", transactions, headers=HEADERS).headers["Location"]
    return f"{transactions}/{location.rpartition('/')[2]}"


def _commit(port: Port, transaction: str, **query: int) -> None:
    query["responseCode"] = CONFIRM_TRANSACTION
    port.rest.request("DELETE", transaction, headers=HEADERS, params=query)


def _encode(flowfile: FlowFile) -> Iterator[bytes]:
    yield len(flowfile.attributes).to_bytes(4, "big")
    for pair in flowfile.attributes.items():
        for text in map(str.encode, pair):
            yield len(text).to_bytes(4, "big") + text
    yield flowfile.size.to_bytes(8, "big")
    with flowfile.open() as content:
        yield from iter(partial(content.read, CHUNK_SIZE), b"")


def _in_chunks(parts: Iterable[bytes]) -> Iterator[bytes]:
    """Join small parts, because each chunk of a request costs a system call."""
    chunk = bytearray()
    for part in parts:
        chunk += part
        if len(chunk) >= CHUNK_SIZE:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def _decode(packets: IO[bytes]) -> Iterator[FlowFile]:
    def text() -> str:
        return packets.read(int.from_bytes(packets.read(4), "big")).decode()

    while count := packets.read(4):
        attributes = {text(): text() for _ in range(int.from_bytes(count, "big"))}
        size = int.from_bytes(packets.read(8), "big")
        if size <= MAX_IN_MEMORY:
            yield FlowFile(packets.read(size), attributes)
            continue
        file = tempfile.NamedTemporaryFile(prefix="flowfile-")  # noqa: SIM115 (the FlowFile owns it)
        for offset in range(0, size, CHUNK_SIZE):
            file.write(packets.read(min(CHUNK_SIZE, size - offset)))
        file.flush()
        yield FlowFile(Path(file.name), attributes, owner=file)
