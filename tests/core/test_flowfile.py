import copy
import io
import json
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nifi_udf import FlowFile
from nifi_udf.core.spool import Span
from nifi_udf.core.units import byte_count, seconds


@given(st.binary(), st.lists(st.tuples(st.integers(0, 40), st.integers(-1, 40))))
def test_a_stream_never_shows_its_neighbours(content, moves):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(b"before" + content + b"after")
        stream, model = FlowFile(Span(file, 6, len(content))).open(), io.BytesIO(content)
        for position, count in moves:
            assert stream.seek(position) == model.seek(position)
            assert stream.read(count) == model.read(count)


def test_a_flowfile_kept_past_its_call_reads_nothing_else():
    with tempfile.TemporaryFile() as file:
        flowfile = FlowFile(Span(file, 0, 1))
    with pytest.raises(ValueError, match="closed file"):
        flowfile.json()


def test_the_reader_has_javas_line_methods():
    reader = FlowFile("\ufeffa\r\nb").getContentsAsReader()
    assert (reader.ready(), reader.readLine(), reader.ready()) == (True, "a", True)
    assert (list(reader.lines()), reader.ready(), reader.readLine()) == (["b"], False, None)


def test_attributes_are_a_dict_whose_copies_can_change():
    attributes = FlowFile(attributes={"a": "1"}).attributes
    assert json.dumps(attributes) == '{"a": "1"}'
    changed = copy.deepcopy(attributes)
    changed["b"] = "2"
    assert (attributes, changed) == ({"a": "1"}, {"a": "1", "b": "2"})


def test_periods_and_sizes_are_spelled_as_in_nifi():
    assert [seconds(each) for each in ["2 sec", "1.5MINS", " 250 ms ", ""]] == [2, 90, 0.25, None]
    assert [byte_count(each) for each in ["1 KB", "0.5gb"]] == [1024, 1 << 29]
    for wrong in ["2", "0 sec", "-1 sec", "2 MB"]:
        with pytest.raises(ValueError, match="such as 500 ms"):
            seconds(wrong)
