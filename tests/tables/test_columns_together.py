"""Small FlowFiles in one batch: each gets what it would get alone, and with no shortcut."""

import contextlib
import json
import random
import tempfile

import pytest

from nifi_udf.calling.batch import InProcess
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Span, Spool
from nifi_udf.core.udf import Input
from nifi_udf.kinds.tables.columns import shortcut
from nifi_udf.kinds.tables.kind import TABLE

PRELUDE = """
import pyarrow as pa, pyarrow.compute as pc
from datetime import date
from decimal import Decimal
from nifi_udf import *
"""
SCRIPTS = {
    "typed": """
@udf(on_error=[Skip(ZeroDivisionError, ContentError, max_skip_count=2)])
def share(price: Decimal, n: int) -> Decimal: return price / n
@udf
def ratio(share: float, missing: int = 2) -> float: return share / missing
@udf
def later(day: date | None) -> date: return day or date(2000, 1, 1)
""",
    "as found": """
@udf
def seen(n, price, day: str = "none") -> str: return repr((n, price, day))
@udf
def text(text: str) -> str: return text[::-1]
@udf
def big(price: float) -> bool: return price > 2
""",
    "vectorised": """
@udf(on_error=[Skip(pa.ArrowInvalid)])
def share(price: pa.Array, n: pa.Array) -> pa.Array: return pc.divide(price, n)
@udf
def kind(share: pa.Array, day: pa.Array) -> str: return [f"{share.type} {day.type}"] * len(day)
@udf
def parts(text: pa.StringArray) -> pa.Array: return pc.split_pattern(text, " ")
@udf
def n(n: pa.Array) -> pa.Array: return pc.negate(n)
""",
}
# For each column: its plain values, and others.
CELLS = {
    "n": (
        ["1", "2", "-7", "12"],
        ["0", "", "007", "2.0", "1,200", "NA", "x", "9" * 19, " 3", "-0"],
    ),
    "price": (["1.10", "3", "-0.5", "1.250"], ["", "1e3", "1,5", "$9", "0.12345678901234567891"]),
    "day": (["2024-03-04", "1999-12-31"], ["", "03/04/2024", "25/12/2023", "2023-02-29", "5"]),
    "text": (
        ["a b", "é", "x-1"],
        ["", "a,b", 'say "hi"', "1A=", "a\nb", "a\r\nb", " ", "n", "1.10"],
    ),
}
NUMBERS = {"n": ["0", "2.0", "1e2", "true", "9" * 19], "price": ["1e-7", "0.10", "1" + "0" * 17]}


def some_file(dice):
    oddness = dice.choice([0, 0, 0.05, 0.3])
    names = list(CELLS)

    def odd():
        return dice.random() < oddness

    def cell(name):
        return dice.choice(CELLS[name][odd()])

    if odd():
        dice.shuffle(names)
    spelled = {name: name.upper() if odd() else name for name in names}
    count, end = dice.choice([1, 1, 2, 5]) - odd(), "\r\n" if odd() else "\n"
    if dice.random() < 0.5:

        def quoted(text):
            return '"' + text.replace('"', '""') + '"' if {*text} & {*',"\n'} or odd() else text

        rows = [spelled.values(), *([cell(name) for name in names] for _ in range(count))]
        lines = [",".join(map(quoted, row)) for row in rows]
        for extra in (
            "",
            ",,,",
            lines[0],
            "Sales",
            "pcs,kg,,",
            "# n,price,day,text",
            "\x1a",
            "Total,9,,",
            '1,"2',
        ):
            if odd() and odd():
                lines.insert(dice.choice([0, 1, len(lines)]), extra)
        return "in.csv", end.join(lines) + ("" if odd() else end)

    def value(name):
        if odd():
            return dice.choice([*NUMBERS.get(name, []), "null", json.dumps(cell(name)), "[1]"])
        return dice.choice(CELLS[name][0]) if name in NUMBERS else json.dumps(cell(name))

    def row():
        gap = dice.choice([" ", "\n  ", "\r"]) if odd() else ""
        pairs = [f'{gap}"{spelled[name]}":{value(name)}' for name in names if not (odd() and odd())]
        return "{" + ",".join(pairs + ['"more":{"a": [1.0]}'] * odd()) + gap + "}"

    rows = [row() for _ in range(count)] + ["{"] * (odd() and odd())
    content = f"[{', '.join(rows)}]" if dice.random() < 0.3 else ("" if odd() else end).join(rows)
    return dice.choice(["in.json", "in.jsonl"]), content + end * odd()


@contextlib.contextmanager
def started(script, **properties):
    """Gives a function from files, as one batch, to all that each of them gave."""
    settings = Settings({"Script": PRELUDE + script, **properties})

    def run(files):
        inputs = [
            Input(FlowFile(content, {"filename": name, "uuid": str(id(content))}), {})
            for name, content in files
        ]
        with tempfile.TemporaryFile() as file:
            spool, outcomes = Spool(file), []
            while len(outcomes) < len(inputs):
                outcomes += executor.run(inputs[len(outcomes) :], spool).values()
            spool.flush()
            return [
                (each.failure.type, each.failure.message)
                if each.failure
                else [
                    (e.relationship, Span(file, e.offset, e.size).read(), e.attributes)
                    for e in each.emissions
                ]
                for each in outcomes
            ]

    with (
        TABLE.load(settings, {}) as udf,
        contextlib.closing(InProcess(udf, settings)) as executor,
    ):
        yield run


@pytest.mark.parametrize("name", SCRIPTS)
def test_each_flowfile_gets_what_it_would_get_alone(name, monkeypatch):
    dice = random.Random(name)
    files = [some_file(dice) for _ in range(240)]
    written, output = [], shortcut._output
    monkeypatch.setattr(shortcut, "_output", lambda *given: written.append(1) or output(*given))
    with started(SCRIPTS[name]) as run:
        together = [each for at in range(0, len(files), 30) for each in run(files[at : at + 30])]
        alone = [run([each])[0] for each in files]
        assert 0.5 < len(written) / len(files) / 2 < 0.9  # both ways are well used
        monkeypatch.setattr(shortcut, "SMALL_BYTES", -1)
        by_arrow = run(files)
    for file, *results in zip(files, together, alone, by_arrow, strict=True):
        assert results[0] == results[1] == results[2], file
    failures = sum(type(each) is tuple for each in alone)
    assert 5 < failures < len(files) / 2


FILES = [("in.csv", f"a,b\n{n},x\n{n + 2},y\n") for n in range(1, 21)]


def contents(results):
    return [each[0][1].decode() for each in results]


def test_no_flowfile_s_rows_change_another_s_result():
    """The first and the last hold the least value, so they look the same in any company."""
    script = "@udf\ndef above(a: pa.Array) -> int: return pc.subtract(a, pc.min(a))"
    with started(script) as run:
        expected = [f"a,b,above\n{n},x,0\n{n + 2},y,2\n" for n in (*range(1, 21), 1)]
        assert contents(run([*FILES, FILES[0]])) == expected


def test_async_flowfiles_overlap_and_keep_their_outputs_apart():
    script = """
import asyncio
waiting, all_there = [], asyncio.Event()
@udf
async def double(a: int) -> int:
    waiting.append(a)
    if len(waiting) == 10:
        all_there.set()
    await asyncio.wait_for(all_there.wait(), 60)
    return 2 * a
"""
    files = [(name, content.replace(",", ";")) for name, content in FILES]
    with started(script) as run:
        expected = [f"a;b;double\n{n};x;{2 * n}\n{n + 2};y;{2 * n + 4}\n" for n in range(1, 21)]
        assert contents(run(files)) == expected


def test_a_dict_reaches_the_next_function_with_only_its_own_keys(run):
    script = """
        @udf
        def _terms(qty: int) -> dict:
            return {"lines": [{"off": 5} if qty > 9 else {"note": None}]}
        @udf
        def keys(_terms: dict) -> str: return "+".join(_terms["lines"][0])
    """
    assert run(script, "id,qty\n1,1\n2,10\n")[0].text == "id,qty,keys\n1,1,note\n2,10,off\n"


def test_a_grouped_series_doesnt_land_on_other_rows(run):
    script = """
        import pandas as pd
        @udf
        def so_far(shop: pd.Series, qty: pd.Series) -> float:
            return qty.groupby(shop).expanding().sum(){}
    """
    content = "shop,qty\nb,1\na,10\nb,2\n"
    with pytest.raises(Exception, match=r"end with \.droplevel\(\[0\]\)\.sort_index\(\) to"):
        run(script.format(""), content)
    (output,) = run(script.format(".droplevel([0]).sort_index()"), content)
    assert output.text == "shop,qty,so_far\nb,1,1\na,10,10\nb,2,3\n"
