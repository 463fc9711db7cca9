import subprocess
import sys

import pytest

from nifi_udf import map_udf


def test_the_decorator_gives_the_same_function_back():
    def function(text): ...

    assert map_udf(function) is map_udf(relationships=["a"])(function) is function


@pytest.mark.parametrize(
    ("names", "hint"),
    [("big", "a list of names"), (["failure"], "processor's own"), ([" a"], "unpadded")],
)
def test_wrong_relationships_are_refused_at_once(names, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        map_udf(relationships=names)


def test_mapudf_imports_nothing_heavy():
    program = "import sys, nifiapi_shim; nifiapi_shim.Runner('MapUDF'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "nifi_udf" in loaded
    assert not {"pyarrow", "duckdb", "fsspec", "redis"} & set(loaded)
