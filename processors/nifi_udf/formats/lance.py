"""A Lance dataset, in an archive or where it lies. It is only read."""

import contextlib
import functools
import importlib
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nifi_udf.core.errors import ContentError, ScriptError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.formats.batches import BATCH_ROWS
from nifi_udf.formats.common import Options, reading, united
from nifi_udf.formats.stored import Stored

os.environ.setdefault("LANCE_INCLUDE_VECTOR_CENTROIDS", "true")  # unset, it warns at each use


def read(files: list[FlowFile], options: Options) -> Stored:
    if options.dataset:
        if "://" not in options.dataset and not Path(options.dataset).exists():
            raise ContentError(f"There is nothing at {options.dataset!r}; check Lance Dataset")
        return _stored(options.dataset, FlowFile(attributes={"filename": options.dataset}))
    paths = [PurePosixPath(each.attributes.get("path", ""), each.filename) for each in files]
    roots = {path.parent.parent for path in paths if path.parent.name == "_versions"}
    if len(roots) != 1:
        raise ContentError(
            f"The content holds {len(roots)} Lance datasets; give a zip or tar of one dataset's "
            "folder, or set Lance Dataset to its path"
        )
    (root,) = roots
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="nifi-udf-")))
        for file, path in zip(files, paths, strict=True):
            if path.is_relative_to(root) and ".." not in path.relative_to(root).parts:
                _copy(file, folder / str(path.relative_to(root)).lstrip("/"))
        stored = _stored(str(folder), FlowFile(attributes={"filename": root.name or "The archive"}))
        weakref.finalize(stored.read, cleanup.pop_all().close)
    return stored


def _copy(file: FlowFile, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with file.open() as content, target.open("wb") as copy:
        shutil.copyfileobj(content, copy)


def _stored(uri: str, named: FlowFile) -> Stored:
    lance = lance_module()
    with reading("a Lance dataset", named):
        dataset = lance.dataset(uri)

    def batches(_: FlowFile, names: list[str]) -> Iterator[pa.RecordBatch]:
        with reading("a Lance dataset", named):
            quoted = {name: f"`{name.replace('`', '``')}`" for name in names}
            yield from dataset.to_batches(quoted, batch_size=BATCH_ROWS, scan_in_order=True)

    stored = united([named], lambda _: dataset.schema, batches)
    return stored._replace(cells=functools.partial(_cells, dataset, named))


def _cells(dataset: Any, named: FlowFile, column: str) -> pa.Array | None:
    with reading("a Lance dataset", named):
        field = dataset.lance_schema.field(f"`{column.replace('`', '``')}`").id()
        indexes = [each for each in dataset.describe_indices() if each.fields == [field]]
        if not (names := sorted(each.name for each in indexes if "IVF" in each.index_type)):
            return None
        reader = lance_module("lance._dataset.index").VectorIndexReader(dataset, names[0])
        if missing := reader.stats["num_unindexed_rows"]:
            raise ContentError(
                f"The index on {column!r} lacks {missing} rows that were added later; run the "
                "dataset's optimize.optimize_indices()"
            )
        if len({repr(each.get("centroids")) for each in reader.stats["indices"]}) > 1:
            raise ContentError(f"The segments of the index on {column!r} differ; build it again")
        members = [reader.read_partition(n)["_rowid"] for n in range(reader.num_partitions())]
        ids = pa.chunked_array([c for each in members for c in each.chunks], pa.uint64())
        cells = [pa.repeat(pa.scalar(n, pa.int32()), len(each)) for n, each in enumerate(members)]
        rows = dataset.to_table([], with_row_id=True, scan_in_order=True)["_rowid"]
        return pa.concat_arrays(cells).take(pc.index_in(rows, ids).combine_chunks())


def lance_module(name: str = "lance") -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name != "lance":
            raise
        raise ScriptError(
            "A Lance dataset needs pylance, which is not installed; add pylance to "
            "Requirements, or install nifi-udf[lance]"
        ) from None
