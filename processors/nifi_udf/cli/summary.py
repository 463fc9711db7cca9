"""The report at the end of a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rich.filesize import decimal
from rich.table import Table

from nifi_udf.cli.terminal import console, printable
from nifiapi_shim.results import FlowFile

LISTED = 10
PREVIEW_BYTES = 200

Written = Mapping[str, Sequence[tuple[Path, FlowFile]]]


def print_summary(written: Written, out: Path) -> None:
    table = Table(box=None, pad_edge=False)
    table.add_column("relationship")
    table.add_column("FlowFiles", justify="right")
    table.add_column("size", justify="right")
    for relationship, files in written.items():
        size = decimal(sum(flowfile.size for _, flowfile in files))
        table.add_row(relationship, f"{len(files):,}", size)
    console().print(printable(f"Written to {out}"))
    console().print(table)


def print_errors(written: Written) -> None:
    failed = [each for files in written.values() for each in files if _has_error(each[1])]
    for path, flowfile in failed[:LISTED]:
        parts = (
            flowfile.attributes[f"udf.error.{each}"] for each in ("location", "type", "message")
        )
        console(stderr=True).print(printable(f"{path}: {': '.join(parts)}"), style="red")
    if len(failed) > LISTED:
        console(stderr=True).print(f"... and {len(failed) - LISTED:,} more")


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
            console().print(printable(str(path)), style="bold")
            console().print(printable(f"  {' '.join(start.split())}{more}"))
            console().print(printable(f"  {' '.join(attributes)}"), style="dim")


def _has_error(flowfile: FlowFile) -> bool:
    return bool(flowfile.attributes.get("udf.error.location"))
