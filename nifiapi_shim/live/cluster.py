"""Several real NiFi nodes on one machine."""

import socket
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import httpx
from tenacity import retry, retry_if_exception_message, stop_after_delay, wait_fixed

from nifiapi_shim.live.api import Api
from nifiapi_shim.live.errors import NiFiError, SetupError
from nifiapi_shim.live.server import LOOPBACK, START_TIMEOUT, Server
from nifiapi_shim.live.waiting import wait_for

ZOOKEEPER_PORT = 2181  # as in state-management.xml


class _NodeApi(Api):
    """A heartbeat in the middle of a change makes its node rejoin. NiFi refuses more meanwhile."""

    @retry(
        retry=retry_if_exception_message(match=".* gave 409: .* is currently connecting"),
        wait=wait_fixed(0.5),
        stop=stop_after_delay(START_TIMEOUT),
        reraise=True,
    )
    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        return super().request(method, path, **options)


class Cluster:
    """Each node has a folder in `work_dir`, and begins with no flow. The first runs ZooKeeper.

    Entering starts only that one. Build the flow there and then `complete` the cluster, since a
    node that rejoins amid many changes can miss one.

    NiFi's cluster protocol has no login here, and listens on every interface whatever its
    settings say. So this needs a network namespace that has only loopback: see `unshare --net`.
    """

    def __init__(
        self,
        work_dir: Path,
        extensions: Iterable[Path] = (),
        *,
        size: int = 2,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        if [name for _, name in socket.if_nameindex()] != ["lo"]:
            raise SetupError(
                "A cluster would listen beyond loopback: run it under `unshare --net`."
            )
        self._zookeeper = work_dir.resolve() / "zookeeper.properties"
        folders = list(extensions)
        self.nodes = [
            Server(
                work_dir / f"node-{number}",
                folders,
                fresh=True,
                settings={**self._settings(number), **(settings or {})},
            )
            for number in range(size)
        ]
        for node in self.nodes:
            node.api = _NodeApi(node.url, node.log_path)

    def __enter__(self) -> "Cluster":
        self._zookeeper.parent.mkdir(parents=True, exist_ok=True)
        self._zookeeper.write_text(
            f"clientPortAddress={LOOPBACK}\nclientPort={ZOOKEEPER_PORT}\n"
            "dataDir=./repositories/zookeeper\ntickTime=2000\n"
        )
        self.nodes[0].start()
        self._await_nodes(self.nodes[:1])
        return self

    def __exit__(self, *exception: object) -> None:
        with ExitStack() as stack:
            for node in self.nodes:
                stack.callback(node.stop)

    def complete(self) -> None:
        """Start the nodes that aren't running, and wait until they have joined."""
        for node in self.nodes:
            node.start()
        self._await_nodes(self.nodes)

    def _await_nodes(self, nodes: list[Server]) -> None:
        def have_joined() -> bool:
            with suppress(NiFiError):  # while there is no coordinator
                views = [node.api.get("flow/cluster/summary")["clusterSummary"] for node in nodes]
                return {view["connectedNodeCount"] for view in views} == {len(nodes)}
            return False

        wait_for(have_joined, "the nodes to join the cluster", START_TIMEOUT)

    def _settings(self, number: int) -> dict[str, str]:
        """The namespace is ours alone, so these ports are free."""
        return {
            "nifi.sensitive.props.key": "the same on every node",
            "nifi.cluster.is.node": "true",
            "nifi.cluster.node.address": LOOPBACK,
            "nifi.cluster.node.protocol.port": str(11_443 + number),
            "nifi.cluster.node.read.timeout": "60 sec",
            "nifi.cluster.load.balance.host": LOOPBACK,
            "nifi.cluster.load.balance.port": str(6_342 + number),
            "nifi.cluster.flow.election.max.candidates": "1",
            "nifi.state.management.provider.cluster": "zookeeper",
            "nifi.state.management.embedded.zookeeper.start": str(not number).lower(),
            "nifi.state.management.embedded.zookeeper.properties": str(self._zookeeper),
            "nifi.zookeeper.connect.string": f"{LOOPBACK}:{ZOOKEEPER_PORT}",
        }
