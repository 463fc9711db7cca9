"""Fills in what a test may leave out of a service on the shim, and a real NiFi needs."""

import contextlib
import io
import socket
import socketserver
import threading
from pathlib import Path

from nifiapi_shim.java.services import CACHE, POOL, URL
from nifiapi_shim.services.maps import put_if_absent
from nifiapi_shim.settings import ControllerService

_DRIVERS = {"sqlite": "org.sqlite.JDBC", "postgresql": "org.postgresql.Driver"}
_ACCEPTED = b"\x14"


class LocalServices:
    """One runner's. It serves the caches that name no server."""

    def __init__(self) -> None:
        self._caches: dict[int, CacheServer] = {}

    def completed(self, service: ControllerService) -> ControllerService:
        properties = {
            name: self.completed(value) if isinstance(value, ControllerService) else value
            for name, value in service.properties.items()
        }
        if service.type == POOL:
            scheme, _, rest = str(properties.get(URL)).removeprefix("jdbc:").partition(":")
            if scheme in _DRIVERS:
                properties.setdefault("Database Driver Class Name", _DRIVERS[scheme])
            if scheme == "sqlite" and rest and not rest.startswith((":", "file:")):
                properties[URL] = f"jdbc:sqlite:{Path(rest).absolute()}"  # NiFi runs elsewhere
        if service.type == CACHE and "Server Hostname" not in properties:
            if (key := id(service.entries)) not in self._caches:
                self._caches[key] = CacheServer(service.entries)
            properties |= {"Server Hostname": "127.0.0.1", "Server Port": self._caches[key].port}
        return ControllerService(service.type, properties)

    def close(self) -> None:
        while self._caches:
            self._caches.popitem()[1].stop()


class CacheServer(socketserver.ThreadingTCPServer):
    """Answers NiFi's map cache client on loopback. NiFi's own server listens on every address."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, entries: dict[bytes, bytes], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _CacheRequests)
        self.entries = entries
        self.port = self.server_address[1]
        self.clients: list[socket.socket] = []
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        for client in self.clients:
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class _CacheRequests(socketserver.StreamRequestHandler):
    server: CacheServer
    rfile: io.BufferedIOBase

    def handle(self) -> None:
        self.server.clients.append(self.connection)
        with contextlib.suppress(OSError):
            self.rfile.read(8)  # "NiFi", and the protocol's version
            self.wfile.write(_ACCEPTED)
            while (answer := self._answer(self._field(2).decode())) is not None:
                is_flag = isinstance(answer, bool)
                self.wfile.write(bytes([answer]) if is_flag else _sized(answer))  # type: ignore[list-item,arg-type]

    def _answer(self, operation: str) -> bool | bytes | None:
        entries = self.server.entries
        if operation == "get":
            return entries.get(self._field(), b"")
        if operation == "containsKey":
            return self._field() in entries
        if operation == "remove":
            return entries.pop(self._field(), None) is not None
        if operation not in ("put", "putIfAbsent", "getAndPutIfAbsent"):
            return None  # the client has closed, or gets an error
        key, value = self._field(), self._field()
        if operation == "put":
            entries[key] = value
            return True
        was_absent = put_if_absent(entries, key, value)
        return was_absent if operation == "putIfAbsent" else b"" if was_absent else entries[key]

    def _field(self, width: int = 4) -> bytes:
        return self.rfile.read(int.from_bytes(self.rfile.read(width), "big"))


def _sized(data: bytes) -> bytes:
    return len(data).to_bytes(4, "big") + data
