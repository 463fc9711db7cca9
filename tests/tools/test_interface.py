import shutil
import subprocess
import sys

from tools import attributes, interface

ROOT = interface.LISTING.parent

# The file below nifi_udf, an edit, and a line that it costs.
BREAKS = [
    ("__init__.py", '    "fail_fast",\n', "", "python nifi_udf.fail_fast"),
    ("core/policy.py", "max_attempts", "tries", "python nifi_udf.Retry(max_attempts)"),
    ("storage/store.py", "def delete(", "def remove(", "python nifi_udf.store.delete"),
    ("compat/workflow/__init__.py", '    "Reader",\n', "", "python workflow.Reader"),
    ("host/properties.py", '"Batch Size"', '"Batch"', "processor MapUDF: property Batch Size"),
    ("host/properties.py", '"Direct"', '"Fast"', "processor MapUDF: property Transport = Direct"),
    ("core/udf.py", '"filtered"', '"dropped"', "processor MapUDF: relationship filtered"),
    ("kinds/reduce/groups.py", '"reduce.key"', '"reduce.by"', "attribute reduce.key"),
    ("cli/__init__.py", "install, check, steps", "install, steps", "command check"),
    ("cli/run.py", '"--show"', '"--print"', "command run --show"),
]


def test_nothing_public_has_disappeared():
    gone = sorted(interface.promised() - interface.offered())
    assert not gone, "Flows and scripts rely on these:\n" + "\n".join(gone)


def test_all_that_is_public_is_listed():
    new = sorted(interface.offered() - interface.promised())
    assert not new, "If these are to be kept for ever, run `make interface`:\n" + "\n".join(new)


def test_every_attribute_has_a_meaning():
    assert attributes.in_source() == sorted(attributes.MEANINGS)


def test_each_kind_of_loss_is_noticed(tmp_path):
    copy = shutil.copytree(ROOT / "processors", tmp_path / "processors")
    (copy / "StepGroup.py").unlink()
    for name, old, new, _ in BREAKS:
        file = copy / "nifi_udf" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))
    program = (
        f"import sys; sys.path.insert(0, {str(copy)!r}); from tools import interface\n"
        "print(*interface.promised() - interface.offered(), sep='\\n')"
    )
    gone = subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True)
    assert {"processor StepGroup", *(line for *_, line in BREAKS)} <= set(gone.splitlines())
