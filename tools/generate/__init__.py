"""Writes the files in which NiFi wants literally what the source declares once."""

from pathlib import Path

from tools.generate import flows, processors


def generated_files() -> dict[Path, str]:
    return processors.files() | flows.files()
