import json
import shutil
import sys
from pathlib import Path

import lance
import pytest

from nifi_udf import ContentError
from nifi_udf.core.errors import ScriptError
from tests.tables import vectors

CELLS = """
    @udtf(
        output_schema=pa.schema({"cell": "int32", "first": "int64", "rows": "int64"}),
        input_columns=["id"],
        partition_by_indexed_column="vector",
    )
    def cells(source):
        rows = source.to_list()
        row = {"cell": rows[0]["_partition_id"], "first": rows[0]["id"], "rows": len(rows)}
        return pa.Table.from_pylist([row])
"""


@pytest.fixture
def cells(run):
    def run_cells(content="", filename="in.json", **properties):
        properties = {name.replace("_", " "): str(value) for name, value in properties.items()}
        (output,) = run(CELLS, content, filename, properties | {"Output Format": "JSON"})
        return [tuple(row.values()) for row in output.json()]

    return run_cells


@pytest.mark.parametrize("stable", [False, True])
def test_one_call_for_each_cell_that_has_rows(cells, tmp_path, stable):
    dataset = vectors.indexed_dataset(tmp_path, enable_stable_row_ids=stable)
    assert cells(Lance_Dataset=tmp_path) == [(2, 0, 20), (3, 20, 20), (0, 40, 20)]
    dataset.delete("id < 25")
    dataset.optimize.compact_files()
    assert cells(Lance_Dataset=tmp_path) == [(3, 25, 15), (0, 40, 20)]


@pytest.mark.parametrize(("kind", "root"), [("zip", "."), ("gztar", "data.lance")])
def test_an_archive_holds_the_dataset(cells, tmp_path, kind, root):
    vectors.indexed_dataset(tmp_path / "in" / root)
    archive = Path(shutil.make_archive(tmp_path / "archive", kind, tmp_path / "in"))
    assert cells(archive.read_bytes(), archive.name) == [(2, 0, 20), (3, 20, 20), (0, 40, 20)]


def test_rows_that_the_index_lacks_are_not_dropped(cells, tmp_path):
    vectors.indexed_dataset(tmp_path)
    dataset = lance.write_dataset(vectors.table()[:5], tmp_path, mode="append")
    with pytest.raises(ContentError, match="lacks 5 rows"):
        cells(Lance_Dataset=tmp_path)
    dataset.optimize.optimize_indices(num_indices_to_merge=0)
    assert cells(Lance_Dataset=tmp_path)[0] == (2, 0, 25)


def test_other_formats_get_an_index_on_request(cells):
    content = json.dumps([*vectors.table().to_pylist(), {"id": 60}])
    with pytest.raises(ContentError, match=r"no IVF index on 'vector'.*set Index Cells"):
        cells(content)
    assert cells(content, Index_Cells=3) == [(0, 0, 20), (1, 20, 20), (2, 40, 20), (None, 60, 1)]
    assert cells(content, Index_Cells=7) == cells(content, Index_Cells=7)
    assert cells('[{"id": 1, "vector": [1, 2]}]', Index_Cells=3) == [(0, 1, 1)]


@pytest.mark.parametrize("values", [[[1, 2], [1]], [[1, None]], ["text"], [3], [[]], [["a"]]])
def test_only_vectors_are_indexed(cells, values):
    with pytest.raises(ContentError, match="lists of finite numbers"):
        cells(json.dumps([{"id": 1, "vector": each} for each in values]), Index_Cells=2)


def test_a_missing_dataset_or_package_is_named(cells, tmp_path, monkeypatch):
    with pytest.raises(ContentError, match="is not a Lance dataset"):
        cells(Lance_Dataset=tmp_path)
    monkeypatch.setitem(sys.modules, "lance", None)
    with pytest.raises(ScriptError, match="add pylance to Requirements"):
        cells(Lance_Dataset=tmp_path)
