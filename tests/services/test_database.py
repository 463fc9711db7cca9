"""On SQLite: on the shim, and on a real NiFi. There also on PostgreSQL."""

import functools
import re

import pytest

from nifiapi_shim import Runner
from nifiapi_shim.live import LiveRunner

slow = pytest.mark.slow


@pytest.fixture(
    params=[
        "shim",
        pytest.param("sqlite", marks=[pytest.mark.nifi, slow]),
        pytest.param("postgres", marks=pytest.mark.nifi),
    ]
)
def place(request):
    return request.param


@pytest.fixture
def database(request, place):
    return request.getfixturevalue("postgres" if place == "postgres" else "sqlite")


@pytest.fixture
def start(request, place, database, runner_of):
    new = Runner
    if place != "shim":
        new = functools.partial(LiveRunner, request.getfixturevalue("nifi_server"))

    def make(*arguments, **properties):
        runner = runner_of(new, *arguments, crm=database.service, **properties)
        request.addfinalizer(runner.close)
        return runner

    return make


def errors(result):
    return {each.text: each.attributes["udf.error.message"] for each in result["failure"]}


CHECKS = """
ROW = dict(
    nothing=None, long=2**63 - 1, real=0.1, money=Decimal("-1234567890.12"), flag=True,
    text="007'; drop table log; -- \\U0001f600", data=bytes(range(256)), day=dt.date(1582, 10, 10),
    clock=dt.time(23, 59, 59, 1), local=dt.datetime(2024, 3, 31, 2, 30),
    zoned=dt.datetime(2024, 1, 1, 0, 0, 0, 999999, dt.timezone(-dt.timedelta(hours=3.5))),
)

def types(crm):
    crm.execute(f"insert into kinds values ({', '.join('?' * len(ROW))})", *ROW.values())
    (found,) = crm.query("select * from kinds")
    assert found == ROW, found
    assert list(map(type, found.values())) == list(map(type, ROW.values())), found
    where = "local = ? and day < ?"
    assert crm.query_one(f"select 1 from kinds where {where}", ROW["local"], dt.date.today())

def rows(crm):
    assert crm.query_one("select tier from customers where id = ?", 1) == {"tier": "gold"}
    assert crm.query_one("select tier from customers where id = ?", 9) is None
    assert crm.execute_many("insert into many values (?)", ([n] for n in range(9000))) == 9000
    assert crm.query("select n from many order by n") == [{"n": n} for n in range(9000)]
    assert crm.execute("delete from many where n < ?", 10) == 10

def caught_first(crm):
    try:
        crm.execute("insert into customers values (1, 'again')")
    except ServiceError:
        assert crm.query_one("insert into log values (?) returning n", 1) == {"n": 1}

def caught_later(crm):
    crm.execute("insert into log values (2)")
    try:
        crm.execute("insert into customers values (1, 'again')")
    except ServiceError:
        pass

def raises(crm):
    crm.execute("insert into log values (3)")
    raise KeyError("after a write")

def wrong_sql(crm): crm.query("select * from nowhere")
def too_few(crm): crm.query("select ? as a, ? as b", 1)
def two_rows(crm): crm.query_one("select * from customers")
def same_name(crm): crm.query("select 1 as a, 2 as a")
def a_list(crm): crm.query("select ?", [1])

def check(name: str, crm: Database):
    globals()[name](crm)
    return name
"""


def test_values_statements_and_transactions(start, database, place):
    blob = "bytea" if place == "postgres" else "blob"
    database.run(
        'create table many (n integer); create table kinds ("nothing" text, long bigint, real '
        f"double precision, money decimal(12, 2), flag boolean, text text, data {blob}, day date, "
        "clock time, local timestamp, zoned timestamp with time zone)"
    )
    failing = {
        "caught_later": "(?i)unique",
        "raises": "after a write",
        "wrong_sql": "^crm: .*nowhere",
        "too_few": "^crm: ",
        "two_rows": "more than one row",
        "same_name": "two columns are named 'a'",
        "a_list": r"Each \? takes one value",
    }
    passing = ["types", "rows", "caught_first"]

    result = start(CHECKS, [*failing, *passing], Function="check").run()

    found = errors(result)
    assert list(found) == list(failing), found
    assert [k for k in failing if not re.search(failing[k], found[k])] == [], found
    assert [each.text for each in result["success"]] == passing
    assert database.numbers() == [1]


def test_query_arrow_streams_with_the_columns_types(start, database):
    database.run(
        "create table big (n bigint, money decimal(12, 2), at timestamp, late integer);"
        "with recursive s(n) as (select 0 union all select n + 1 from s where n < 19999) "
        "insert into big select n, n / 4.0, '2024-01-02 03:04:05', "
        "case when n > 10000 then n end from s"
    )
    script = """
        import pyarrow as pa, pyarrow.compute as pc

        @udtf(output_schema=pa.schema({"text": "string"}))
        def totals(source, crm: Database):
            reader = crm.query_arrow("select * from big where n >= ? order by n", 0)
            first = reader.read_next_batch()
            assert crm.query_one("select 1 as n") == {"n": 1}
            rows = pa.Table.from_batches([first, *reader])
            empty = crm.query_arrow("select n, at from big where n < 0").read_all()
            found = [len(first) < len(rows), len(rows), *empty.schema.types, rows["at"][19999]]
            found += [pc.sum(rows["money"]).as_py() == Decimal("49997500"), pc.sum(rows["late"])]
            return pa.table({"text": [" ".join(map(str, found))]})
    """

    result = start(script, ["k\n1\n"], "TableUDF").run()

    assert not errors(result)
    assert (
        "True 20000 int64 timestamp[us] 2024-01-02 03:04:05 True 149985000"
        in result["success"][0].text
    )


@slow
@pytest.mark.parametrize("fails", [False, True])
def test_a_skipped_row_is_undone_alone_and_a_failed_table_whole(start, database, fails):
    script = """
        import pyarrow as pa

        @scalar_udtf(output_schema=pa.schema({"m": "int64"}), on_error=Skip(ServiceError, KeyError))
        def write(n: int, crm: Database):
            crm.execute("insert into log values (?)", n)
            if n in (1, 3):
                crm.execute("insert into customers values (1, 'again')")
            if n in (5, 9):
                raise (KeyError if n == 5 else ValueError)(n)
            yield (n,)
    """

    result = start(script, ["n\n1\n2\n3\n4\n5\n6\n" + "9\n" * fails], "TableUDF").run()

    assert len(result["failure"]) == fails
    assert database.numbers() == ([] if fails else [2, 4, 6])


@slow
@pytest.mark.parametrize("write", ["execute", "query"])
def test_a_halved_batch_writes_each_input_once(start, database, write):
    script = f"""
        @map_udf(batch=True)
        def save(numbers: list[int], crm: Database):
            for n in numbers:
                crm.{write}("insert into log values (?) returning n", n)
            assert 20 not in numbers
            return [Output(relationship="failure") if n == 30 else n for n in numbers]
    """

    result = start(script, range(40)).run()

    assert list(errors(result)) == ["20", "30"]
    assert database.numbers() == [n for n in range(40) if n not in (20, 30)]


@slow
def test_async_calls_overlap_and_never_wait_for_each_others_locks(start, database):
    script = """
        active = set()

        async def save(n: int, crm: Database):
            assert crm.query_one("select tier from customers where id = 1")
            active.add(n)
            await asyncio.sleep(0.02)
            most = len(active)
            active.remove(n)
            crm.execute("update customers set tier = ? where id = 2", str(n))
            crm.execute("insert into log values (?)", n)
            if n >= 15:
                await asyncio.sleep(0.02)
            assert n % 7
            return str(most)
    """

    result = start(script, range(24), Concurrent_Calls="12").run()

    assert max(int(each.text) for each in result["success"]) > 8  # the size of the pool
    assert list(errors(result)) == ["0", "7", "14", "21"]
    assert database.numbers() == [n for n in range(24) if n % 7]
    assert ["one at a time" in each.message for each in result.bulletins].count(True) == 1


def test_a_lost_worker_repeats_no_committed_call_and_keeps_no_write(start, database):
    script = """
        def save(n: int, crm: Database):
            crm.execute("insert into log values (?)", n)
            if n == 5:
                os.kill(os.getpid(), 9)
            return f"saved {n}"
    """

    result = start(script, range(9), Isolation="Worker").run()

    kept = [n for n in range(9) if n != 5]
    assert list(errors(result)) == ["5"]
    assert [each.text for each in result["success"]] == [f"saved {n}" for n in kept]
    assert database.numbers() == kept


@slow
def test_a_resource_prepares_the_database_and_lends_it_to_calls(start, database):
    script = """
        @resource
        def record(crm: Database):
            crm.execute("insert into log values (-1)")
            yield lambda n: crm.execute("insert into log values (?)", n)
            crm.execute("insert into log values (100)")

        def save(n: int, record):
            record(n)
            return str(1 / n)
    """

    assert list(errors(start(script, range(3)).run())) == ["0"]
    assert database.numbers() == [-1, 1, 2, 100]


def test_sqlite_rounds_no_number(new_runner, runner_of, sqlite):
    script = """
        def f(text: str, crm: Database):
            number = int(text) if text.isdecimal() else Decimal(text)
            return str(crm.query_one("select ? as n", number)["n"])
    """
    kept = ["1234567890123.45", str(2**63 - 1), str(-(2**63))]
    refused = ["1234567890123456.78", str(2**63 + 1), "1E+400"]

    result = runner_of(new_runner, script, [*kept, *refused], crm=sqlite.service).run()

    assert [each.text for each in result["success"]] == kept
    messages = [each.attributes["udf.error.message"] for each in result["failure"]]
    assert ["SQLite would round a number" in each for each in messages] == [True] * len(refused)


def test_a_long_json_number_is_bound_with_all_its_digits(new_runner, runner_of, sqlite):
    script = 'def f(x: dict, crm: Database): return crm.query_one("select ? as n", x["n"])'
    result = runner_of(new_runner, script, ['{"n": 1234567890123.45678}'], crm=sqlite.service).run()
    assert "SQLite would round a number" in result["failure"][0].attributes["udf.error.message"]


def test_what_would_be_wrong_in_silence(new_runner, runner_of, sqlite):
    script = """
        def f(case: str, crm: Database):
            crm.execute("insert into log values (500) -- ; commit")
            if case == "decimal":
                crm.execute("create table prices (amount decimal(9, 2))")
                sql = "insert into prices values (?) returning amount"
                assert crm.query_one(sql, Decimal("0.1")) == {"amount": Decimal("0.1")}
                sql = "select sum(n) > ? as over, sum(n) < ? as under, '; commit' as text from log"
                return crm.query_one(sql, Decimal("100"), Decimal("499.99"))
            if case == "short":
                crm.execute_many("insert into customers values (?, ?)", [(7, "gold"), (8,)])
            crm.execute(case)
    """
    ends = ["commit", "/* now */ END", "rollback;", "select 1; commit", "begin"]

    result = runner_of(new_runner, script, ["decimal", "short", *ends], crm=sqlite.service).run()

    assert result["success"][0].json() == {"over": 1, "under": 0, "text": "; commit"}
    short, *others = [each.attributes["udf.error.message"] for each in result["failure"]]
    assert short == "Row 2 has 1 values, and those before have 2"
    assert ["can't begin or end the transaction" in each for each in others] == [True] * len(ends)
    assert sqlite.numbers() == [500]
