"""Joins a worker to a Ray cluster, or gives it a Ray of its own that stays on loopback."""

import contextlib
import importlib.util
import logging
import os
import secrets
import socket
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from nifi_udf.core.errors import ScriptError
from nifi_udf.core.udf import CodeByFile, Load, Udf
from nifi_udf.workers.properties import LOCAL

_HOME = "NIFI_UDF_HOME"  # the real HOME, for the tasks of a local Ray
_LIBRARY = Path(__file__).resolve().parents[1]
# Otherwise Ray finds its own address by opening a socket towards a public DNS server.
_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
_PROGRAMS = "gcs/gcs_server", "raylet/raylet"
_LONGEST_SCRATCH = 20  # Ray's sockets lie deep in it, and their paths end at 107 bytes


def require_ray() -> None:
    if not importlib.util.find_spec("ray"):
        raise ScriptError(
            "Isolation is Ray, but Ray is not installed; add ray to Requirements, or install "
            "nifi-udf[ray]"
        )


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    parent = None if len(tempfile.gettempdir()) <= _LONGEST_SCRATCH else "/tmp"
    return tempfile.TemporaryDirectory(prefix="udf", dir=parent, ignore_cleanup_errors=True)


@contextlib.contextmanager
def on_ray(load: Load, address: str, scratch: Path, sources: CodeByFile) -> Iterator[Udf]:
    """`load`, in a worker, with Ray ready. Ray reads its variables when it is imported."""
    require_ray()
    os.environ.update(RAY_ENABLE_AUTO_CONNECT="0")  # or it starts a Ray if it has lost its own
    # With statistics off, Ray still reports that they are off, unless it has no address for that.
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_USAGE_STATS_REPORT_URL="")
    os.environ.update(RAY_ENABLE_UV_RUN_RUNTIME_ENV="0")  # or it uploads the working folder
    try:
        if address == LOCAL:
            _start(scratch)
        else:
            _join(address)
    except Exception as error:
        fix = "the machine may be too busy" if address == LOCAL else "check Ray Address"
        raise ScriptError(f"Can't use Ray at {address} ({str(error)[:1000]}); {fix}") from None
    with load(sources) as udf:
        yield udf


def restore_home() -> None:
    if home := os.environ.pop(_HOME, None):
        os.environ["HOME"] = home


def _start(scratch: Path) -> None:
    _make_executable()
    os.environ.update(_ON_LOOPBACK, RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex())
    # Without this file in HOME, Ray asks the clouds' metadata services where it is running.
    (scratch / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update({_HOME: str(Path.home()), "HOME": str(scratch)})
    _init(LOCAL, include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=str(scratch))
    restore_home()


def _make_executable() -> None:
    """NiFi unpacks a NAR without its files' modes."""
    spec = importlib.util.find_spec("ray")
    for folder in (spec and spec.submodule_search_locations) or ():
        for program in (Path(folder, "core/src/ray", each) for each in _PROGRAMS):
            if not os.access(program, os.X_OK):
                program.chmod(0o755)


def _join(address: str) -> None:
    url = urlsplit(address if "://" in address else f"//{address}")
    # Ray would keep trying for many minutes.
    socket.create_connection((url.hostname, url.port or 0), timeout=10).close()
    if url.hostname in ("localhost", "127.0.0.1", "::1"):
        os.environ.update(_ON_LOOPBACK)
    _init(address, runtime_env={"py_modules": [str(_LIBRARY)], "excludes": ["__pycache__"]})


def _init(address: str, **options: Any) -> None:
    import ray

    ray.init(address, logging_level=logging.ERROR, **options)
