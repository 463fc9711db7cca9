"""Reads from NiFi's REST API, as one user.

Not through nipyapi, which keeps its login and TLS settings in a global that the user's own program
may share, and follows redirects.
"""

import contextlib
import re
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpx

from nifi_udf.core.errors import ScriptError

TOKEN_VARIABLE = "NIFI_TOKEN"
TIMEOUT = 60

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ADDRESS = re.compile(
    r"(?P<server>https?://[^/@?#\s]+(/[^?#\s]*?)?)/nifi/?(\?[^#\s]*)?"
    r"#/process-groups/[\w-]+/Processor/(?P<processor>[\w-]+)(/\w*)?"
)
_FIXES = {
    401: f"set {TOKEN_VARIABLE} to a current access token, or give --cert",
    403: "ask for the policies 'view the component' and 'view the data' on the process group, "
    "and to read its parameter context",
    404: "check the address",
}


class Address(NamedTuple):
    server: str  # with a proxy's path, if there is one
    processor: str

    @classmethod
    def parse(cls, url: str) -> "Address":
        if not (found := _ADDRESS.fullmatch(url.strip())):
            raise ScriptError(  # without the text given, which may hold a password
                "Select the processor on the canvas, and give the browser's address in quotes. "
                "It looks like https://host:8443/nifi/#/process-groups/GROUP/Processor/ID"
            )
        return cls(found["server"], found["processor"])


class Refused(ScriptError):
    """NiFi has answered, but not with what was asked for."""

    def __init__(self, response: httpx.Response) -> None:
        self.status = response.status_code
        said = "" if "html" in response.headers.get("content-type", "") else response.text[:300]
        fix = _FIXES.get(self.status, "check the address, and NiFi's log")
        super().__init__(
            f"NiFi answered {self.status} for {response.request.url.path} "
            f"({said.strip() or response.reason_phrase}); {fix}"
        )


class Client:
    """The server's certificate is always verified, and a redirect is never followed."""

    def __init__(
        self,
        server: str,
        token: str = "",
        cert: Path | None = None,
        key: Path | None = None,
        cacert: Path | None = None,
    ) -> None:
        is_local = urlsplit(server).hostname in _LOOPBACK
        if token and server.startswith("http:") and not is_local:
            raise ScriptError("The token would travel in the clear; use NiFi's https:// address")
        if not re.fullmatch(r"[!-~]*", token):
            raise ScriptError("The token must be one word, with no 'Bearer' before it")
        self._server = server
        self._http = httpx.Client(
            base_url=f"{server}/nifi-api",
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=_tls(cert, key, cacert),
            trust_env=not is_local,  # for proxies
            timeout=TIMEOUT,
        )
        self.close = self._http.close

    def get(self, path: str, **query: str) -> Any:
        return self.call("GET", path, **query)

    def call(self, method: str, path: str, **query: str) -> Any:
        with self._stream(method, path, query) as response:
            response.read()
        try:
            return response.json()
        except ValueError:
            raise ScriptError(f"{self._server} doesn't answer as NiFi does") from None

    def download(self, path: str, target: Path, **query: str) -> None:
        with self._stream("GET", path, query) as response, target.open("xb") as file:
            file.writelines(response.iter_bytes())

    @contextlib.contextmanager
    def _stream(self, method: str, path: str, query: dict[str, str]) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, params=query) as response:
                if not response.is_success:
                    response.read()
                    raise Refused(response)
                yield response
        except httpx.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                fix = "give its authority with --cacert, and use a host name that it lists"
                raise ScriptError(f"NiFi's certificate isn't trusted ({error}); {fix}") from None
            fix = "check the address, and whether NiFi requires --cert"
            raise ScriptError(f"Can't read from {self._server} ({error}); {fix}") from None


def _tls(cert: Path | None, key: Path | None, cacert: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=cacert)
        if cert:
            context.load_cert_chain(cert, key)  # asks for the key's password, if it has one
    except ssl.SSLError as error:
        raise ScriptError(
            f"A certificate can't be read ({error}). --cacert, --cert and --key take PEM files; "
            "convert a .p12 with `openssl pkcs12 -in FILE.p12 -out FILE.pem`"
        ) from None
    return context
