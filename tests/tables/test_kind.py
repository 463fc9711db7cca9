import pytest

from nifi_udf import ContentError, SkipThresholdExceededError
from nifi_udf.core.errors import ScriptError

DOUBLE = """
    @scalar_udtf(output_schema=pa.schema({"twice": "float64"}), on_error=%s)
    def double(price: float, factor: int = 2):
        yield (price * factor,)
"""
TOTAL = """
    @udtf(output_schema=pa.schema({"total": "float64"}), partition_by=%r)
    def total(source):
        return pa.table({"total": [pc.sum(source.to_arrow()["price"]).as_py()]})
"""


def test_values_that_pass_through_stay_as_they_were(run):
    (output,) = run(DOUBLE % None, f"PRICE,zip,big,note,at\n1.50,007,{'9' * 20},NA,1e3\n")
    assert output.text.splitlines() == [
        "__source_row_id,__child_index,PRICE,zip,big,note,at,twice",
        f"0,0,1.50,007,{'9' * 20},NA,1e3,3",
    ]


def test_a_column_that_is_declared_as_text_is_read_as_text(run):
    script = "same = udtf(lambda source: source, output_schema=pa.schema({'v': 'string'}))"
    assert run(script, "v\n1.10\n")[0].text == "v\n1.10\n"


def test_an_unreadable_value_costs_only_its_row(run):
    result, skipped = run(
        DOUBLE % "[Skip(ValueError)]", "price\n1\nx\n3\n", properties={"factor": "3"}
    )
    assert result.text.splitlines()[1:] == ["0,0,1,3", "2,0,3,9"]
    assert skipped.text.splitlines()[1].startswith("x,1,ContentError,\"The column 'price' can't")
    assert result.attributes["udf.skipped.count"] == skipped.attributes["record.count"] == "1"


@pytest.mark.parametrize("limit", ["max_skip_count=1", "max_skip_fraction=0.25"])
def test_skip_limits_hold_over_the_whole_table(run, limit):
    script = DOUBLE % f"[Skip({limit})]"
    assert len(run(script, "price\nx\n1\n1\n1\n")) == 2
    with pytest.raises(SkipThresholdExceededError, match=limit):
        run(script, "price\nx\n1\n1\nx\n")


def test_a_skipped_table_leaves_whole_and_without_secrets(run):
    script = """
        @udtf(output_schema=pa.schema({"a": "int64"}), input_columns=["a"], on_error=[Skip()])
        def f(source, token):
            yield source
            raise OSError(token)
    """
    result, skipped = run(script, "a,b\n1,01\n", properties={"token": "hush"}, sensitive=("token",))
    assert result.text == "a\n"
    assert skipped.text.splitlines()[1] == "1,01,0,OSError,********,Script:6"


@pytest.mark.parametrize("key", [None, "shop"])
@pytest.mark.parametrize(
    ("content", "name"), [("", "a.csv"), ("shop\n", "a.csv"), ("[]", "a.json")]
)
def test_an_empty_table_gives_the_schema(run, key, content, name):
    (output,) = run(TOTAL % key, content, name, {"Output Format": "CSV"})
    assert (output.text, output.attributes["record.count"]) == ("total\n", "0")


def test_errors_tell_of_the_table(run):
    with pytest.raises(ContentError, match="no column 'price'; it has 'a', 'b'"):
        run(DOUBLE % None, "a,b\n1,2\n")
    with pytest.raises(KeyError, match="the table has a, b"):
        run(TOTAL % None, "a,b\n1,2\n")
    with pytest.raises(NotImplementedError, match="'price' is text, as it has '1a'"):
        run(TOTAL % None, "shop;price\na;1\nb;1a\n")


@pytest.mark.parametrize(
    "schema",
    [
        '{"price": "decimal(5, 2)"}',
        '{"type": "record", "name": "r", "fields": [{"name": "price", "type": ["null", "long"]}]}',
    ],
)
def test_input_schema(run, schema):
    assert (
        run(TOTAL % None, "price\n007\n", properties={"Input Schema": schema})[0].text
        == "total\n7\n"
    )
    with pytest.raises(ContentError, match=r"'price' can't be read as .*'x'"):
        run(TOTAL % None, "price\nx\n", properties={"Input Schema": schema})


CLASS = """
    @udtf(output_schema=pa.schema({"n": "int64"}))
    class Sum:
        def __init__(self, a: int, b: int = 0):
            self.n = a + b

        def __call__(self, source, c=0):
            return pa.table({"n": [self.n + c]})
"""


def test_properties_fill_a_constructor(run, load):
    properties = {"a": "1", "Config": '{"b": 20, "c": 300}'}
    assert run(CLASS, "x\n1\n", properties=properties)[0].text == "n\n321\n"
    assert run(CLASS + "    made = Sum(4)", "x\n1\n", properties={"b": "1"})[0].text == "n\n5\n"
    assert load(CLASS, {"a": "1"}).version == load(CLASS, {"a": "1"}).version
    assert load(CLASS, {"a": "1"}).version != load(CLASS, {"a": "2"}).version


@pytest.mark.parametrize(
    ("script", "properties", "cause"),
    [
        (CLASS, {}, "no value for 'a'"),
        ("def f(source): pass", {}, "decorate it with @udf"),
        (TOTAL % None, {"Output FlowFiles": "Per Partition"}, "no partition_by"),
    ],
    ids=range(3),
)
def test_a_wrong_setting_is_found_before_the_start(load, script, properties, cause):
    with pytest.raises(ScriptError, match=cause):
        load(script, properties)


IN_ORDER = """
@udtf(output_schema=pa.schema({"out": "string"}), order_by="v")
def f(source):
    return pa.table({"out": source.to_arrow()["v"].cast("string")})
"""


@pytest.mark.parametrize("values", ["10 9 unknown", '"10,5" 9.5', "1/10/24 1/2/24"])
def test_a_column_in_doubt_is_not_ordered(run, values):
    content = "\n".join(["v", *values.replace('"', "").split()])
    with pytest.raises(ContentError, match=r"The column 'v' has .* in line"):
        run(IN_ORDER, content, properties={"CSV Separator": ";"})
    assert run(
        IN_ORDER, content, properties={"CSV Separator": ";", "Input Schema": '{"v": "string"}'}
    )


@pytest.mark.parametrize("values", [["010", "009"], ["3fa2", "1b7"], ["b", "a"]])
def test_codes_are_ordered_as_text(run, values):
    (output,) = run(IN_ORDER, "\n".join(["v", *values]))
    assert output.text.split()[1:] == sorted(values)


def test_a_condition_on_numbers_that_stayed_text_names_the_cause(run):
    script = "f = udtf(lambda s: s.where('v > 0'), output_schema=pa.schema({'v': 'int64'}))"
    with pytest.raises(ContentError, match="'v' is text, as it has '2b'"):
        run(script, "v\n1\n2b\n")


def test_keys_that_are_one_number_but_two_codes_need_a_type(run):
    script = """
        @udtf(output_schema=pa.schema({"rows": "int64"}), partition_by="id")
        def count(source):
            return pa.table({"rows": [source.to_arrow().num_rows]})
    """
    codes = "id\n1.1\n1.10\n1.1\n"
    with pytest.raises(ContentError, match=r"1\.1 and 1\.10.*Input Schema"):
        run(script, codes)
    for kind, counts in (("string", "2 1"), ("double", "3")):
        (output,) = run(script, codes, properties={"Input Schema": f'{{"id": "{kind}"}}'})
        assert output.text.split()[1:] == counts.split()


@pytest.mark.parametrize(
    ("filename", "content", "expected"),
    [
        ("in.csv", "id,text\n07,a b\n", "id,text,word\n07,a b,a\n07,a b,b\n"),
        ("in.jsonl", '{"text": "a"}\n', '{"text": "a","word":"a"}\n'),
    ],
)
def test_a_scalar_function_can_leave_out_the_row_ids(run, filename, content, expected):
    script = """
        @scalar_udtf(output_schema=pa.schema({"word": "string"}), row_ids=False)
        def words(text: str):
            yield from zip(text.split())
    """
    assert [each.text for each in run(script, content, filename)] == [expected]
