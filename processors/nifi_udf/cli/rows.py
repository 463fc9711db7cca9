"""The first rows of a table function's results."""

from collections.abc import Mapping

from rich.table import Table

from nifi_udf.cli.files import Written
from nifi_udf.cli.summary import LISTED
from nifi_udf.cli.terminal import console, printable, say
from nifi_udf.core.errors import UdfError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.spool import Span
from nifi_udf.core.udf import SUCCESS
from nifi_udf.formats import format_of
from nifi_udf.formats.common import Options
from nifi_udf.kinds.tables.properties import CSV_SEPARATOR
from nifi_udf.kinds.tables.results import SKIPPED
from nifiapi_shim import results

SHOWN_FILES = 3


def print_rows(written: Written, properties: Mapping[str, str]) -> None:
    separator = CSV_SEPARATOR.read(properties.get(CSV_SEPARATOR.name, "")) or ","
    for relationship in (SUCCESS, SKIPPED):
        for path, flowfile in written.get(relationship, [])[:SHOWN_FILES]:
            count = int(flowfile.attributes["record.count"])
            say(f"{path} (rows: {count:,})", "bold")
            try:
                console().print(_first_rows(flowfile, Options(separator, 1)), soft_wrap=False)
            except UdfError as error:
                say(f"No preview: {error}")
            console().print()


def _first_rows(flowfile: results.FlowFile, options: Options) -> Table:
    with flowfile.open() as file:
        content = (
            flowfile.data if isinstance(flowfile.data, bytes) else Span(file, 0, flowfile.size)
        )
        output = FlowFile(content, flowfile.attributes)
        stored = format_of(output).read([output], options)
        table = Table(box=None, pad_edge=False)
        for name in stored.schema.names:
            table.add_column(printable(name), overflow="fold")
        for batch in stored.read(stored.schema.names) if stored.schema.names else []:
            for row in batch[: LISTED - table.row_count].to_pylist():
                table.add_row(*("" if v is None else printable(str(v)[:200]) for v in row.values()))
            if table.row_count == LISTED:
                break
    return table
