"""Files as people send them, through the processor and its own installed libraries."""

from tests.support import error_of
from tests.tables.test_excel import workbook
from tests.tables.test_members import zipped

LATEST = """
import pyarrow as pa, pyarrow.compute as pc
from nifi_udf import udtf

@udtf(output_schema=pa.schema({"sum": pa.float64(), "latest": pa.timestamp("us", "UTC")}))
def latest(source):
    rows = source.to_arrow()
    return pa.table({"sum": [pc.sum(rows["amount"])], "latest": [pc.max(rows["at"])]})
"""
BRANCHES = [
    ("README.txt", "Sales, by branch"),
    ("a.csv", "# exported\nat;amount\n4. März 2024 09:00 CET;1,50\n9 Mar 2024 9:00 EST;2\n\x1a"),
    ("b.jsonl", '{"at": "2024-03-01T08:00:00Z", "amount": 4}\n' * 100),
]


def test_a_zip_of_several_formats_with_a_totals_row(new_runner):
    sheet = [[None, "Sales"], [None, "at", "amount"], [None, "2024-03-02 08:00 UTC", 0.25]]
    content = zipped([*BRANCHES, ("c.xlsx", workbook([*sheet, [None, "Total", 0.25]]))])
    in_utc = {"Script": LATEST, "Input Schema": '{"at": "timestamp[us, tz=UTC]"}'}
    results = []
    for properties in ({}, {"Totals Row": "Drop"}):
        runner = new_runner("TableUDF", in_utc | properties)
        runner.enqueue(content, {"filename": "sales.zip"})
        results.append(runner.run())

    assert "Line 4 of 'c.xlsx', 'Total, 0.25'" in error_of(results[0]["failure"][0])[1]
    (output,) = results[1]["success"]
    assert output.text == "sum,latest\n403.75,2024-03-09T14:00:00Z\n"
