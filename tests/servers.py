"""A Redis, a Ray and an HTTPS server on loopback."""

import contextlib
import http.server
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tempfile
import threading
import uuid
from pathlib import Path

import psutil
import pytest
import redis
import trustme

from nifiapi_shim.live import wait_for

# Set this early, so that a NiFi server inherits it too.
os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=uuid.uuid4().hex)
os.environ.update(
    RAY_CLIENT_RECONNECT_GRACE_PERIOD="5", RAY_gcs_rpc_server_reconnect_timeout_s="20"
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Redis:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.address = f"127.0.0.1:{self._port}"
        self.url = f"redis://{self.address}/0"
        self.client = redis.Redis.from_url(self.url)

    def start(self):
        program = shutil.which("redis-server") or shutil.which("valkey-server")
        if not program:
            pytest.skip("needs redis-server or valkey-server")
        options = {"port": self._port, "bind": "127.0.0.1"}
        flags = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
        self._process = subprocess.Popen(
            [program, *flags, "--save", ""], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        wait_for(lambda: _listens(self._port), "Redis")

    def stop(self):
        self.client.close()
        self._process.kill()
        self._process.wait()


@pytest.fixture
def redis_server(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


_CLUSTER = """
import sys
from ray.cluster_utils import Cluster

node = dict(num_cpus=1, object_store_memory=100_000_000, node_ip_address="127.0.0.1")
head = dict(node, include_dashboard=False, gcs_server_port={}, ray_client_server_port={})
cluster = Cluster(initialize_head=True, head_node_args=head)
for _ in range({} - 1):
    cluster.add_node(**node)
print("ready", flush=True)
sys.stdin.read()
cluster.shutdown()
"""


class Ray:
    """A cluster that probes for no cloud and no public address. It can start again."""

    def __init__(self, nodes=1, client=False):
        port, client_port = free_port(), free_port() if client else None
        self.address = f"ray://127.0.0.1:{client_port}" if client else f"127.0.0.1:{port}"
        self._command = [sys.executable, "-c", _CLUSTER.format(port, client_port, nodes)]
        self._port = client_port or port
        self._stack = contextlib.ExitStack()

    def start(self):
        home = self._stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        environment = os.environ | {
            "GRPC_ENABLE_FORK_SUPPORT": "0",  # or a client's server may crash: Ray's issue 63202
            "HOME": home,
            "RAY_TMPDIR": home,
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = subprocess.Popen(self._command, env=environment, **pipes)
        self._stack.enter_context(process)
        self._stack.callback(_kill_with_children, psutil.Process(process.pid))
        assert "ready\n" in process.stdout
        wait_for(lambda: _listens(self._port), "Ray")

    def stop(self):
        self._stack.close()


def _kill_with_children(parent):
    processes = [parent, *parent.children(recursive=True)]
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(processes, timeout=5)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A certificate authority that this process and its children trust, besides the usual."""
    made, bundle = trustme.CA(), tmp_path_factory.mktemp("authority") / "bundle.pem"
    usual = ssl.create_default_context().get_ca_certs(binary_form=True)
    bundle.write_text(
        "".join(map(ssl.DER_cert_to_PEM_cert, usual)) + made.cert_pem.bytes().decode()
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SSL_CERT_FILE", str(bundle))
        yield made


class Site(http.server.ThreadingHTTPServer):
    """Answers every request with `status`, `headers` and `body`, or by calling `body`."""

    def __init__(self, authority):
        super().__init__(("127.0.0.1", 0), _Handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"https://{self.address}/brick.py"
        self.status, self.headers, self.body, self.logins = 200, {}, b"", []
        self.paths = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that refuses an answer hangs up."""


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.logins.append(self.headers["Authorization"])
        site.paths.append(self.path)
        self.send_response(site.status)
        for name, value in site.headers.items():
            self.send_header(name, value)
        self.end_headers()
        site.body(self.wfile) if callable(site.body) else self.wfile.write(site.body)

    def do_HEAD(self):
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(authority):
    server = Site(authority)
    yield server
    server.stop()
