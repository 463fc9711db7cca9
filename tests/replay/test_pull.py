import json
from pathlib import Path

import pytest

from nifi_udf.replay.client import Address
from nifi_udf.testing import replay
from tests.replay.secure import SecureServer

SCRIPT = """from pydantic import SecretStr\r
def share(order: dict, token: SecretStr, region: str, parts: int = 2):
    return {"share": order["total"] / parts, "région": region}
"""
PAGE = "/nifi/#/process-groups/g-1/Processor/p-1"


def break_a_flow(group, count):
    """Gives the processor's address on the canvas, the processor, and its queue of failures."""
    feed = {"generate-ff-custom-text": '{"sum": 6}', "Batch Size": str(count), "filename": "../é x"}
    source = group.add_processor("GenerateFlowFile", feed)
    properties = {"Script": SCRIPT, "token": "the-secret-token", "region": "#{region}"}
    udf = group.add_processor("MapUDF", properties, sensitive=["token"], auto_terminate=["success"])
    group.connect(source, udf)
    failed = group.connect(udf, group.add_funnel(), "failure")
    source.run_once()
    udf.start()
    failed.wait_for_count(count)
    return f"/nifi/#/process-groups/{group.id}/Processor/{udf.id}", udf, failed


@pytest.mark.nifi
def test_a_failure_is_pulled_replayed_and_mended(nifi_server, command, tmp_path):
    out = tmp_path / "pulled"
    with nifi_server.api.root.add_group("pull") as group:
        group.set_parameters({"region": "eu", "unrelated": "x"}, {"other": "another-secret"})
        page, udf, failed = break_a_flow(group, 101)
        url, before = f"{nifi_server.url}{page}/edit", group.download()
        done = command("pull", url, "--out", out)
        assert "Saved 100 of 101" in done.stdout, done.stderr
        assert "100  Script:3: KeyError: 'total'" in done.stdout
        assert (failed.queued, group.download()) == (101, before)
        assert "isn't empty" in command("pull", url, "--out", out).stderr
        ended = command("pull", url, "--out", tmp_path / "none", "--relationship", "success")
        assert "'success' has no connection" in ended.stderr
        assert [each.name for each in tmp_path.iterdir()] == ["pulled"]

        udf.stop()
        script = {"Script": SCRIPT.replace('"total"', '"sum"')}
        udf.configure(script, sensitive=["token"], autoTerminatedRelationships=["original"])
        passed = group.connect(udf, group.add_funnel())
        source = group.processors()["GenerateFlowFile"]
        source.configure({"Batch Size": "1"})
        source.run_once()
        udf.start()
        passed.wait_for_count(1)
        command("pull", url, "--out", tmp_path / "passed", "--relationship", "success")
    (output,) = tmp_path.glob("passed/flowfiles/*")
    assert json.loads(output.read_bytes()) == {"share": 3, "région": "eu"}

    manifest = json.loads(text := (out / "pulled.json").read_text())
    assert "-secret" not in text
    assert (manifest["properties"], manifest["secrets"]) == ({"region": "#{region}"}, ["token"])
    assert manifest["parameters"] == {"region": "eu"}
    assert (out / "script.py").read_bytes() == SCRIPT.encode()
    assert replay(out).counts == {"failure": 100}
    (out / "script.py").write_text(SCRIPT.replace('"total"', '"sum"').replace("= 2", "= 3"))
    mended = replay(out)["success"][0]
    assert mended.json() == {"share": 2, "région": "eu"}
    assert mended.attributes["filename"] == "../é x"


@pytest.mark.nifi
@pytest.mark.slow
def test_a_record_reader_comes_along_and_a_shared_queue_is_sorted_out(
    nifi_server, command, tmp_path
):
    script = "from nifi_udf import udf\n@udf\ndef share(a: int, b: int) -> float: return a / b"
    with nifi_server.api.root.add_group("pull") as group:
        group.set_parameters({"separator": ";"}, {})
        reader = group.add_service("CSVReader", {"Value Separator": "#{separator}"})
        udf = group.add_processor("TableUDF", {"Script": script, "Record Reader": reader})
        udf.configure(
            {}, autoTerminatedRelationships=list(udf.relationships - {"success", "failure"})
        )
        queue = group.connect(udf, group.add_funnel(), "success", "failure")
        for text in "a;b\n6;3\n", "a;b\n6;0\n":
            source = group.add_processor("GenerateFlowFile", {"generate-ff-custom-text": text})
            group.connect(source, udf)
            source.run_once()
        udf.start()
        queue.wait_for_count(2)
        url = f"{nifi_server.url}/nifi/#/process-groups/{group.id}/Processor/{udf.id}"
        done = command("pull", url, "--out", tmp_path)
    assert "Saved 1 of 2" in done.stdout, done.stderr
    (failed,) = replay(tmp_path)["failure"]
    assert failed.attributes["udf.error.type"] == "ZeroDivisionError"
    services = json.loads((tmp_path / "pulled.json").read_text())["services"]
    assert services["Record Reader"]["properties"] == {"Value Separator": ";"}


@pytest.mark.nifi
@pytest.mark.slow
def test_https_takes_a_token_or_a_certificate_and_verifies_the_server(
    command, tmp_path, monkeypatch
):
    monkeypatch.delenv("NIFI_TOKEN", raising=False)
    processors = Path(__file__).parents[2] / "processors"
    with SecureServer(tmp_path / "nifi", [processors], preinstall=True) as server:
        server.authority.cert_pem.write_to_path(authority := tmp_path / "authority.pem")
        laptop = server.authority.issue_cert(
            "laptop.example",
            common_name="laptop",
            organization_name="o",
            organization_unit_name="u",
        )
        laptop.private_key_and_cert_chain_pem.write_to_path(certificate := tmp_path / "laptop.pem")
        server.log_in("admin")
        admin = server.api.get("tenants/users")["users"][0]["id"]
        readers = [server.add_user(each) for each in ("reader", "CN=laptop, OU=u, O=o")]
        root = (
            "/process-groups/"
            + server.api.get("flow/process-groups/root")["processGroupFlow"]["id"]
        )
        server.allow("write", root, admin)
        viewers = admin, *readers, server.add_user("no data")
        server.allow("read", root, *viewers)
        server.allow("read", f"/data{root}", admin, *readers)
        server.allow("read", "/parameter-contexts", *viewers)
        server.allow("write", "/parameter-contexts", admin)
        group = server.api.root.add_group("pull")
        group.set_parameters({"region": "eu"}, {})
        page, *_ = break_a_flow(group, 1)

        def pull(name, *options, user=None, url=server.url):
            environment = {"NIFI_TOKEN": server.token(user)} if user else {}
            return command("pull", url + page, "--out", tmp_path / name, *options, env=environment)

        trust = "--cacert", authority
        for done in pull("a", *trust, user="reader"), pull("b", *trust, "--cert", certificate):
            assert "Saved 1 of 1" in done.stdout, done.stderr
        by_name = server.url.replace("127.0.0.1", "localhost")
        assert "isn't trusted" in pull("c", user="reader").stderr
        assert "isn't trusted" in pull("c", *trust, user="reader", url=by_name).stderr
        assert "401" in pull("c", *trust).stderr
        assert "'view the data'" in pull("c", *trust, user="no data").stderr
    assert not (tmp_path / "c").exists()
    assert replay(tmp_path / "b").counts == {"failure": 1}


@pytest.mark.parametrize("server", ["https://host:8443", "http://[::1]:8080", "https://h/a/nifi"])
@pytest.mark.parametrize("end", ["", "/edit"])
def test_the_address_is_the_browsers(server, end):
    assert Address.parse(server + PAGE + end) == (server, "p-1")


def test_a_wrong_address_is_refused_and_not_repeated(command, tmp_path):
    for url in "https://127.0.0.1/nifi/#/process-groups/g", f"https://a:hunter2@127.0.0.1{PAGE}":
        done = command("pull", url, "--out", tmp_path)
        assert (done.exit_code, "Select the processor" in done.stderr) == (2, True)
        assert "hunter2" not in done.output


def test_a_token_never_travels_in_the_clear(command, tmp_path, mocker):
    send = mocker.patch("httpx.Client.send", side_effect=AssertionError)
    url = f"http://nifi.invalid{PAGE}"
    done = command("pull", url, "--out", tmp_path, env={"NIFI_TOKEN": "abc"})
    assert ("in the clear" in done.stderr, send.called) == (True, False)


def test_a_redirect_is_not_followed(command, site, tmp_path):
    site.status, site.headers = 302, {"Location": f"https://{site.address}/elsewhere"}
    done = command("pull", f"https://{site.address}{PAGE}", "--out", tmp_path)
    assert (site.paths, "answered 302" in done.stderr) == (["/nifi-api/processors/p-1"], True)
