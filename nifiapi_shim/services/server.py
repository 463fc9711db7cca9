"""The twin of Services.java."""

import contextlib
import hmac
import json
import socket
import threading
from typing import Any

from nifiapi_shim.java.contexts import ProcessContext
from nifiapi_shim.java.objects import JavaObject
from nifiapi_shim.services.session import Grant, ServiceSession


class Services(JavaObject):
    def __init__(self) -> None:
        self._open: dict[str, _Server] = {}

    def open(self, token: str, pid: int, context: ProcessContext, log: Any, names: str) -> int:
        services = {n: context.getProperty(n).asControllerService() for n in names.splitlines()}
        given = context._configuration._given
        ids = {name: next(n for n in services if given[n] == given[name]) for name in services}
        self._open[token] = server = _Server(token, Grant(services, ids, log))
        return server.port

    def mismatched(self, context: object) -> None:
        """Here a property's own validation has refused such a service."""

    def close(self, token: str) -> None:
        self._open.pop(token).close()


class _Server:
    def __init__(self, token: str, grant: Grant) -> None:
        self._token, self._grant = token.encode(), grant
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._links: dict[socket.socket, threading.Thread] = {}
        self._is_closed = False
        self._accepting = threading.Thread(target=self._accept, daemon=True)
        self._accepting.start()

    def close(self) -> None:
        self._is_closed = True
        socket.create_connection(("127.0.0.1", self.port)).close()  # wakes the listener
        self._accepting.join()
        for link, thread in self._links.items():
            with contextlib.suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)
            thread.join(5)

    def _accept(self) -> None:
        with self._listener:
            while not self._is_closed:
                link, _ = self._listener.accept()
                self._links[link] = threading.Thread(target=self._serve, args=[link], daemon=True)
                self._links[link].start()

    def _serve(self, link: socket.socket) -> None:
        session = ServiceSession(self._grant)
        with contextlib.suppress(OSError), link, link.makefile("rb") as requests:
            if not hmac.compare_digest(requests.read(len(self._token)), self._token):
                return
            try:
                for line in requests:
                    try:
                        reply = json.dumps([True, session.answer(*json.loads(line))])
                    except Exception as error:
                        reply = json.dumps([False, session.describe(error)])
                    link.sendall(f"{reply}\n".encode())
            finally:
                session.rollback()
