"""Builds Upper.java into a NAR, and gives it to a server."""

import subprocess
import tempfile
import zipfile
from pathlib import Path

from nifiapi_shim.live import Server
from nifiapi_shim.live.tools import find_java
from tools.build_jar import COMPILER, fetch

MANIFEST = "Manifest-Version: 1.0\nNar-Group: benchmarks\nNar-Id: upper\nNar-Version: 1\n"


def upload_upper(server: Server) -> None:
    (api,) = server.work_dir.glob("lib/nifi-api-*.jar")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        options: list[str | Path] = ["--release", "21", "-proc:none", "-cp", api, "-d", folder]
        source = Path(__file__).with_name("Upper.java")
        subprocess.run([find_java(), "-jar", fetch(COMPILER, folder), *options, source], check=True)
        with zipfile.ZipFile(folder / "upper.jar", "w") as jar:
            jar.write(folder / "benchmarks/Upper.class", "benchmarks/Upper.class")
            jar.writestr(
                "META-INF/services/org.apache.nifi.processor.Processor", "benchmarks.Upper"
            )
        with zipfile.ZipFile(folder / "upper.nar", "w") as nar:
            nar.writestr("META-INF/", "")  # NiFi makes only the folders that are listed
            nar.writestr("META-INF/MANIFEST.MF", MANIFEST)
            nar.writestr("META-INF/bundled-dependencies/", "")
            nar.write(folder / "upper.jar", "META-INF/bundled-dependencies/upper.jar")
        server.api.upload_nar(folder / "upper.nar")
