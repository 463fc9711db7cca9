"""Packs processors with their dependencies, so that NiFi installs nothing."""

import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path

from nifi_udf.core.errors import ScriptError
from nifi_udf.host import bundle
from nifi_udf.packaging.generation import SCRIPTS, is_generated
from nifi_udf.scripts.metadata import implied_requirements
from nifi_udf.workers.environment import Environment

DEPENDENCIES = "NAR-INF/bundled-dependencies"
MANIFEST = "META-INF/MANIFEST.MF"
LOCK = "META-INF/requirements.lock"

# They hold paths or times of the machine that built them.
_INSTALLERS_FILES = ("RECORD", "direct_url.json", "uv_cache.json")


@dataclass(frozen=True)
class Nar:
    group: str
    name: str
    version: str
    python_version: str
    platform: str  # as uv names it; empty for this machine's

    def build(
        self,
        out: Path,
        files: Sequence[Path],
        requirements: Sequence[str] = (),
        constraints: Path | None = None,
        wheel_folders: Sequence[Path] = (),
    ) -> None:
        wanted = [
            each for file in files for each in bundle.details_of(file).get("dependencies", ())
        ]
        with tempfile.TemporaryDirectory(prefix=".nifi-udf.", dir=out.parent) as scratch:
            root, folder = Path(scratch, "root"), files[0].parent
            if is_generated(folder):
                for name in (SCRIPTS, "nifi_udf"):
                    shutil.copytree(folder / name, root / name)
            else:
                bundle.copy_library(root)
                wanted += implied_requirements(None).values()  # they can't be installed later
            for file in files:
                shutil.copyfile(file, root / file.name)
            self._install(Environment([*wanted, *requirements], wheel_folders), root, constraints)
            self._zip(root, Path(scratch, "nar"))
            Path(scratch, "nar").replace(out)

    def _install(self, environment: Environment, root: Path, constraints: Path | None) -> None:
        target = root / DEPENDENCIES
        # A package built from source would be for this machine, and differ from run to run.
        options = ["--no-compile-bytecode", "--no-build", f"--python-version={self.python_version}"]
        options += [f"--python-platform={self.platform}"] if self.platform else []
        options += [f"--constraints={constraints}"] if constraints else []
        environment.install(target, *options)
        pins = sorted(
            f"{each.name}=={each.version}\n" for each in distributions(path=[str(target)])
        )
        (root / LOCK).parent.mkdir()
        (root / LOCK).write_text("".join(pins))
        unwanted = [f for name in _INSTALLERS_FILES for f in target.glob(f"*.dist-info/{name}")]
        unwanted += [each for each in target.glob("bin/*") if each.name != "uv"]
        for file in unwanted:
            file.unlink()

    def _zip(self, root: Path, file: Path) -> None:
        fields = {
            "Manifest-Version": "1.0",
            "Created-By": "nifi-udf",
            "Nar-Group": self.group,
            "Nar-Id": self.name,
            "Nar-Version": self.version,
        }
        manifest = "".join(f"{name}: {value}\r\n" for name, value in fields.items()) + "\r\n"
        with zipfile.ZipFile(file, "w") as archive:
            # Java finds the manifest only at the start, and NiFi makes only the folders listed.
            archive.writestr(_entry("META-INF/"), "")
            archive.writestr(_entry(MANIFEST), manifest)
            for path in sorted(root.rglob("*"), key=Path.as_posix):
                name = path.relative_to(root).as_posix()
                if name == "META-INF" or "__pycache__" in name.split("/"):
                    continue
                if path.is_dir():
                    archive.writestr(_entry(f"{name}/"), "")
                else:
                    with path.open("rb") as content, archive.open(_entry(name), "w") as entry:
                        shutil.copyfileobj(content, entry)


def processor_files(folder: Path | None, only: Sequence[str] = ()) -> list[Path]:
    """Those of a generated `folder`, or else of the bundle."""
    if folder and not is_generated(folder):
        raise ScriptError(
            f"{folder} is not from `nifi-udf generate`; run that on your script first"
        )
    files = sorted(folder.glob("[A-Z]*.py")) if folder else bundle.processor_files()
    if not (offered := [file.stem for file in files if bundle.details_of(file)]):
        raise ScriptError(f"{folder} holds no processor; run `nifi-udf generate` again")
    if unknown := [name for name in only if name not in offered]:
        raise ScriptError(f"There is no processor {unknown[0]}; there are: {', '.join(offered)}")
    return [file for file in files if file.stem in (only or offered)]


def _entry(name: str) -> zipfile.ZipInfo:
    """With a fixed date and mode."""
    entry = zipfile.ZipInfo(name)
    if name.endswith("/"):
        entry.external_attr = 0o40755 << 16
    else:
        entry.external_attr, entry.compress_type = 0o100644 << 16, zipfile.ZIP_DEFLATED
    return entry
