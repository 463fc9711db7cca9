"""Where the bundle's files are, in a checkout and in an installed wheel."""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[1]


def processor_folder() -> Path:
    """The folder that holds `MapUDF.py` and its siblings."""
    in_wheel = LIBRARY / "processors"
    return in_wheel if in_wheel.is_dir() else LIBRARY.parent
