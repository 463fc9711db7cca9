"""Installs each distinct set of requirements once, with uv, into a folder of its own."""

import configparser
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from nifi_udf.core.errors import ScriptError

UV = "uv>=0.9"
LAYOUT = "v1"  # of the cache; another layout gets another folder

# uv reads its own settings, but not pip's.
_FROM_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
}


class Environment:
    def __init__(self, requirements: Iterable[str], wheel_folders: Iterable[Path] = ()) -> None:
        self._requirements = sorted(set(requirements))
        self._wheel_folders = [str(folder) for folder in wheel_folders]
        python = sys.implementation.cache_tag, sysconfig.get_platform()
        key = repr((self._requirements, self._wheel_folders, python))
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        name = hashlib.sha256(key.encode()).hexdigest()[:24]
        self.folder = cache / "nifi-udf" / f"environments-{LAYOUT}" / name

    @property
    def is_built(self) -> bool:
        return self.folder.is_dir()

    def build(self) -> None:
        _build_once(self.folder, lambda draft, lock: self.install(draft, locks=[lock]))

    def install(self, target: Path, *options: str, locks: Sequence[int] = ()) -> None:
        pip = _pip_settings()
        command = [str(self._uv()), "pip", "install", "--quiet", "--color=never"]
        command += ["--compile-bytecode", f"--python={sys.executable}", f"--target={target}"]
        command += [f"--find-links={folder}" for folder in self._wheel_folders]
        if self._wheel_folders or pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            command.append("--no-index")
        if "find-links" in pip:
            pip["find-links"] = ",".join(pip["find-links"].split())
        inherited = {_FROM_PIP[name]: pip[name] for name in pip.keys() & _FROM_PIP}
        _run(
            [*command, *options, "--requirement=-"],
            input="\n".join(self._requirements),
            env=inherited | dict(os.environ),
            pass_fds=locks,  # held for as long as uv writes, even if we are killed
        )

    def _uv(self) -> Path:
        """Finds uv's program among the installed packages or on PATH, or has pip fetch it.

        It is no dependency of the processors, since NiFi's install would drop the program.
        """
        folders = [sysconfig.get_path("scripts"), *(f"{each}/bin" for each in sys.path if each)]
        if found := shutil.which("uv", os.F_OK, os.pathsep.join(folders + os.get_exec_path())):
            if not os.access(found, os.X_OK):
                Path(found).chmod(0o755)  # NiFi unpacks a NAR without its files' modes
            return Path(found)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", UV]
        pip += [f"--find-links={folder}" for folder in self._wheel_folders]
        home = self.folder.with_name("uv")
        _build_once(home, lambda draft, lock: _run([*pip, f"--target={draft}"], pass_fds=[lock]))
        return home / "bin/uv"


def _build_once(folder: Path, fill: Callable[[Path, int], None]) -> None:
    """Of several that ask at once, one fills the folder and the others wait."""
    if folder.is_dir():
        return
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.is_dir():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            fill(draft, lock.fileno())
            draft.rename(folder)


def _run(command: Sequence[str], **options: Any) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        reason = re.sub(r"(?<=://)[^/\s]*@", "", " ".join(done.stderr.split()))
        raise ScriptError(f"The requirements can't be installed: {reason}")


def _pip_settings() -> dict[str, str]:
    config = configparser.ConfigParser(interpolation=None)
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "pip/pip.conf"
    named = os.environ.get("PIP_CONFIG_FILE", os.devnull)
    config.read(["/etc/pip.conf", Path.home() / ".pip/pip.conf", user, named])
    given = [
        each for name in ("global", "install") if name in config for each in config.items(name)
    ]
    given += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {
        name.lower().replace("_", "-"): " ".join(value.split()) for name, value in given if value
    }
