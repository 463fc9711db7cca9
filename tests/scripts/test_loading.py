import importlib.util
import sys

import pytest

from nifi_udf import FlowFile
from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import Input
from nifi_udf.kinds.map import MAP
from nifi_udf.scripts.metadata import declared_requirements
from nifiapi_shim import Runner


def call(path, function=""):
    with MAP.load(Settings({"Script File": str(path), "Function": function}), {}) as udf:
        return udf.call(Input(FlowFile("x"), {}))


def version(script):
    with MAP.load(Settings({"Script": script}), {}) as udf:
        return udf.version


def test_every_form_of_import_finds_the_scripts_own_modules(write):
    write("shop/__init__.py", "")
    write("shop/json.py", "")
    write("shop/lib/__init__.py", "A = 'a'")
    write("shop/lib/deep.py", "B = 'b'")
    script = """
        import json, lib.deep, lib.deep as alias, shop.lib
        from shop.lib.deep import B

        def f(text: str):
            return json.dumps(lib.A + lib.deep.B + alias.B + shop.lib.A + B)
    """
    before = set(sys.modules), list(sys.path)
    assert call(write("shop/main.py", script).parent) == '"abbab"'
    assert not {
        name for name in set(sys.modules) - before[0] if "lib." in name or "script_" in name
    }
    assert sys.path == before[1]


def test_equal_names_in_a_folder_are_told_apart_by_module(write):
    write("udfs/a.py", "def f(text): return 'a'")
    folder = write("udfs/b.py", "def f(text): return 'b'").parent
    assert call(folder, "b.f") == "b"
    with pytest.raises(ScriptError, match=r"a\.f \(a\.py:1\), b\.f \(b\.py:1\)"):
        call(folder, "f")


def test_a_file_as_windows_saves_it_loads(tmp_path):
    file = tmp_path / "my udf.v2.py"
    file.write_text("def f(text: str):\n    return 'é'\n", encoding="utf-8-sig", newline="\r\n")
    assert call(file) == "é"


def test_the_version_follows_the_code_and_not_its_layout():
    assert version("def f(x): return 1") == version("# note\n\ndef f( x ):\n  return 1")
    assert version("def f(x): return 1") != version("def f(x): return 2")


def test_a_test_can_patch_the_script_that_it_imported(write, monkeypatch, mocker):
    script = write(
        "priced.py", "def _rate(): raise OSError\ndef f(text: str): return text * _rate()"
    )
    monkeypatch.syspath_prepend(script.parent)
    mocker.patch("priced._rate", return_value=2)
    runner = Runner("MapUDF", {"Script File": script})
    runner.enqueue("ab")
    assert runner.run()["success"][0].text == "abab"


def test_a_real_package_wins_over_our_face_of_it(write, monkeypatch):
    monkeypatch.delitem(sys.modules, "workflow", raising=False)
    assert "compat" in importlib.util.find_spec("workflow").origin
    real = write("workflow/__init__.py", "")
    monkeypatch.syspath_prepend(real.parents[1])
    assert importlib.util.find_spec("workflow").origin == str(real)


def test_pep_723_dependencies_are_read_without_running_anything():
    block = (
        '# /// script\r\n# dependencies = [\r\n#   "rich >= 13", "nifi-udf",\r\n# ]\r\n# ///\r\n1/0'
    )
    assert declared_requirements(block) == ["rich >= 13"]
    with pytest.raises(ScriptError, match="must be a list such as"):
        declared_requirements('# /// script\n# dependencies = ["--index-url=x"]\n# ///')


def test_an_imported_function_is_no_rival_of_the_scripts_own(write):
    write("tools.py", "def shout(text): return text.upper()")
    script = (
        "from nifi_udf import *\nfrom tools import shout\ndef f(x: str | None): return shout(x)"
    )
    assert call(write("udf.py", script)) == "X"
