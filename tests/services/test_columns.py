"""Column functions that take a controller service."""

import pytest

from nifiapi_shim import Runner


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_skipped_row_s_writes_are_undone_and_no_other_s(new_runner, runner_of, sqlite, kind):
    script = f"""
        @udf(on_error=Skip(KeyError))
        {kind} tier(n: int, crm: Database) -> str:
            crm.execute("insert into log values (?)", n)
            {"await asyncio.sleep(0.01)" * (kind != "def")}
            return {{1: "gold", 2: "silver"}}[crm.query_one("select ? as n", n)["n"]]
    """
    inputs = ["n,b\n3,x\n1,y\n4,z\n", "n,b\n2,x\n"]
    result = runner_of(new_runner, script, inputs, "TableUDF", crm=sqlite.service).run()

    texts = [each.text for each in result["success"]]
    assert texts == ["n,b,tier\n1,y,gold\n", "n,b,tier\n2,x,silver\n"]
    assert sqlite.numbers() == [1, 2]


def test_flowfiles_share_no_call_that_could_write(runner_of, sqlite):
    script = """
        import pyarrow as pa

        @udf
        def saved(n: pa.Array, crm: Database) -> bool:
            crm.execute_many("insert into log values (?)", [[each] for each in n.to_pylist()])
            return [True] * len(n)
    """
    inputs = [f"n,b\n{n},x\n" for n in range(12)]
    runner_of(Runner, script, inputs, "TableUDF", crm=sqlite.service).run()
    assert sqlite.numbers() == list(range(12))
