import json

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.live import LiveRunner, wait_for
from nifiapi_shim.live.log import LogTail

LOGIN = json.dumps({"user": "ada", "password": "HUSHHUSH-ä-1"})
TALKATIVE = """
import json, logging, sys

def call(text: str, login: dict, token: str):
    password = login["password"]
    print("printed", json.dumps(password))
    print("to stderr", token, file=sys.stderr)
    try:
        int(password)
    except ValueError:
        logging.getLogger("script").exception("logged %r", password.encode())
    raise ValueError(f"wrong password {password[:9]}, {token}")
    return text
"""


@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_no_secret_reaches_the_log_or_an_attribute(new_runner, backend, request, isolation):
    token = "${literal('TEIUQ-TEIUQ'):replace('TEIUQ', 'QUI'):append('ETLY')}"
    properties = {"Script": TALKATIVE, "Isolation": isolation, "login": LOGIN, "token": token}
    runner = new_runner("MapUDF", properties, sensitive=["login", "token"])
    tail = LogTail(request.getfixturevalue("nifi_server").log_path) if backend == "nifi" else None
    runner.enqueue("")
    result = runner.run()

    def log():
        return tail.text() if tail else "\n".join(each.message for each in result.logs)

    wait_for(lambda: "base 10" in log(), "the script's log")
    for line in ('printed "********"', "to stderr ********", "logged b'********'", "10: '****"):
        assert line in log()
    (failed,) = result["failure"]
    assert failed.attributes["udf.error.message"] == "wrong password ********, ********"
    assert "wrong password ********, ********" in str(result.bulletins)
    everything = f"{log()} {failed.attributes} {result.bulletins}"
    assert "HUSH" not in everything
    assert "QUI-QUI" not in everything


@pytest.mark.nifi
@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_no_secret_reaches_the_log_through_a_file_descriptor(nifi_server, isolation):
    script = """
import ctypes, logging, os, subprocess

def f(text: str, token: str):
    os.write(1, f"one {token}\\n".encode())
    ctypes.PyDLL(None).dprintf(2, b"two %s\\n", token.encode())
    subprocess.run(["echo", "three", token])
    return text
"""
    properties = {"Script": script, "Isolation": isolation, "token": "${text:toUpper()}"}
    tail = LogTail(nifi_server.log_path)
    with LiveRunner(nifi_server, "MapUDF", properties, sensitive=["token"]) as runner:
        runner.enqueue("", {"text": "hushhush-2"})
        assert runner.run()["success"]
    wait_for(lambda: "three " in tail.text(), "the script's output")
    assert all(f"{word} ********" in tail.text() for word in ("one", "two", "three"))
    assert "HUSH" not in tail.text()


def test_a_reason_to_hold_is_masked(new_runner):
    script = "def check(text: str, login: dict):\n    return f'not {login[\"password\"]!a}'"
    runner = new_runner("CheckpointUDF", {"Script": script, "login": LOGIN}, sensitive=["login"])
    runner.enqueue("")
    assert runner.run()["held"][0].attributes["checkpoint.reasons"] == "[\"not '********'\"]"


def test_a_validation_message_is_masked(new_runner):
    script = "raise ValueError('HUSHHUSH-ä-1'.encode())"
    runner = new_runner("MapUDF", {"Script": script, "login": LOGIN}, sensitive=["login"])
    (problem,) = runner.validate()
    assert "ValueError: b'********'" in problem


def test_config_cant_fill_a_secret():
    script = "from pydantic import SecretStr\ndef f(text, token: SecretStr | None): return text"
    (problem,) = Runner("MapUDF", {"Script": script, "Config": '{"token": "hush"}'}).validate()
    assert "Config isn't sensitive, so set 'token' as a property" in problem


@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_a_secret_that_the_script_makes_is_masked_too(new_runner, isolation):
    script = """
import logging
from pydantic import BaseModel, Secret, SecretStr

class Login(BaseModel):
    password: SecretStr

LOGIN = Login(password="HUSH-in-a-model")

def f(text: str, given: Secret[str], key: SecretStr = SecretStr("HUSH-as-a-default")):
    told = " ".join(each.get_secret_value() for each in (LOGIN.password, key, given))
    logging.getLogger("script").warning("logged %s", told)
    print(told)
    raise ValueError(told)
"""
    runner = new_runner("MapUDF", {"Script": script, "Isolation": isolation, "given": "HUSH-given"})
    runner.enqueue("")
    result = runner.run()
    assert result["failure"][0].attributes["udf.error.message"] == "******** ******** ********"
    assert "logged ********" in str(result.bulletins)
    assert "HUSH" not in f"{result.bulletins} {result.logs}"


@pytest.mark.parametrize(
    ("holder", "secret"),
    [
        ("KEYS = {'crm': [SecretStr(TEXT)]}", "KEYS['crm'][0]"),
        ("@dataclass(slots=True)\nclass C: key: SecretStr\nc = C(SecretStr(TEXT))", "c.key"),
        ("c = types.SimpleNamespace(key=SecretStr(TEXT))", "c.key"),
        ("class M(BaseModel): key: SecretStr = SecretStr(TEXT)", "M().key"),
        ("get = (lambda key: lambda: key)(SecretStr(TEXT))", "get()"),
    ],
)
@pytest.mark.parametrize("isolation", ["In Process", "Worker"])
def test_a_scripts_secret_is_masked_whatever_holds_it(holder, secret, isolation):
    script = f"""
import types, uuid
from dataclasses import dataclass
from pydantic import BaseModel, SecretStr
from nifi_udf import Unavailable
TEXT = uuid.uuid4().hex
{holder}
def f(text: str) -> None:
    raise Unavailable("503 for ?key=" + {secret}.get_secret_value())
"""
    runner = Runner("MapUDF", {"Script": script, "Function": "f", "Isolation": isolation})
    runner.enqueue("")
    assert "503 for ?key=********" in str(runner.run().bulletins)


def test_a_secret_is_masked_when_the_script_fails_to_load():
    script = "import pydantic\nKEY = pydantic.SecretStr('HUSH-HUSH')\nint(KEY.get_secret_value())"
    (problem,) = Runner("MapUDF", {"Script": script}).validate()
    assert "base 10: '********'" in problem
