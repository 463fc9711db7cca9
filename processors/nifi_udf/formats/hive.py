"""The columns that Hive-style folders, such as year=2024/, give to the files in them."""

import itertools
import re
import sys
from collections.abc import Callable, Iterator
from urllib.parse import unquote

import pyarrow as pa

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats.arrays.columns import find
from nifi_udf.formats.stored import Stored

_FOLDER = re.compile(r"(?:^|/)([^/=]+)=([^/=]*)(?=/)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def with_folder_columns(files: list[FlowFile], read: Callable[[list[FlowFile]], Stored]) -> Stored:
    """The files' table. A column that the files have themselves stays theirs."""
    stored = read(files)
    folders = list(map(_values, files))
    keys = dict.fromkeys(itertools.chain(*folders))
    added = [name for name in keys if not find(name, stored.schema.names)]
    if not (added and stored.schema.names):
        return stored

    def count(file: FlowFile) -> int:
        alone = read([file]) if file.size else None
        names = alone.schema.names[:1] if alone else []
        return sum(map(len, alone.read(names))) if alone and names else 0

    counts = [*map(count, files[:-1]), sys.maxsize]  # the last has all other rows

    def batches(names: list[str]) -> Iterator[pa.RecordBatch]:
        places = itertools.chain(*map(itertools.repeat, folders, counts))
        for batch in stored.read([n for n in names if n not in added] or stored.schema.names[:1]):
            rows = list(itertools.islice(places, len(batch)))
            arrays = [
                pa.array([row.get(name) for row in rows], "string")
                if name in added
                else batch[name]
                for name in names
            ]
            yield pa.record_batch(arrays, names=names)

    schema = pa.schema([*stored.schema, *(pa.field(name, "string") for name in added)])
    return stored._replace(
        schema=schema,
        read=batches,
        untyped={*stored.untyped, *added},
        beside_original=added,
        all_match=lambda patterns: False,
    )


def _values(file: FlowFile) -> dict[str, str | None]:
    """ListS3 and its like put the folders in the filename, and Windows has backslashes."""
    path = f"{file.attributes.get('path', '')}/{file.filename}"
    found = _FOLDER.findall(path.replace("\\", "/"))
    return {unquote(key): None if value == _NULL else unquote(value) for key, value in found}
