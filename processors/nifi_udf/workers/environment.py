"""A folder of installed packages for each distinct set of requirements, built by uv."""

import configparser
import fcntl
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from nifi_udf.core.errors import ScriptError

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
        """Of several that ask at once, one installs and the others wait."""
        if self.is_built:
            return
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        with self.folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.is_built:
                draft = self.folder.with_suffix(".draft")
                shutil.rmtree(draft, ignore_errors=True)
                self._install(draft, lock.fileno())
                draft.rename(self.folder)

    def _install(self, target: Path, lock: int) -> None:
        from uv import find_uv_bin

        pip = _pip_settings()
        command = [
            find_uv_bin(),
            "pip",
            "install",
            "--quiet",
            "--color=never",
            "--compile-bytecode",
        ]
        command += [f"--python={sys.executable}", f"--target={target}"]
        command += [f"--find-links={folder}" for folder in self._wheel_folders]
        if self._wheel_folders or pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
            command.append("--no-index")
        if "find-links" in pip:
            pip["find-links"] = ",".join(pip["find-links"].split())
        inherited = {_FROM_PIP[name]: pip[name] for name in pip.keys() & _FROM_PIP}
        done = subprocess.run(
            [*command, "--requirement=-"],
            input="\n".join(self._requirements),
            env=inherited | dict(os.environ),
            capture_output=True,
            text=True,
            pass_fds=[lock],  # held for as long as uv writes, even if we are killed
        )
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
