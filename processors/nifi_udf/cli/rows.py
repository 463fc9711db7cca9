"""The first rows of a table function's results."""

from collections.abc import Mapping

from rich.table import Table

from nifi_udf.cli.files import Written
from nifi_udf.cli.summary import LISTED
from nifi_udf.cli.terminal import console, printable, say
from nifi_udf.core.errors import UdfError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.members import MAX_EXPANDED
from nifi_udf.core.spool import Span
from nifi_udf.core.udf import FAILURE, FILTERED, ORIGINAL, PACKAGED
from nifi_udf.formats import format_of
from nifi_udf.formats.common import Options
from nifi_udf.formats.files import COMPRESSED, decompressed
from nifi_udf.kinds.tables.properties import CSV_SEPARATOR
from nifiapi_shim import results

SHOWN_FILES = 3
_OF_INPUTS = FAILURE, FILTERED, ORIGINAL, PACKAGED


def print_rows(written: Written, properties: Mapping[str, str]) -> None:
    separator = CSV_SEPARATOR.read(properties.get(CSV_SEPARATOR.name, "")) or ","
    for relationship, outputs in written.items():
        tables = [each for each in outputs if "record.count" in each[1].attributes]
        for path, flowfile in tables[:SHOWN_FILES] if relationship not in _OF_INPUTS else ():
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
        if COMPRESSED.sub("", output.filename).lower().endswith(".tsv"):
            options = options._replace(separator="")  # tabs, or the input's name with commas
        stored = format_of(output).read(decompressed([output], MAX_EXPANDED), options)
        table = Table(box=None, pad_edge=False)
        for name in stored.schema.names:
            table.add_column(printable(name), overflow="fold")
        for batch in stored.read(stored.schema.names) if stored.schema.names else []:
            for row in batch[: LISTED - table.row_count].to_pylist():
                table.add_row(*("" if v is None else printable(str(v)[:200]) for v in row.values()))
            if table.row_count == LISTED:
                break
    return table
