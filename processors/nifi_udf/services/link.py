"""A socket to Services.java, which any process of a processor can open.

A request and its reply are one line of JSON each. Java reports an error's facts, and this side
says whether they mean an outage.
"""

import json
import re
import socket
from typing import Any

from nifi_udf.core.errors import ServiceError, Unavailable

# By SQLSTATE: no connection, no login, a read-only standby, a deadlock or a conflict, no
# resources, a lock that isn't free, a shutdown, a fault of the system.
_OUTAGE_STATES = ("08", "28", "25006", "40001", "40003", "40P01", "53", "55P03", "57P0", "58")
_OUTAGE_IN_SQLITE = re.compile(r"\[SQLITE_(BUSY|LOCKED|IOERR|FULL|CANTOPEN|NOMEM|READONLY)")
_OUTAGE_CLASSES = {
    "java.io.EOFException",
    "java.io.InterruptedIOException",  # as for any timeout
    "java.net.SocketException",
    "java.net.UnknownHostException",
    "java.net.http.HttpTimeoutException",
    "java.nio.channels.ClosedChannelException",
    "java.sql.SQLRecoverableException",
    "java.sql.SQLTransientConnectionException",
    "org.apache.nifi.controller.service.ControllerServiceDisabledException",
    "org.apache.nifi.processor.exception.TerminatedTaskException",
}
_POOL_IS_EMPTY = "Cannot get a connection, pool error"  # as a lookup on a database reports it

_idle: dict[str, list["Link"]] = {}  # by address


class Link:
    """`address` is a port on loopback and a token, with a space between."""

    def __init__(self, address: str) -> None:
        self._address = address
        if not address:
            raise ServiceError("Controller services can be used only while the processor runs")
        port, token = address.split()
        try:
            self._socket = socket.create_connection(("127.0.0.1", int(port)))
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._socket.settimeout(None)  # whatever default a script has set
            self._socket.sendall(token.encode())
        except OSError as error:
            raise Unavailable(f"NiFi's controller services are out of reach: {error}") from None
        self._replies = self._socket.makefile("rb", 1 << 16)

    @classmethod
    def take(cls, address: str) -> "Link":
        try:
            return _idle.setdefault(address, []).pop()
        except IndexError:
            return cls(address)

    def give_back(self) -> None:
        if not self._replies.closed and (idle := _idle.get(self._address)) is not None:
            idle.append(self)
        else:
            self.close()

    def close(self) -> None:
        """Java then rolls back."""
        self._replies.close()
        self._socket.close()

    def request(self, subject: str, *request: Any) -> Any:
        """Raises Unavailable or ServiceError, whose message names the `subject`."""
        line = f"{json.dumps(request)}\n".encode()
        try:
            self._socket.sendall(line)
            succeeded, answer = json.loads(self._replies.readline())
        except BaseException as error:
            self.close()
            if isinstance(error, OSError | ValueError):
                raise Unavailable(f"NiFi has closed the way to {subject}") from None
            raise
        if not succeeded:
            raise _error(subject, request[0], **answer)
        return answer


def close_links(address: str) -> None:
    for link in _idle.pop(address, ()):
        link.close()


def _error(
    subject: str, request: str, causes: list[Any], enabled: bool, connecting: bool, connected: bool
) -> Exception:
    if not enabled:
        return Unavailable(f"The controller service of {subject} is disabled")
    classes = {name for names, _, _ in causes for name in names}
    state = next((each for _, _, each in causes if each), "")
    messages = [message or names[0] for names, message, _ in causes]
    # A wrapper often repeats its cause's message.
    text = ": ".join(
        each
        for at, each in enumerate(messages)
        if not any(each.endswith(later) for later in messages[at + 1 :])
        and not any(each in earlier and not earlier.endswith(each) for earlier in messages[:at])
    )
    if (
        not connected
        # With no cause, it is a pool that chooses by an attribute which this input lacks.
        or (connecting and (len(causes) > 1 or "java.sql.SQLException" in classes))
        or request == "cache"  # whose keys and values can't be wrong
        or state.startswith(_OUTAGE_STATES)
        or classes & _OUTAGE_CLASSES
        or _OUTAGE_IN_SQLITE.match(messages[-1])
        or any(each.startswith(_POOL_IS_EMPTY) for each in messages)
    ):
        return Unavailable(f"{subject} can't be used now: {text}")
    return ServiceError(f"{subject}: {text}", state, classes)
