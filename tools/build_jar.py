"""Builds mover.jar from java/. With --check, fails if the committed jar differs.

The compiler is a pinned ecj, because javac's output changes from one JDK to the next.
"""

import io
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

from nifi_udf.host.bundle import JAR
from nifiapi_shim.live.tools import find_java

SOURCES = Path(__file__).resolve().parents[1] / "java"


def build(folder: Path, sources: Path = SOURCES) -> bytes:
    classes = folder / "classes"
    subprocess.run(["mvn", "-q", "-B", "-f", SOURCES, f"-DoutputDirectory={folder}"], check=True)
    (compiler,) = folder.glob("ecj-*.jar")
    api = os.pathsep.join(map(str, sorted(set(folder.glob("*.jar")) - {compiler})))
    options: list[str | Path] = ["--release", "21", "-proc:none", "-cp", api, "-d", classes]
    subprocess.run([find_java(), "-jar", compiler, *options, sources], check=True)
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
