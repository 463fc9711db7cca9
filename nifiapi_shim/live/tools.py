"""Finds the programs that NiFi needs."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from nifiapi_shim.live.errors import SetupError

OLDEST_JAVA = 21
JVM_FOLDER = Path("/usr/lib/jvm")


def find_java() -> Path:
    """The first Java that is new enough, from JAVA_HOME, PATH or the system's JVM folder."""
    home = os.environ.get("JAVA_HOME")
    candidates = [
        home and shutil.which("java", path=Path(home, "bin")),
        shutil.which("java"),
        *sorted(JVM_FOLDER.glob("*/bin/java")),
    ]
    for java in candidates:
        if java and _major_version(Path(java)) >= OLDEST_JAVA:
            return Path(java)
    raise SetupError(
        f"NiFi needs Java {OLDEST_JAVA} or newer: install a JDK (such as "
        f"openjdk-{OLDEST_JAVA}-jdk-headless), or point JAVA_HOME at one."
    )


def find_maven() -> Path:
    if maven := shutil.which("mvn"):
        return Path(maven)
    raise SetupError(
        "Assembling NiFi needs Maven: install maven, or point NIFI_HOME at a NiFi installation."
    )


def find_python() -> Path:
    """The interpreter under the running environment, so that NiFi sees none of our packages."""
    major, minor = sys.version_info[:2]
    if not (3, 10) <= (major, minor) <= (3, 12):
        raise SetupError(f"NiFi needs Python 3.10 to 3.12: run this with one, not {major}.{minor}.")
    base = Path(sys.base_prefix, "bin", f"python{major}.{minor}")
    return base if base.exists() else Path(sys.executable).resolve()


def _major_version(java: Path) -> int:
    try:
        banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    except OSError:
        return 0
    match = re.search(r'version "(\d+)', banner)
    return int(match[1]) if match else 0
