"""A property that the canvas hides has no effect."""

SAME = """
import pyarrow as pa
from nifi_udf import udtf

@udtf(output_schema=pa.schema({"text": pa.string()}))
def same(source):
    return source.to_arrow()
"""


def test_a_hidden_value_neither_invalidates_nor_acts(new_runner):
    hidden = {
        "Transport": "Portable",
        "Batch Size": "none",
        "Script SHA-256": "none",
        "Ray Address": "none",
        "Result Cache Size": "none",
        "Input Format": "CSV",
        "Lance Dataset": "/no/such/${filename}",
    }
    runner = new_runner("TableUDF", {"Script": SAME} | hidden)
    runner.enqueue("text\nkept\n")
    (table,) = runner.run()["success"]
    assert table.text.split() == ["text", "kept"]


def test_a_value_counts_once_its_property_shows(new_runner):
    properties = {"Script": SAME, "Isolation": "Ray", "Ray Address": "none"}
    (problem,) = new_runner("TableUDF", properties).validate()
    assert "Ray Address must be local" in problem
