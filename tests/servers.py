"""A Redis and an HTTPS server on loopback, as fixtures."""

import http.server
import shutil
import socket
import ssl
import subprocess
import threading

import pytest
import redis
import trustme

from nifiapi_shim.live import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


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
        wait_for(self._listens, "Redis")

    def stop(self):
        self.client.close()
        self._process.kill()
        self._process.wait()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


@pytest.fixture
def redis_server(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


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

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(authority):
    server = Site(authority)
    yield server
    server.stop()
