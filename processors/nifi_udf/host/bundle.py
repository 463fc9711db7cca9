"""Where the bundle's files are, in a checkout and in an installed wheel."""

import ast
import shutil
import tempfile
from pathlib import Path
from typing import Any

LIBRARY = Path(__file__).resolve().parents[1]
JAR = LIBRARY / "host" / "mover.jar"


def processor_folder() -> Path:
    """The folder that holds `MapUDF.py` and its siblings."""
    in_wheel = LIBRARY / "processors"
    return in_wheel if in_wheel.is_dir() else LIBRARY.parent


def processor_files() -> list[Path]:
    return sorted(processor_folder().glob("[A-Z]*.py"))


def copy_library(folder: Path) -> None:
    unwanted = shutil.ignore_patterns("__pycache__", "processors")
    shutil.copytree(LIBRARY, folder / "nifi_udf", ignore=unwanted)


def details_of(processor_file: Path) -> dict[str, Any]:
    """The literals of `ProcessorDetails`, read as NiFi does: without running the file."""
    return {
        ast.unparse(line.targets[0]): ast.literal_eval(line.value)
        for details in ast.walk(ast.parse(processor_file.read_bytes(), processor_file))
        if isinstance(details, ast.ClassDef) and details.name == "ProcessorDetails"
        for line in details.body
        if isinstance(line, ast.Assign)
    }


def install(extensions: Path) -> Path:
    """Copy the bundle into NiFi's Python extensions directory, in place of an earlier copy."""
    target = extensions / "nifi-udf"
    if target.exists() and not (target / "nifi_udf").is_dir():
        raise FileExistsError(f"{target} exists, and is not a copy of nifi-udf; move it away")
    # NiFi passes over a name with a dot, so it never sees half a copy.
    with tempfile.TemporaryDirectory(prefix=".nifi-udf.", dir=extensions) as scratch:
        copy = Path(scratch, "new")
        copy_library(copy)
        for file in processor_folder().glob("*.py"):
            shutil.copyfile(file, copy / file.name)
        if target.exists():
            target.rename(Path(scratch, "old"))
        copy.rename(target)
    return target


def is_bundled(processor: str) -> bool:
    return any(each.stem == processor for each in processor_files())
