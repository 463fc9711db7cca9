import json
from pathlib import Path

ATTRIBUTES = {
    "file": "a.b.txt",
    "n": "7",
    "neg": "-12",
    "half": "2.5",
    "two words": "w",
    "blank": " ",
    "empty": "",
    "face": "😀é!",
    "yes": "true",
    "name": "n",
    "list": "a,b,,c,",
    "row": 'x,"y,z",a\\,b',
    "markup": '<a href="x">T&C\'s é €</a>\n',
    "ms": "1700000000123",
    "day": "2024-02-29",
    "stamp": "2024-03-10 14:05:09",
    "el": "${n:plus(1)}",
    "part.1": "p",
    "part.2": "q",
    "doc": json.dumps(
        {
            "name": "Zoë",
            "age": 31,
            "score": 1e21,
            "ok": True,
            "none": None,
            "tags": ["a", "b", "c"],
            "one": ["only"],
            "home": {"city": "Oslo", "zip code": "0150"},
            "pets": [{"name": "Rex", "age": 3}, {"name": "Tom", "age": 9, "cat": True}],
        }
    ),
}
EXPRESSIONS = Path(__file__).with_name("expressions.txt").read_text().splitlines()


def test_expressions(probe, agree):
    """Each gives whether NiFi takes it for an expression, and its value."""
    each = (
        "[context.newPropertyValue(it).isExpressionLanguagePresent(), attempt('java(it)', it=it)]"
    )
    runner = probe("Scripted")
    runner.enqueue(json.dumps(EXPRESSIONS), ATTRIBUTES | {"each": each})
    agree(runner.run()["success"][0].json())
