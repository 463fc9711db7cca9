import textwrap

import pytest

from nifiapi_shim import FlowFile, Runner
from nifiapi_shim.chaining import feed
from nifiapi_shim.merging import defragment, merge
from tests.core.test_members import tarred, zipped
from tests.support import error_of, fanned_out, texts

SCRIPT = """
    from collections.abc import Iterator
    from pydantic import BaseModel
    from nifi_udf import reduce_udf

    class Order(BaseModel):
        who: str
        n: int

    def total(orders: Iterator[Order]):
        return str(sum(6 // order.n for order in orders))

    def careless(members):
        try:
            yield next(members).content
        except Exception:
            yield "nothing"

    @reduce_udf(key=lambda order: order.who)
    def by_function(orders: list[Order], key):
        return f"{key}={sum(order.n for order in orders)}"

    @reduce_udf(key="shop")
    async def by_attribute(orders: Iterator[dict]):
        return [order["n"] for order in orders]

    def unpack(members):
        yield from members
"""


def order(n, who="a", **attributes):
    return FlowFile(f'{{"who": "{who}", "n": {n}}}'.encode(), {"filename": f"{n}"} | attributes)


@pytest.fixture
def reducer(new_runner, transport):
    settings = {"Script": textwrap.dedent(SCRIPT), "Transport": transport}
    return lambda function, more=(): new_runner(
        "ReduceUDF", settings | {"Function": function} | dict(more)
    )


def test_each_format_is_reduced_and_a_bad_input_fails_whole(reducer):
    entries = [("1", order(1).content), ("2", order(2).content)]
    stream = merge([order(1), order(2)])
    good = [stream, FlowFile(zipped(*entries), {}), FlowFile(tarred(*entries), {})]
    bad = {
        "cut short": FlowFile(stream.content[:-1], {}),
        "put MergeContent before": order(1),
        "by zero": merge([order(1), order(0)]),
        "In the member 'null'": merge([order("null")]),
        "more than 2 members": merge([order(1)] * 3),
        "'1' had failed": merge([order(1, **{"udf.error.type": "KeyError"})]),
    }
    runner = reducer("total", {"Max Members": 2})
    result = feed(runner, [*good, *bad.values()])
    assert texts(result["success"]) == ["9"] * 3
    assert not result["success"][0].attributes.get("mime.type")
    for (cause, given), failed in zip(bad.items(), result["failure"], strict=True):
        assert cause in error_of(failed)[1]
        assert failed.content == given.content


def test_stopping_early_does_not_hide_damage(reducer):
    content = merge([order(1), order(2)]).content
    result = feed(reducer("careless"), [FlowFile(content[:cut], {}) for cut in (9, -1, None)])
    assert (len(result["failure"]), texts(fanned_out(result))) == (2, [order(1).text])


def test_a_key_makes_one_call_per_group(reducer):
    merged = merge([order(1, "a", shop="x"), order(2, "b", shop="x"), order(4, "a", shop="y")])
    outputs = fanned_out(feed(runner := reducer("by_function"), [merged]))
    assert [(each.attributes["reduce.key"], each.text) for each in outputs] == [
        ("a", "a=5"),
        ("b", "b=2"),
    ]
    runner.properties["Function"] = "by_attribute"
    result = feed(runner, [merged, merge([order(1)])])
    assert [each.json() for each in fanned_out(result)] == [[1, 2], [4]]
    assert "no attribute 'shop'" in error_of(result["failure"][0])[1]


def test_fragments_that_failed_or_were_filtered_complete_the_bin(reducer, map_runner):
    shared = {"fragment.identifier": "x", "fragment.count": "4"}
    fragments = [
        FlowFile(text.encode(), shared | {"fragment.index": str(index), "filename": text})
        for index, text in enumerate(["3", "0", "bad", "1"])
    ]
    mapped = feed(
        map_runner("def f(text: str):\n    return text if int(text) else None"), fragments
    )
    merged = defragment(mapped["failure"] + mapped["filtered"] + mapped["success"])
    outputs = fanned_out(feed(reducer("unpack", {"Failed Members": "Skip"}), merged))
    assert [each.attributes["udf.skipped.members"] for each in outputs] == ["1", "1"]
    assert [(each.attributes["filename"], each.text) for each in outputs] == [
        ("3", "3"),
        ("1", "1"),
    ]


def test_one_keys_error_doesnt_skip_the_other_keys_of_a_merged_flowfile():
    script = """
from nifi_udf import Skip, reduce_udf

@reduce_udf(key=lambda order: order["shop"], on_error=[Skip(KeyError)])
def total(orders: list[dict]): return {"total": sum(each["amount"] for each in orders)}
"""
    runner = Runner("ReduceUDF", {"Script": script})
    orders = b'{"shop": "a", "amount": 1}', b'{"shop": "b"}'
    runner.enqueue(merge([FlowFile(each, {}) for each in orders]).content)
    assert runner.run().counts == {"failure": 1}
