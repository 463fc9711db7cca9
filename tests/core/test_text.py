import copy
import io
import zipfile
from decimal import Decimal

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import FlowFile
from nifi_udf.calling.conversion import content_reader
from nifi_udf.core import json
from nifi_udf.core.errors import ContentError, PropertyError
from nifi_udf.core.members import members
from nifi_udf.core.text import CHARACTER_SET, split_lines


@pytest.mark.parametrize("name", ["IBM850", "IBM037", "ISO-8859-1", "UTF-16BE"])
def test_character_sets(name):
    file = FlowFile("é\r\nü".encode(name), character_set=CHARACTER_SET.read(name))
    assert file.text == "é\r\nü"
    assert list(file.lines()) == list(file.getContentsAsReader().lines()) == ["é", "ü"]


@pytest.mark.parametrize("name", ["klingon", "base64"])
def test_an_unknown_character_set_is_refused(name):
    with pytest.raises(PropertyError, match="Character Set must be a name such as"):
        CHARACTER_SET.read(name)


@pytest.mark.parametrize("read", [lambda file: file.text, lambda file: list(file.lines())])
@pytest.mark.parametrize("order", ["le", "be"])
def test_utf_32_is_not_taken_for_utf_16(read, order):
    with pytest.raises(ContentError, match="UTF-32"):
        read(FlowFile("\ufeffa".encode(f"utf-32-{order}")))


@pytest.mark.parametrize("read", [lambda file: file.text, lambda file: list(file.lines())])
@pytest.mark.parametrize("order", ["le", "be"])
def test_the_byte_order_of_utf_16_is_not_guessed(read, order):
    assert "a" in read(FlowFile("\ufeffa".encode(f"utf-16-{order}"), character_set="UTF-16"))
    with pytest.raises(ContentError, match="set Character Set to UTF-16LE"):
        read(FlowFile("a".encode(f"utf-16-{order}"), character_set="UTF-16"))


@given(st.lists(st.text("a\r\n\x85", max_size=4)))
def test_lines_are_the_same_wherever_the_pieces_end(pieces):
    whole = io.StringIO("".join(pieces), newline=None)
    assert list(split_lines(pieces)) == [line.removesuffix("\n") for line in whole]


@given(st.from_regex(r"-?(0|[1-9][0-9]{0,20})\.[0-9]{1,20}(e-?[0-9])?", fullmatch=True))
def test_a_number_keeps_its_value_and_is_a_float(digits):
    (number,) = copy.deepcopy(FlowFile(f"[{digits}]").json())
    assert Decimal(json.dumps(number).decode()) == Decimal(digits)
    assert number * 0.5 == float(digits) * 0.5


@pytest.mark.parametrize(
    "number",
    ["1e400", "-1E+400", "1e-400", "1.2345e-323", "1e0400", "9" * 15 + "e299", "1e" + "9" * 30],
)
@pytest.mark.parametrize("around", ["%s", "[%s]", '{"a":%s}', '{"a":[%s,1e300],"b":"3e456"}'])
def test_a_number_past_a_float_s_range_leaves_as_it_came(number, around):
    content = around % number
    readers = [FlowFile.json, *[content_reader(dict)] * content.startswith("{")]
    for read in readers:
        assert json.dumps(read(FlowFile(content))).decode().replace("e+300", "e300") == content


def test_a_code_fence_around_json_is_named():
    with pytest.raises(ContentError, match="starts with a comment or a code fence"):
        content_reader(dict)(FlowFile('```json\n{"a": 1}\n```'))


def test_a_model_s_decimal_gets_all_digits():
    class Order(pydantic.BaseModel):
        total: Decimal

    order = content_reader(Order)(FlowFile('{"total": 12345678901234567.89}'))
    assert order.total == Decimal("12345678901234567.89")


def test_a_zip_s_unmarked_names_are_in_character_set():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("@@@@@.txt", "склад".encode("cp866"))
    content = file.getvalue().replace(b"@@@@@", "отчёт".encode("cp866"))
    (member,) = members(FlowFile(content, character_set="IBM866"))
    assert (member.filename, member.text) == ("отчёт.txt", "склад")
    with pytest.raises(ContentError, match=r"is not in UTF-8; .* set Character Set"):
        list(members(FlowFile(content)))
