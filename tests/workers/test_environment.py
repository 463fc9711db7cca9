import base64
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from nifi_udf.workers.environment import Environment
from nifiapi_shim import Runner
from tests.support import texts

SCRIPT = "import greeting\ndef f(text: str): return greeting.VERSION"


@pytest.fixture
def wheels(tmp_path, monkeypatch):
    """Two versions of a package of our own."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for version in "12":
        info = f"greeting-{version}.dist-info"
        with zipfile.ZipFile(tmp_path / f"greeting-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("greeting.py", f"VERSION = {version!r}")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: greeting\nVersion: {version}"
            )
            wheel.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
            )
            wheel.writestr(f"{info}/RECORD", "")
    return tmp_path


def test_two_processors_use_two_versions(new_runner, wheels):
    block = '# /// script\n# dependencies = ["greeting == 2"]\n# ///\n'
    runners = [
        new_runner("MapUDF", {"Wheel Folders": str(wheels), **properties})
        for properties in [
            {"Script": SCRIPT, "Requirements": "greeting==1"},
            {"Script": block + SCRIPT},
        ]
    ]
    for runner in runners:
        runner.enqueue()
    assert [texts(runner.run()["success"]) for runner in runners] == [["1"], ["2"]]


def test_a_failed_install_gives_the_reason_and_keeps_the_inputs(new_runner, wheels):
    properties = {"Script": SCRIPT, "Wheel Folders": str(wheels), "Requirements": "greeting==3"}
    runner = new_runner("MapUDF", properties)
    runner.patience = 2
    runner.enqueue("kept")
    result = runner.run()
    assert (result.counts, texts(result.queued)) == ({}, ["kept"])
    assert any("no version of greeting==3" in each.message for each in result.bulletins)


def test_a_packages_password_comes_from_the_environment(wheels, site, monkeypatch):
    name = "greeting-2-py3-none-any.whl"
    site.body = (wheels / name).read_bytes()
    site.headers = {"Content-Length": len(site.body)}
    url = f"greeting@https://ann:%s@{site.address}/{name}"
    (problem,) = Runner("MapUDF", {"Script": SCRIPT, "Requirements": url % "hunter2"}).validate()
    assert "holds a password" in problem
    assert "hunter2" not in problem

    monkeypatch.setenv("TOKEN", "hunter2")
    runner = Runner("MapUDF", {"Script": SCRIPT, "Requirements": url % "${TOKEN}"})
    runner.enqueue()
    assert texts(runner.run()["success"]) == ["2"]
    assert f"Basic {base64.b64encode(b'ann:hunter2').decode()}" in site.logins


def test_concurrent_starts_install_once_by_pips_settings(wheels, write, monkeypatch, mocker):
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv(
        "PIP_CONFIG_FILE", str(write("pip.conf", f"[global]\nfind-links = {wheels}"))
    )
    install = mocker.spy(Environment, "install")
    same = [
        Environment(order) for order in [["greeting", "greeting<2"], ["greeting<2", "greeting"]] * 2
    ]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(Environment.build, same))
    assert install.call_count == 1
    assert {(each.folder / "greeting.py").read_text() for each in same} == {"VERSION = '1'"}
