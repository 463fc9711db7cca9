"""The explanations. The differential suite holds the verdicts against a real NiFi."""

import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app
from nifi_udf.host.bundle import processor_folder
from nifiapi_shim import NiFiWarning, Runner

SOUND = """\
from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult
from nifiapi.properties import PropertyDependency, PropertyDescriptor
# imports
class Shout(FlowFileTransform):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]
    class ProcessorDetails:
        version = "1"
    def __init__(self, **kwargs):
        pass
    def transform(self, context, flowFile):
        text = flowFile.getContentsAsBytes().decode()
        return FlowFileTransformResult("success", contents=text.upper())
"""
DEPENDING = """self.a = PropertyDescriptor(name="A", description="")
        self.b = PropertyDescriptor(name="B", description="",
                                    dependencies=[PropertyDependency(self.a)])"""
BAD_DEFAULT = """pass
    def getPropertyDescriptors(self):
        return [PropertyDescriptor("A", "", default_value="c", allowable_values=["a"])]"""
BASE = SOUND.replace("Shout", "Base")


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("old", "new", "others", "expected"),
    [
        ("pass", "pass pass", {}, "Shout.py:10: NiFi can't parse"),
        ('version = "1"', "version = VERSION", {}, "`version` must be a string literal"),
        ("processor.FlowFileT", "processor.FlowfileT", {}, "NiFi lists nothing"),
        ("# imports", "@staticmethod", {}, "Shout.py:3: NiFi ignores this file: a class decorator"),
        ("# imports", "import helper", {"helper.py": ""}, "NiFi won't find helper"),
        ("", "", {"__init__.py": "", "helper.py": "("}, "stops all of its package"),
        ("# imports", BASE, {}, "runs Base for all"),
        ("# imports", "class Any(type('B', (), {'Java': type('J', (), {'implements': "
         "['org.apache.nifi.python.processor.FlowFileSource']})})): pass", {}, "would run Any"),
        ("pass", "1 / 0", {}, "Shout.py:10: Shout fails to load: ZeroDivisionError"),
        ("pass", BAD_DEFAULT, {}, "Default value [c] is not in the set"),
        ("", "", {"copy.of/Other.py": BASE}, "NiFi won't see Base"),
        ("", "", {"Twin.py": SOUND}, "has the same name and version"),
    ],
)  # fmt: skip
def test_what_nifi_would_reject_is_explained(write, old, new, others, expected):
    for name, text in others.items():
        write(name, text)

    checked = command("check", write("Shout.py", SOUND.replace(old, new)).parent)

    assert checked.exit_code == 1
    assert expected in checked.output


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("pass", DEPENDING, "Older NiFi releases"),
        ("# imports", "import pytest", "won't find pytest"),
    ],
)
def test_what_depends_on_the_installation_is_a_warning(write, old, new, expected):
    file = write("Shout.py", SOUND.replace(old, new))

    checked = command("check", file)

    assert (checked.exit_code, expected in checked.output) == (0, True)
    with pytest.warns(NiFiWarning, match=expected):
        Runner(file)


def test_an_empty_folder_fails_and_our_bundle_passes(tmp_path):
    assert command("check", tmp_path).exit_code == 1
    checked = command("check", processor_folder())
    assert checked.exit_code == 0
    assert "MapUDF" in checked.output
    assert all(line.startswith("listed: ") for line in checked.output.splitlines())


def test_an_imported_class_is_held_to_the_rules_of_its_file(write, monkeypatch):
    file = write("decorated.py", SOUND.replace("# imports", "@lambda cls: cls"))
    monkeypatch.syspath_prepend(file.parent)
    with pytest.raises(LookupError, match="class decorator"):
        Runner(__import__("decorated").Shout)


def test_the_run_command_takes_any_processor_file(write, tmp_path):
    file, good = write("Shout.py", SOUND), write("good.txt", "quiet")
    (bad := tmp_path / "bad.txt").write_bytes(b"\xff")

    ran = command("run", "--processor", file, good, bad, "--out", tmp_path / "out")

    assert (tmp_path / "out/success/good.txt").read_text() == "QUIET"
    assert (ran.exit_code, "UnicodeDecodeError" in ran.output) == (1, True)


@pytest.mark.parametrize("name", ["helper", "pytest"])
def test_an_import_in_a_method_is_warned_of(tmp_path, name):
    (tmp_path / "helper.py").touch()
    file = tmp_path / "Shout.py"
    file.write_text(SOUND.replace("text = ", f"import {name}; text = "))
    with pytest.warns(NiFiWarning, match=f"NiFi won't find {name}"):
        Runner(file)
    assert command("check", file).exit_code == 0
