"""Each file of a group is read as it would be alone, or the input is refused by its name."""

import io
import zipfile

import pytest

from nifi_udf import ContentError
from tests.tables.test_excel import workbook
from tests.tables.test_files import parquet

SCRIPT = """
    from datetime import date
    @scalar_udtf(output_schema=pa.schema({"seen": "string"}), on_error=[Skip(ContentError)])
    def f(%s):
        yield (str(v),)
"""


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files:
            archive.writestr(name, text)
    return content.getvalue()


def seen(run, parameter, files, properties=()):
    properties = {"Output Format": "JSON", **dict(properties)}
    output, *_ = run(SCRIPT % parameter, zipped(files), "in.zip", properties)
    return [row["seen"] for row in output.json()]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("is_annotated", [False, True])
@pytest.mark.parametrize(
    ("annotation", "suffix", "doubtful", "other"),
    [
        ("float", "csv", "w;v\nx;1.250\n", "w,v\nx,9.99\n"),
        ("float", "csv", "w;v\nx;1.250\n", "V;W\n9,90;x\n"),
        ("float", "csv", 'w,v\nx,"1,250"\n', "w;v\nx;9,90\n"),
        ("float", "csv", "w,v\nx,1.250 €\n", "w,v\nx,9.99 €\n"),
        ("date", "csv", "w,v\nx,04/01/2024\n", "w;v\nx;25.03.2024\n"),
        ("date", "csv", "w,v\nx,04/01/2024\n", "w;v\nx;02.03.2024\n"),
        ("date", "csv", "w,v\nx,04/01/2024\n", "w,v\nx,25/03/2024\n"),
        ("date", "jsonl", '{"v": "04/01/2024"}', '{"v": "25/03/2024"}'),
    ],
)
def test_one_file_doesn_t_settle_another_s_doubt(
    run, order, is_annotated, annotation, suffix, doubtful, other
):
    files = [(f"a.{suffix}", doubtful), (f"b.{suffix}", other)][::order]
    with pytest.raises(ContentError, match=rf"in (line 2|row 1) of 'a\.{suffix}', which may be"):
        seen(run, f"v: {annotation}" if is_annotated else "v", files)


def test_files_that_each_settle_it_alike_are_one_table(run):
    files = [("a.csv", "w;v\nx;1.250\nx;0,5\n"), ("b.csv", "w;v\nx;9,90\n"), ("c.csv", "w;v\nx;7")]
    assert seen(run, "v", [*files, ("empty.csv", "")]) == ["1250.0", "0.5", "9.9", "7.0"]


def test_a_property_settles_it_for_all(run):
    files = [("a.csv", "w;v\nx;1.250\n"), ("b.csv", "w;v\nx;9,90\n")]
    assert seen(run, "v", files, {"Decimal Separator": ","}) == ["1250.0", "9.9"]
    files = [("a.csv", "w,v\nx,04/01/2024\n"), ("b.csv", "w,v\nx,25/03/2024\n")]
    assert seen(run, "v", files, {"Date Format": "%d/%m/%Y"}) == ["2024-01-04", "2024-03-25"]


def test_a_doubt_of_the_whole_table_names_the_file(run):
    files = [("a.csv", "w,v\nx,9.99\n"), ("b.csv", "w;v\nx;1\nx;9,90\n")]
    with pytest.raises(ContentError, match=r"'9,90' in line 3 of 'b\.csv', unlike"):
        seen(run, "v", files)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("b.csv", r"different columns: 'a\.csv' has 'v', and 'b\.csv' has 'other'"),
        ("b.json", r"different columns: 'a\.csv' has 'v', and 'b\.json' has 'other'"),
        ("north.txt", r"'north\.txt'.*leave this member out"),
    ],
)
def test_a_file_that_doesn_t_belong_is_named(run, name, message):
    with pytest.raises(ContentError, match=message):
        seen(
            run,
            "v",
            [("a.csv", "v\n1\n"), (name, '{"other": 1}' if "json" in name else "other\n1\n")],
        )


@pytest.mark.parametrize("name", ["README", "docs/readme.txt", "LICENSE.pdf", "a.md", "a.csv.md5"])
def test_a_readme_is_no_table(run, name):
    assert seen(run, "v", [(name, "About, these\n"), ("readme.csv", "v\n1\n")]) == ["1"]


@pytest.mark.parametrize("parameter", ["v", "v: float"])
@pytest.mark.parametrize("text", ["w;v\nx;9,90\n", "V,W\n9.90,x\n"])
def test_files_of_several_formats_are_one_table(run, parameter, text):
    files = [
        ("a.csv", text),
        ("b.xlsx", workbook([["w", "v"], ["x", 1.125]])),
        ("c.jsonl", '{"w": "x", "v": 2.250}'),
        ("d.parquet", parquet({"w": ["x"], "v": [3.375]})),
    ]
    assert seen(run, parameter, files) == ["9.9", "1.125", "2.25", "3.375"]
    assert run(SCRIPT % parameter, zipped(files), "in.zip")[0].filename == "in.csv"


def test_another_format_s_numbers_don_t_settle_a_doubt(run):
    files = [("a.csv", "w;v\nx;1.250\n"), ("b.parquet", parquet({"w": ["x"], "v": [0.5]}))]
    with pytest.raises(ContentError, match=r"'1\.250' in line 2 of 'a\.csv'.*Decimal Separator"):
        seen(run, "v", files)
    assert seen(run, "v", files, {"Decimal Separator": ","}) == ["1250.0", "0.5"]


def test_json_whose_rows_are_wrapped_in_only_some_files(run):
    files = [("a.json", '[{"v": 1}]'), ("b.json", '{"page": 1, "data": [{"v": 2}]}')]
    with pytest.raises(ContentError, match="others inside the list 'data'"):
        seen(run, "v", files)
    tree = [("a.json", '[{"v": 1}]'), ("b.json", '{"v": 2, "children": [{"v": 3}]}')]
    assert seen(run, "v", tree) == ["1", "2"]


def test_no_setting_is_promised_to_files_with_unlike_separators(run):
    files = [("a.csv", "w;v\nx;1,50\n"), ("b.csv", "w,v\nx,2.25\n")]
    with pytest.raises(ContentError, match="no setting fits all, so don't merge them"):
        seen(run, "v", files)
