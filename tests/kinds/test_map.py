import subprocess
import sys

import pytest

from nifi_udf import map_udf
from nifiapi_shim import Runner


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


def test_spare_properties_go_to_kwargs_and_near_misses_are_named():
    script = "def f(text: str, region='eu', **rest): return rest"
    spare = {"regoin": "us", "memory limit": "1 MB", "owner": "me"}
    runner = Runner("MapUDF", {"Script": script, **spare})
    runner.enqueue()
    result = runner.run()
    assert result["success"][0].json() == spare
    assert [each.message for each in result.logs if each.level == "WARN"] == [
        "The property 'memory limit' fills no parameter; did you mean 'Memory Limit'?",
        "The property 'regoin' fills no parameter; did you mean 'region'?",
    ]


def test_no_input_sees_what_another_did_to_an_argument():
    script = "def f(text: str, a: list, b): a += text; b['n'] += 1; return [a, b]"
    runner = Runner("MapUDF", {"Script": script, "a": "[]", "Config": '{"b": {"n": 0}}'})
    runner.enqueue("x")
    runner.enqueue("y")
    assert [each.json() for each in runner.run()["success"]] == [[[c], {"n": 1}] for c in "xy"]
