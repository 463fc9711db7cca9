"""Keeps rigs between runners, because a new one costs a Python process."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from weakref import WeakKeyDictionary

from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.rig import Rig
from nifiapi_shim.live.server import Server

MAX_IDLE = 8

# A server's process id, and the rigs that are idle in that process, the last used at the end.
_pools: WeakKeyDictionary[Server, tuple[int, list[Rig]]] = WeakKeyDictionary()


def acquire(
    server: Server, type_name: str, properties: Mapping[str, str], sensitive: Collection[str]
) -> Rig:
    idle = _idle_rigs(server)
    candidates = [rig for rig in reversed(idle) if rig.type_name == type_name]
    if not candidates:
        return Rig(server.api, type_name)
    fitting = (rig for rig in candidates if rig.subject.accepts(properties, sensitive))
    rig = next(fitting, candidates[0])
    idle.remove(rig)
    return rig


def release(server: Server, rig: Rig) -> None:
    rig.subject.park()
    rig.inherited = rig.subject.has_run
    idle = _idle_rigs(server)
    for other in idle:
        other.pause()
    idle.append(rig)
    if len(idle) > MAX_IDLE:
        idle.pop(0).remove()


def _idle_rigs(server: Server) -> list[Rig]:
    pid, idle = _pools.get(server, (None, []))
    if pid != server.pid:
        # A killed NiFi loses its last changes to the flow, so these may not be as we left them.
        for rig in idle:
            with suppress(NiFiError):
                rig.remove()
        idle = []
        _pools[server] = server.pid, idle
    return idle
