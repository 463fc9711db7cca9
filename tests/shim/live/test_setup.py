"""What happens before a server starts. None of this needs Java."""

import subprocess
import sys
from pathlib import Path

import pytest

from nifiapi_shim.live import SetupError, assembly, tools, workdir
from nifiapi_shim.live.log import LogTail

PROCESSOR = """
class Thing:
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileSource"]
    class ProcessorDetails:
        version = "1"
        dependencies = {}
"""


def write(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def fake_program(path, script):
    write(path, f"#!/bin/sh\n{script}\n").chmod(0o755)
    return path


def fake_java(home, version):
    return fake_program(home / "bin/java", f"echo 'openjdk version \"{version}\"' >&2")


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    for name in ("JAVA_HOME", "NIFI_HOME", "NIFI_VERSION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(tools, "JVM_FOLDER", tmp_path / "jvm")
    return tmp_path


def test_an_old_java_is_passed_over(bare_machine):
    fake_java(bare_machine, "1.8.0_402")
    fake_java(bare_machine / "jvm/a", "17.0.15")
    with pytest.raises(SetupError, match="needs Java 21 or newer: install"):
        tools.find_java()

    new = fake_java(bare_machine / "jvm/b", "21")
    assert tools.find_java() == new


def test_java_home_comes_first(bare_machine, monkeypatch):
    fake_java(bare_machine, "25")
    chosen = fake_java(bare_machine / "chosen", "21.0.1")
    monkeypatch.setenv("JAVA_HOME", str(bare_machine / "chosen"))

    assert tools.find_java() == chosen


def test_the_command_says_in_one_line_that_maven_is_missing(bare_machine):
    fake_java(bare_machine, "21")
    command = [sys.executable, "-m", "nifiapi_shim.live", "--work-dir", bare_machine / "work"]

    process = subprocess.run(command, capture_output=True, text=True)

    assert process.returncode == 1
    [line] = process.stderr.splitlines()
    assert "needs Maven: install" in line


def test_a_failed_download_leaves_no_installation(bare_machine, monkeypatch):
    fake_program(bare_machine / "bin/mvn", "exit 1")
    monkeypatch.setenv("NIFI_VERSION", "2.4.0")

    with pytest.raises(SetupError, match=r"could not download NiFi 2\.4\.0: see .*maven\.log"):
        assembly.nifi_home()

    assert not list(bare_machine.glob("cache/nifi-udf/nifi-2.4.0-????????"))


def test_nifi_home_must_be_an_installation(bare_machine, monkeypatch):
    monkeypatch.setenv("NIFI_HOME", str(bare_machine))
    with pytest.raises(SetupError, match="not an installation"):
        assembly.nifi_home()

    write(bare_machine / "lib/nifi-runtime-2.3.0.jar")
    (bare_machine / "python").mkdir()
    assert assembly.nifi_home() == bare_machine


def test_packages_are_copied_whole_and_other_folders_by_their_contents(tmp_path):
    for name in (
        "a/pack/__init__.py",
        "a/pack/__pycache__/x.pyc",
        "b/pack/__init__.py",
        "c/One.py",
    ):
        write(tmp_path / name)
    folders = [tmp_path / "a/pack", tmp_path / "b/pack", tmp_path / "c"]

    workdir.install_extensions(tmp_path, folders, Path("python"))

    target = tmp_path / "python/extensions"
    copied = {str(file.relative_to(target)) for file in target.rglob("*.*")}
    assert copied == {"pack/__init__.py", "pack_/__init__.py", "One.py"}


def test_loose_modules_of_one_name_are_refused(tmp_path):
    folders = [write(tmp_path / name / "One.py").parent for name in "ab"]

    with pytest.raises(SetupError, match=r"Two extensions folders hold One\.py"):
        workdir.install_extensions(tmp_path, folders, Path("python"))


def test_an_environment_is_kept_until_its_dependencies_change(tmp_path):
    def install(dependencies, python=sys.executable):
        source = write(tmp_path / "source/Thing.py", PROCESSOR.format(dependencies))
        workdir.install_extensions(tmp_path, [source.parent], Path(python))

    (other_python := tmp_path / "python3").symlink_to(tools.find_python())
    built = tmp_path / "work/python/extensions/Thing/1/built"
    install(["lark"])
    write(built)
    workdir.forget_flow(tmp_path)
    install(["lark"])
    assert built.exists()

    install(["lark", "rich"])
    assert not built.exists()

    write(built)
    install(["lark", "rich"], python=other_python)
    assert not built.exists()
    pip = subprocess.run([built.with_name("bin") / "python", "-c", "import pip"])
    assert pip.returncode == 0


def test_the_log_tail_has_only_new_records_with_all_their_lines(tmp_path):
    log = write(tmp_path / "log", "2025-01-01 10:00:00,000 INFO [main] a.B old\n")
    tail = LogTail(log)
    with log.open("a") as file:
        file.write("2025-01-01 10:00:01,000 ERROR [Thread 1] a.B broke [x] y\n  at line 2\n")
        file.write("2025-01-01 10:00:02,000 WARN [main] a.B next\n")

    assert tail.records() == [("ERROR", "broke [x] y\n  at line 2"), ("WARN", "next")]


def test_a_setting_replaces_the_one_in_the_file(tmp_path):
    (tmp_path / "flow").mkdir()
    workdir.write_conf(tmp_path, {"nifi.queue.swap.threshold": "7"})
    lines = (tmp_path / "conf/nifi.properties").read_text().splitlines()
    assert [line for line in lines if "swap.threshold" in line] == ["nifi.queue.swap.threshold=7"]


def test_each_type_gets_only_its_own_packages_from_one_download(tmp_path):
    one, other = tmp_path / "one", tmp_path / "other"
    wanted = {one: ["iniconfig"], other: ["iniconfig", "six"]}

    workdir.install_dependencies(wanted, Path(sys.executable), tmp_path)

    assert (one / "iniconfig/__init__.py").samefile(other / "iniconfig/__init__.py")
    assert [(each / "six.py").exists() for each in wanted] == [False, True]
    assert all((each / workdir.INSTALLED).exists() for each in wanted)
