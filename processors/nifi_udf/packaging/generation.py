"""Writes a folder of named processors that NiFi can load as it is."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from nifi_udf.host import bundle
from nifi_udf.packaging.blueprints import blueprints_of
from nifi_udf.packaging.extraction import extract
from nifi_udf.packaging.rendering import MARK, heading, render
from nifi_udf.scripts.imports import own_files
from nifi_udf.scripts.metadata import (
    declared_requirements,
    frame_requirements,
    implied_requirements,
)

# NiFi would load a script beside the processors by itself, as a top-level module.
SCRIPTS = "udf_scripts"

_PEP_723 = re.compile(rb"(?m)^(\xef\xbb\xbf)?# /// script(?=\r?$)")


def generate(
    source: Path, out: Path, version: str, requirements: Sequence[str]
) -> tuple[list[Path], list[str]]:
    """Writes the script's processors, in place of its earlier ones, and leaves others alone.

    Gives their files, and any warnings.
    """
    found, warnings = extract(source, blueprints_of, requirements)
    # Each processor loads the whole script, so it needs what any of the script's kinds does.
    kinds = {bundle.processor_folder() / f"{each.processor}.py" for each in found}
    bundled = [each for file in kinds for each in bundle.details_of(file)["dependencies"]]
    bundled += implied_requirements(source).values()
    own = [*declared_requirements(source), *requirements] or frame_requirements(source)
    dependencies = sorted({*own, *bundled})
    home = f"{SCRIPTS}/{source.stem}"
    files = [out / f"{each.name}.py" for each in found]
    _check_target(out, source, [each.name for each in files])
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".nifi-udf.", dir=out) as scratch:
        draft = Path(scratch)
        bundle.copy_library(draft)
        _copy_script(source, draft / home, out)
        (draft / "__init__.py").write_text(f"{_stamp()} NiFi looks only into a package.\n")
        for blueprint in found:
            text = render(blueprint, f"{home}/{source.name}", version, dependencies)
            (draft / f"{blueprint.name}.py").write_text(text)
        for file in out.glob("*.py"):
            if _starts_with(file, heading(source.name)):
                old = bundle.details_of(file)
                if old["version"] == version and old["dependencies"] != dependencies:
                    warnings.append(f"{file.stem} needs other packages; raise --version")
                file.unlink()
        (out / SCRIPTS).mkdir(exist_ok=True)
        for name in ("nifi_udf", home, *(file.name for file in draft.glob("*.py"))):
            shutil.rmtree(out / name, ignore_errors=True)
            (draft / name).replace(out / name)
    for file in sorted(out.glob("*.py")):
        if not _starts_with(file, MARK):
            warnings.append(f"NiFi will run {file} too, when it loads these processors")
    return files, warnings


def is_generated(folder: Path) -> bool:
    return _starts_with(folder / "__init__.py", MARK)


def _check_target(out: Path, source: Path, files: Sequence[str]) -> None:
    if source == out or source.is_relative_to(out / SCRIPTS):
        raise FileExistsError(
            f"Generating into {out} would replace the script; name another folder"
        )
    strangers = [name for name in files if not _starts_with(out / name, heading(source.name))]
    if not is_generated(out):
        strangers += ["__init__.py", "nifi_udf", SCRIPTS]
    for name in strangers:
        if (out / name).exists():
            raise FileExistsError(
                f"{out / name} was not generated from {source.name}; name another folder"
            )
    # All share one copy of the library, and a processor's file fits only the one that wrote it.
    for file in [] if _starts_with(out / "__init__.py", _stamp()) else sorted(out.glob("*.py")):
        if _starts_with(file, f"{MARK} from") and not _starts_with(file, heading(source.name)):
            raise FileExistsError(
                f"{file} is from another script and another release of nifi-udf, and would stop "
                "working; generate each script into a new folder, with a higher --version"
            )


def _stamp() -> str:
    return f"{MARK} {bundle.details_of(bundle.processor_folder() / 'MapUDF.py')['version']}."


def _starts_with(file: Path, text: str) -> bool:
    return file.is_file() and file.read_bytes().startswith(text.encode())


def _copy_script(source: Path, home: Path, out: Path) -> None:
    def is_unwanted(path: Path) -> bool:
        is_private = path.name.startswith(".") or path.name == "__pycache__"
        is_built = (path / "pyvenv.cfg").exists() or path == out or is_generated(path)
        return is_private or is_built or path.suffix == ".nar"

    def unwanted(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if is_unwanted(Path(folder, name))]

    home.mkdir(parents=True)
    own = [Path(each) for each in own_files(source) if Path(each).is_relative_to(source.parent)]
    for name in {each.relative_to(source.parent).parts[0] for each in own}:
        path = source.with_name(name)
        if path.is_dir():
            shutil.copytree(path, home / name, ignore=unwanted, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(path, home / name)
    # The block's packages are the processor's own now. Left in, it would install them again.
    copy = home / source.name
    for file in copy.glob("*.py") if copy.is_dir() else [copy]:
        file.write_bytes(_PEP_723.sub(b"# Installed with the processor:", file.read_bytes()))
