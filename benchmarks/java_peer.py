"""Builds Upper.java into a NAR, and gives it to a server."""

import tempfile
import zipfile
from pathlib import Path

from nifiapi_shim.live import Server
from tools.build_jar import build

MANIFEST = "Manifest-Version: 1.0\nNar-Group: benchmarks\nNar-Id: upper\nNar-Version: 1\n"


def upload_upper(server: Server) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "upper.jar").write_bytes(build(folder, Path(__file__).with_name("Upper.java")))
        with zipfile.ZipFile(folder / "upper.jar", "a") as jar:
            jar.writestr(
                "META-INF/services/org.apache.nifi.processor.Processor", "benchmarks.Upper"
            )
        with zipfile.ZipFile(folder / "upper.nar", "w") as nar:
            nar.writestr("META-INF/", "")  # NiFi makes only the folders that are listed
            nar.writestr("META-INF/MANIFEST.MF", MANIFEST)
            nar.writestr("META-INF/bundled-dependencies/", "")
            nar.write(folder / "upper.jar", "META-INF/bundled-dependencies/upper.jar")
        server.api.upload_nar(folder / "upper.nar")
