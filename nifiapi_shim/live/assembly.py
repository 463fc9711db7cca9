"""Provides a NiFi installation: the user's own, or one put together from Maven artifacts."""

import fcntl
import hashlib
import logging
import os
import shutil
import subprocess
from pathlib import Path
from zipfile import ZipFile

from nifiapi_shim.live.errors import SetupError
from nifiapi_shim.live.tools import find_maven

DEFAULT_VERSION = "2.3.0"
POM = Path(__file__).with_name("pom.xml")
BUNDLED = "META-INF/bundled-dependencies"
# The class loaders above the standard processors. A second copy of their classes would clash.
ANCESTOR_NARS = ("nifi-jetty-nar", "nifi-standard-services-api-nar", "nifi-standard-shared-nar")

logger = logging.getLogger(__name__)


def nifi_home() -> Path:
    """A folder with NiFi's `lib` and `python`. Servers share it, and only read it."""
    if named := os.environ.get("NIFI_HOME"):
        home = Path(named).resolve()
        if not any(home.glob("lib/nifi-runtime-*.jar")) or not (home / "python").is_dir():
            raise SetupError(f"NIFI_HOME is {home}, which is not an installation of NiFi 2.")
        return home

    version = os.environ.get("NIFI_VERSION") or DEFAULT_VERSION
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    parts = hashlib.sha256(POM.read_bytes()).hexdigest()[:8]  # so that a new part is never missed
    home = cache / "nifi-udf" / f"nifi-{version}-{parts}"
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with home.with_name(f"{home.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not home.exists():
                _assemble(version, home)
    return home


def _assemble(version: str, home: Path) -> None:
    maven = find_maven()
    logger.info("Assembling NiFi %s in %s. This happens once.", version, home)
    parts = home.with_name(f"{home.name}.parts")
    shutil.rmtree(parts, ignore_errors=True)
    parts.mkdir()
    _download(maven, version, parts)

    draft = parts / "home"
    draft.mkdir()
    lib = (parts / "lib").rename(draft / "lib")
    _zip_standard_nar(version, parts / "standard", lib)
    _unzip(parts / f"python/nifi-python-framework-{version}.jar", draft / "python")
    _unzip(parts / f"python/nifi-python-extension-api-{version}.jar", draft / "python/api")
    draft.rename(home)
    shutil.rmtree(parts)


def _download(maven: Path, version: str, parts: Path) -> None:
    shutil.copy(POM, parts)
    log_path = parts / "maven.log"
    with log_path.open("w") as log:
        command = [str(maven), "--batch-mode", f"-Dnifi.version={version}"]
        maven_run = subprocess.run(command, cwd=parts, stdout=log, stderr=subprocess.STDOUT)
    if maven_run.returncode:
        raise SetupError(f"Maven could not download NiFi {version}: see {log_path}.")


def _zip_standard_nar(version: str, jars: Path, lib: Path) -> None:
    """Stand in for nifi-standard-nar, which not every Maven repository has."""
    inherited = {jar.name for jar in lib.glob("*.jar")}
    for ancestor in ANCESTOR_NARS:
        with ZipFile(lib / f"{ancestor}-{version}.nar") as nar:
            inherited.update(Path(name).name for name in nar.namelist())

    manifest = {
        "Manifest-Version": "1.0",
        "Nar-Group": "org.apache.nifi",
        "Nar-Id": "nifi-standard-nar",
        "Nar-Version": version,
        "Nar-Dependency-Group": "org.apache.nifi",
        "Nar-Dependency-Id": ANCESTOR_NARS[-1],
        "Nar-Dependency-Version": version,
    }
    with ZipFile(lib / f"nifi-standard-nar-{version}.nar", "w") as nar:
        # NiFi's unpacker makes only the folders that have an entry.
        nar.writestr("META-INF/", "")
        nar.writestr("META-INF/MANIFEST.MF", "".join(f"{k}: {v}\n" for k, v in manifest.items()))
        nar.writestr(f"{BUNDLED}/", "")
        for jar in sorted(jars.glob("*.jar")):
            if jar.name not in inherited:
                nar.write(jar, f"{BUNDLED}/{jar.name}")


def _unzip(jar: Path, folder: Path) -> None:
    with ZipFile(jar) as archive:
        archive.extractall(folder, [n for n in archive.namelist() if not n.startswith("META-INF")])
