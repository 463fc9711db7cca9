"""Lookups, caches and any other service; and the dialog."""

import importlib.util
import json

import pytest
from typer.testing import CliRunner

from nifi_udf.cli import app
from nifi_udf.scripts.metadata import implied_requirements
from nifiapi_shim import ControllerService, Runner
from nifiapi_shim.live import LiveRunner
from tests.conftest import ROOT

TIERS = ControllerService("SimpleKeyValueLookupService", {"1": "gold"})


def texts(flowfiles):
    return [each.text for each in flowfiles]


@pytest.mark.parametrize(
    "isolation", [pytest.param("In Process", marks=pytest.mark.slow), "Worker"]
)
def test_a_lookup_a_cache_and_a_java_object(new_runner, runner_of, isolation):
    script = """
        Strings = Annotated[JavaService, "org.apache.nifi.lookup.StringLookupService"]

        def check(n: int, tiers: Lookup, seen: Cache, raw: Strings, unset: Database | None = None):
            assert (tiers.get(1), tiers.get(key="1"), tiers.get(2)) == ("gold", "gold", None)
            assert tiers.get(None) is unset is None
            assert raw.getRequiredKeys() == ["key"]
            if n == 0:
                tiers.get(id=1)
            if n == 1:
                assert seen.put_if_absent("new", "1") and seen.remove("old")
                seen.put("kept", b"changed")
                raise KeyError(n)
            if seen.put_if_absent(n, "é"):
                return seen.get("kept") + seen.get(n)
    """
    seen = ControllerService("MapCacheClientService")
    seen.entries.update({b"old": b"1", b"kept": b"\xff"})
    services = {"tiers": TIERS, "raw": TIERS, "seen": seen}

    result = runner_of(new_runner, script, [0, 1, 2, 2], Isolation=isolation, **services).run()

    messages = [each.attributes["udf.error.message"] for each in result["failure"]]
    assert messages == ["tiers needs more to look up; call get(key=...)", "1"]
    assert [each.content for each in result["success"]] == [b"\xff\xc3\xa9"]
    assert texts(result["filtered"]) == ["2"]
    assert seen.entries == {b"old": b"1", b"kept": b"\xff", b"2": "é".encode()}


def test_a_tests_own_object_stands_for_a_service(runner_of):
    class Token:
        def getAccessToken(self):
            return "abc"

    class Provider:
        def getAccessDetails(self):
            return Token()

    script = """
        def sign(n: int, tokens: Annotated[JavaService, "OAuth2AccessTokenProvider"]):
            return tokens.getAccessDetails().getAccessToken()
    """

    assert (
        texts(runner_of(Runner, script, [1, 2], tokens=Provider()).run()["success"]) == ["abc"] * 2
    )


@pytest.mark.slow
def test_what_makes_the_processor_invalid(new_runner, backend, runner_of, sqlite):
    script = """
        import pyarrow as pa

        @scalar_udtf(output_schema=pa.schema({"m": "int64"}))
        def f(n: int, crm: Database):
            yield (n,)
    """
    runner = runner_of(new_runner, script, [], "TableUDF")

    def problems(**properties):
        runner.properties.update(properties)
        return " ".join(runner.validate())

    # Ours, until NiFi has validated again with the property listed.
    assert any(each in problems() for each in ("no service for 'crm'", "crm is required"))
    assert "crm" in problems(crm=TIERS)
    assert problems(crm=sqlite.service) == ""
    # The test server has no Ray, and says that first.
    has_ray = backend == "shim" and importlib.util.find_spec("ray")
    reason = "which Ray's tasks can't reach" if has_ray else "Ray is not installed"
    assert reason in problems(Isolation="Ray")


def test_a_thread_that_is_in_no_call_may_only_read(runner_of, sqlite):
    script = """
        from concurrent.futures import ThreadPoolExecutor

        def run(sql: str, crm: Database):
            return ThreadPoolExecutor().submit(crm.query, sql).result()
    """

    result = runner_of(
        Runner, script, ["select 1 as n", "delete from customers"], crm=sqlite.service
    ).run()

    assert result["success"][0].json() == [{"n": 1}]
    assert "can only be read here" in result["failure"][0].attributes["udf.error.message"]


def test_a_tables_parts_among_workers_can_read(runner_of, sqlite):
    script = """
        import pyarrow as pa

        @udtf(output_schema=pa.schema({"tier": "string"}), partition_by="id")
        def tiers(source, crm: Database):
            key = source.to_arrow()["id"][0]
            return crm.query_arrow("select tier from customers where id = ?", key)
    """
    runner = runner_of(Runner, script, ["id\n1\n2\n"], "TableUDF", crm=sqlite.service, Workers="2")

    assert runner.run()["success"][0].text.replace('"', "").split() == ["tier", "gold", "silver"]


def test_the_command_line_takes_a_url_for_a_pool(tmp_path):
    example, out = ROOT / "examples/enrich", tmp_path / "out"
    command = ["run", example / "enrich.py", example / "samples", "--out", out]

    done = CliRunner().invoke(app, [*map(str, command), "-p", f"crm=jdbc:sqlite:{tmp_path}/crm.db"])

    assert done.exit_code == 0, done.output
    assert json.loads((out / "success/known.json").read_text())["tier"] == "gold"
    assert (out / "unknown/unknown.json").exists()


def test_a_hand_written_processor_gets_jdbc(write, sqlite):
    file = write(
        "Tier.py",
        """
        from nifiapi.flowfiletransform import FlowFileTransform, FlowFileTransformResult
        from nifiapi.properties import PropertyDescriptor

        class Tier(FlowFileTransform):
            class Java:
                implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

            POOL = PropertyDescriptor(
                "Pool", "", controller_service_definition="org.apache.nifi.dbcp.DBCPService"
            )

            def __init__(self, **kwargs):
                pass

            def getPropertyDescriptors(self):
                return [self.POOL]

            def transform(self, context, flowfile):
                connection = context.getProperty(self.POOL).asControllerService().getConnection()
                statement = connection.prepareStatement("select tier from customers where id = ?")
                statement.setInt(1, int(flowfile.getContentsAsBytes()))
                rows = statement.executeQuery()
                tier = rows.getString("tier") if rows.next() else "none"
                connection.close()
                return FlowFileTransformResult("success", contents=tier)
        """,
    )
    runner = Runner(file, {"Pool": sqlite.service})
    runner.enqueue("2")
    runner.enqueue("3")

    assert texts(runner.run()["success"]) == ["silver", "none"]


@pytest.mark.nifi
@pytest.mark.slow
def test_an_interface_that_no_service_has(nifi_server, script):
    text = script('def f(n: int, it: Annotated[JavaService, "com.example.Missing"]): return "x"')

    with LiveRunner(nifi_server, "MapUDF", {"Script": text, "it": "anything"}) as runner:
        assert "this NiFi has no such service" in " ".join(runner.validate())


def test_a_tests_own_object_may_have_the_methods_that_the_function_calls(runner_of):
    class Crm(list):
        def query_one(self, sql, key):
            return {"tier": "gold"} if key == 1 else None

        def execute(self, sql, *values):
            self.append(values)

    class Seen(set):
        def put_if_absent(self, key, value):
            return key not in self and not self.add(key)

    class Rates:
        def get(self, key):
            return {"EUR": 2}.get(key)

    script = """
        def f(n: int, crm: Database, seen: Cache, rates: Lookup):
            if seen.put_if_absent(uuid.UUID(int=n), "1"):
                assert store.insert_if_absent(uuid.UUID(int=n))
                crm.execute("insert into log values (?)", Decimal(n))
                return [crm.query_one("select tier where id = ?", n), rates.get("EUR")]
    """
    crm = Crm()

    result = runner_of(Runner, script, [1, 2, 1], crm=crm, seen=Seen(), rates=Rates()).run()

    assert [each.json() for each in result["success"]] == [[{"tier": "gold"}, 2], [None, 2]]
    assert crm == [(1,), (2,)]


def test_the_command_line_takes_a_lookups_entries_and_hints_at_a_url(write, script, tmp_path):
    text = script("def f(text: str, rates: Lookup, crm: Database): return rates.get(text)")
    command = ["run", write("f.py", text), write("in.txt", "EUR"), "--out", tmp_path / "out"]
    command = [*map(str, command), "-p", 'rates=SimpleKeyValueLookupService {"EUR": "2"}', "-p"]

    wrong = CliRunner().invoke(app, [*command, "crm=sqlite:///crm.db"])
    CliRunner().invoke(app, [*command, "crm=jdbc:sqlite::memory:"])

    assert "jdbc:sqlite:crm.db" in wrong.output
    assert (tmp_path / "out/success/in.txt").read_text() == "2"


def test_a_script_that_calls_query_arrow_needs_pyarrow():
    assert implied_requirements("def f(n, crm): crm.query_arrow('')") == {"pyarrow": "pyarrow"}
    assert implied_requirements("def f(n, crm): crm.query('')") == {}


def test_a_column_function_that_writes_among_workers_names_the_setting(runner_of, sqlite):
    script = """
        @udf(on_error=Skip(ServiceError))
        def saved(id: int, crm: Database) -> int:
            return crm.execute("insert into log values (?)", id)
    """
    runner = runner_of(Runner, script, ["id\n1\n2\n"], "TableUDF", crm=sqlite.service, Workers="2")

    assert "set Workers to 1" in runner.run()["failure"][0].attributes["udf.error.message"]
