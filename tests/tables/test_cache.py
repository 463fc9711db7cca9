import pickle

import diskcache
import pytest

from nifi_udf.core.errors import Relayed, ScriptError
from nifi_udf.kinds.tables.parallel.cache import Cache

SCRIPT = """
    @udtf(output_schema=pa.schema({"n": "int64"}), partition_by="key", version="1")
    def first(source, column: str = "n", plus: int = 0):
        source = source.with_row_id(column == "_rowid")
        row = source.to_list()[0]
        print(row["key"], end="")
        return pa.table({"n": [row[column] + plus + 0 // row["n"]]})
"""


@pytest.fixture
def cached(run, tmp_path, capsys):
    """Gives the results, and the keys that were computed."""

    def run_cached(rows, script=SCRIPT, **properties):
        properties["Result Cache Folder"] = str(tmp_path)
        capsys.readouterr()
        (output,) = run(script, "\n".join(["key,n", *rows.split()]), properties=properties)
        return " ".join(output.text.split()[1:]), capsys.readouterr().out

    return run_cached


def test_a_rerun_after_a_failure_computes_only_what_is_missing(cached):
    with pytest.raises(Relayed, match="Script:8: ZeroDivisionError"):
        cached("a,1 b,2 c,0 d,4")
    assert cached("a,1 b,2 c,3 d,4") == ("1 2 3 4", "cd")
    assert cached("e,5 d,4 b,7 a,1") == ("5 4 7 1", "eb")


def test_other_code_or_arguments_compute_all(cached):
    assert cached("a,1 b,2") == ("1 2", "ab")
    assert cached("a,1 b,2", plus="1") == ("2 3", "ab")
    assert cached("a,1 b,2", Config='{"plus": 2}') == ("3 4", "ab")
    assert cached("a,1 b,2", SCRIPT.replace("+ plus", "* 5")) == ("5 10", "ab")
    assert cached("a,1 b,2", SCRIPT.replace('"1"', '"2"')) == ("1 2", "ab")
    assert cached("a,1 b,2") == ("1 2", "")


def test_a_result_that_used_row_ids_holds_only_for_those(cached):
    assert cached("a,1 b,2", column="_rowid") == ("0 1", "ab")
    assert cached("a,1 c,3 b,2", column="_rowid") == ("0 1 2", "cb")


def test_a_damaged_entry_is_a_miss(tmp_path):
    cache = Cache(tmp_path, 10**6)
    cache.put("key", b"x" * 100_000)
    (entry,) = tmp_path.rglob("*.val")
    entry.write_bytes(entry.read_bytes()[:-20])
    assert cache.get("key") is None


def test_a_damaged_index_costs_no_result(cached, tmp_path, caplog):
    (tmp_path / "results-v2").mkdir()
    (tmp_path / "results-v2/cache.db").write_text("no database" * 100)
    assert cached("a,1") == ("1", "a")
    assert "Results are not cached" in caplog.text


def test_a_pickle_in_the_folder_is_not_loaded(tmp_path, mocker):
    with diskcache.Cache(tmp_path / "results-v2") as other:
        other["key"] = {"stored as": "a pickle"}
    load = mocker.spy(pickle, "load")
    assert Cache(tmp_path, 10**6).get("key") is None
    assert not load.called


def test_the_folder_stays_within_its_size_and_keeps_what_is_used(tmp_path):
    cache = Cache(tmp_path, 1_000_000)
    for number in range(60):
        cache.put(str(number), b"x" * 40_000)
        assert cache.get("0")
        assert sum(each.stat().st_size for each in tmp_path.rglob("*.val")) <= 1_000_000
    assert cache.get("59")
    assert not cache.get("1")


def test_a_file_is_no_cache_folder(load):
    with pytest.raises(ScriptError, match="is a file"):
        load(SCRIPT, {"Result Cache Folder": __file__})
