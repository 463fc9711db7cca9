import json

import pytest
from instabase.ocr.client.libs.ibocr import ParsedIBOCRBuilder, RefinedPhrase

from nifi_udf.compat.instabase.clients import Clients
from nifi_udf.compat.instabase.clients.tokens import TokenFrameworkRegistry
from tests.instabase.pdfs import SCAN, pdf

to_ibocr = Clients().conversion_client.to_ibocr


def converted(name, content):
    document, _ = ParsedIBOCRBuilder.load_from_str("", to_ibocr(name, content)[0])
    return document.get_ibocr_records()[0]


def box(word):
    return [word[key] for key in ("start_x", "start_y", "end_x", "end_y")]


def test_a_pdf_gives_words_with_their_places():
    record = converted("a.pdf", pdf("HELLO café\nwell-\nknown", "", "END"))
    assert record.get_text() == "HELLO café\nwell-\nknown\nEND"
    assert (record.get_document_path(), record.get_page_numbers()) == ("a.pdf", [0, 1, 2])
    assert box(record.get_lines()[0][0]) == pytest.approx([100, 94, 130, 100], abs=1)
    assert record.get_lines()[-1][0]["page"] == 2


def test_places_follow_a_rotated_page():
    record = converted("a.pdf", pdf("HELLO", options="/Rotate 90"))
    assert record.get_metadata_list()[0].get_layout().get_width() == 800
    assert box(record.get_lines()[0][0]) == pytest.approx([700, 100, 706, 130], abs=1)


def test_text_lies_on_a_grid():
    record = converted("a.txt", "\ufeffone\r\n  two\fthree")
    assert record.get_text() == "one\ntwo\nthree"
    assert box(record.get_lines()[1][0]) == [12, 12, 30, 24]
    assert record.get_page_numbers() == [0, 1]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scan.pdf", pdf(""), "no text layer"),
        ("cut.pdf", pdf("text")[:200], "damaged"),
        ("a.txt", "é".encode("cp1252"), "not UTF-8"),
        ("a.txt", "wide".encode("utf-16-le"), "neither a PDF nor UTF-8"),
    ],
    ids=["scan", "cut", "cp1252", "utf-16"],
)
def test_what_cannot_be_converted(name, content, cause):
    assert cause in to_ibocr(name, content)[1]


def test_a_scanned_page_among_others_is_not_taken_for_a_blank_one():
    assert to_ibocr("a.pdf", pdf("text", ""))[1] is None
    assert "Page 2 of the PDF has a picture" in to_ibocr("a.pdf", pdf("text", SCAN))[1]
    assert to_ibocr("a.pdf", pdf("text", SCAN), blank_scans=True)[1] is None


def test_edits_write_through_and_unknown_keys_stay():
    given = [{"theirs": 1, "refined_phrases": [{"label": "a", "word": "1", "theirs": 2}]}]
    document, _ = ParsedIBOCRBuilder.load_from_str("a.ibocr", json.dumps(given))
    (record,) = document.get_ibocr_records()
    assert not record.has_class_label()
    record.get_refined_phrases()[0][0].set_column_value("2")
    record.as_builder().add_refined_phrases([RefinedPhrase({"label": "b", "word": "3"})])
    record.as_builder().set_classification_payload({"class_label": "bill", "class_score": 0})
    assert (record.get_class_label(), record.has_class_score()) == ("bill", True)
    phrases = [{"label": "a", "word": "2", "theirs": 2}, {"label": "b", "word": "3"}]
    (saved,) = json.loads(document.serialize_to_string())
    assert (saved["theirs"], saved["refined_phrases"]) == (1, phrases)


def test_records_join_into_one_page():
    document = ParsedIBOCRBuilder(use_ibdoc=True)
    document.add_ibocr_records([converted("a", "one"), converted("b", "two")])
    joined, _ = document.as_parsed_ibocr().get_joined_page()
    assert (joined.get_text(), len(joined.get_lines())) == ("one\ntwo", 2)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.ibdoc", b"\n\x20text", "protobuf"),
        ("a", b"\n\x03abc\x10\xff", "protobuf"),
        ("a", b"%PDF-1.4", "is a PDF"),
        ("a", b'{"lines": []}', "is not ibocr"),
        ("a", b'[{"lines": ["text"]}]', "is not ibocr"),
        ("a", '["é"]'.encode("cp1252"), "not UTF-8"),
    ],
)
def test_what_is_not_ibocr(name, content, cause):
    document, error = ParsedIBOCRBuilder.load_from_str(name, content)
    assert document is None
    assert cause in error


def test_default_and_custom_tokenizers_and_matchers():
    registry = TokenFrameworkRegistry()
    assert registry.find_all("no. 12345, 1a", registry.get_matcher("only-digits")) == ["12345"]
    cities = registry.get_matcher("dataset", values=["New York", "Paris"])
    assert registry.find_all("to new yorc now", cities, registry.get_tokenizer(n=2)) == ["New York"]
    registry.register_tokenizer("letters", list)
    registry.register_matcher("upper", lambda token: (token, token.isupper()))
    custom = registry.get_matcher("upper"), registry.get_tokenizer("letters")
    assert registry.find_all("aBc", *custom) == ["B"]
    with pytest.raises(LookupError, match="no matcher 'date'; there are only-digits"):
        registry.get_matcher("date")
