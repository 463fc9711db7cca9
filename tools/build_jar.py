"""Builds mover.jar from java/. With --check, fails if the committed jar differs.

The compiler is a pinned ecj, because javac's output changes from one JDK to the next.
"""

import io
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from nifi_udf.host.bundle import JAR
from nifiapi_shim.live.tools import find_java

SOURCES = Path(__file__).resolve().parents[1] / "java"
COMPILER, API = "org.eclipse.jdt:ecj:3.43.0", "org.apache.nifi:nifi-api:2.0.0"
COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


def fetch(artifact: str, folder: Path) -> Path:
    command = ["mvn", "-q", "-B", COPY, f"-Dartifact={artifact}", f"-DoutputDirectory={folder}"]
    subprocess.run(command, check=True, cwd=folder)
    return folder / "{1}-{2}.jar".format(*artifact.split(":"))


def build(folder: Path) -> bytes:
    classes = folder / "classes"
    compiler, api = fetch(COMPILER, folder), fetch(API, folder)
    options: list[str | Path] = ["--release", "21", "-proc:none", "-cp", api, "-d", classes]
    subprocess.run([find_java(), "-jar", compiler, *options, SOURCES], check=True)
    jar = io.BytesIO()
    with zipfile.ZipFile(jar, "w") as archive:  # stored and undated, so that it is reproducible
        for file in sorted(classes.rglob("*.class")):
            entry = zipfile.ZipInfo(file.relative_to(classes).as_posix())
            archive.writestr(entry, file.read_bytes())
    return jar.getvalue()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        built = build(Path(scratch))
    if "--check" not in sys.argv:
        JAR.write_bytes(built)
    elif built != JAR.read_bytes():
        sys.exit(f"{JAR.name} does not match its source; run `make jar`")
