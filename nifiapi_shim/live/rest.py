"""HTTP calls to NiFi's REST API."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx

from nifiapi_shim.live.errors import NiFiError

Json = dict[str, Any]

# NiFi accepts a change from the client that made the last one whatever its version number, which
# saves a request per change. A change made on the canvas in between is still refused.
REVISION = {"clientId": "nifiapi-shim", "version": 0}


class Rest:
    """Paths are relative to /nifi-api. A refusal raises NiFiError, with NiFi's explanation."""

    def __init__(self, url: str, log_path: Path | None = None) -> None:
        self.log_path = log_path  # if the server is on this machine
        self.installed_types: set[str] = set()  # Python processors known to have their packages
        self._url = f"{url}/nifi-api"
        self._client = self._connect()
        self._full_names: dict[str, str] = {}

    def get(self, path: str, **query: Any) -> Json:
        return dict(self.request("GET", path, params=query).json())

    def post(self, path: str, body: Json | None = None) -> Json:
        return dict(self.request("POST", path, json=body).json())

    def put(self, path: str, body: Json) -> Json:
        return dict(self.request("PUT", path, json=body).json())

    def delete(self, path: str, **query: Any) -> Json:
        return dict(self.request("DELETE", path, params=query).json())

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self.stream(method, path, **options) as response:
            response.read()
            return response

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        with self._client.stream(method, path, **options) as response:
            if response.is_error:
                response.read()
                raise NiFiError(f"{method} {path} gave {response.status_code}: {response.text}")
            yield response

    def full_type_name(self, name: str) -> str:
        """The name by which NiFi knows a processor or service: for Java's, with its package."""
        if name not in self._full_names:
            types = self.get("flow/processor-types")["processorTypes"]
            types += self.get("flow/controller-service-types")["controllerServiceTypes"]
            for entry in types:
                self._full_names[entry["type"]] = entry["type"]
                self._full_names[entry["type"].rpartition(".")[2]] = entry["type"]
        if name not in self._full_names:
            raise NiFiError(f"The server has no processor or service of type {name!r}")
        return self._full_names[name]

    def disconnect(self) -> None:
        """Close the open connections. The next call opens a new one."""
        self._client.close()
        self._client = self._connect()

    def _connect(self) -> httpx.Client:
        headers = {"Accept-Encoding": "identity"}  # On loopback, compression only costs time.
        return httpx.Client(base_url=self._url, headers=headers, trust_env=False, timeout=300)
