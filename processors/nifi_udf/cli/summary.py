"""The report at the end of a run."""

from collections.abc import Iterable
from pathlib import Path

from rich.filesize import decimal
from rich.table import Table

from nifi_udf.cli.files import Written
from nifi_udf.cli.terminal import console, say
from nifi_udf.core.errors import ERROR_ATTRIBUTES

LISTED = 10
PREVIEW_BYTES = 200


def print_summary(written: Written, out: Path | None) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("relationship")
    table.add_column("FlowFiles", justify="right")
    table.add_column("size", justify="right")
    for relationship, files in written.items():
        size = decimal(sum(flowfile.size for _, flowfile in files))
        table.add_row(relationship, f"{len(files):,}", size)
    if out:
        say(f"Written to {out}")
    console().print(table)


def print_errors(written: Written, inputs: Iterable[Path]) -> None:
    """A failure is named by its file in `inputs`, or else by its place among the results."""
    errors = []
    named: dict[object, Path] = {file.absolute(): file for file in inputs}
    for path, flowfile in (each for files in written.values() for each in files):
        error_type, message, location = map(flowfile.attributes.get, ERROR_ATTRIBUTES)
        if location:
            file = named.get(flowfile.data, path)
            errors.append(f"{file}: {location}: {error_type}: {message}")
    for error in errors[:LISTED]:
        say(error, "red", stderr=True)
    if len(errors) > LISTED:
        say(f"... and {len(errors) - LISTED:,} more", stderr=True)


def print_results(written: Written) -> None:
    for files in written.values():
        for path, flowfile in files[:LISTED]:
            with flowfile.open() as stream:
                start = stream.read(PREVIEW_BYTES).decode(errors="backslashreplace")
            more = "..." if flowfile.size > PREVIEW_BYTES else ""
            attributes = sorted(
                f"{name}={value}"
                for name, value in flowfile.attributes.items()
                if name not in ("uuid", "filename", "path", "absolute.path")
            )
            say(str(path), "bold")
            say(f"  {' '.join(start.split())}{more}")
            say(f"  {' '.join(attributes)}", "dim")
