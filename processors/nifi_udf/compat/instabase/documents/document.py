"""An ibocr document: a JSON array of records."""

import codecs
import copy
from collections.abc import Iterable
from typing import Any

from pydantic_core import to_json

from nifi_udf.compat.instabase.documents.parts import Json
from nifi_udf.compat.instabase.documents.record import IBOCRRecord
from nifi_udf.compat.instabase.pairs import as_pair
from nifi_udf.core.errors import ContentError
from nifi_udf.core.flowfile import FlowFile

_LISTS = ("lines", "metadata_list", "refined_phrases")
_WIDE_TEXT = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class ParsedIBOCR:
    def __init__(self, records: list[Json], path: str = "") -> None:
        self._records = records
        self._path = path

    def get_ibocr_records(self) -> list[IBOCRRecord]:
        return [IBOCRRecord(each, self._path, index) for index, each in enumerate(self._records)]

    @as_pair
    def get_joined_page(self) -> IBOCRRecord:
        """A copy of the first record, with the text, pages and fields of all."""
        if not self._records:
            raise ContentError("The document has no records")
        lists = {key: [x for each in self._records for x in each.get(key) or ()] for key in _LISTS}
        text = "\n".join(each.get_text() for each in self.get_ibocr_records())
        return IBOCRRecord(copy.deepcopy(self._records[0] | lists | {"text": text}), self._path)


class ParsedIBOCRBuilder(ParsedIBOCR):
    def __init__(self, use_ibdoc: bool = False) -> None:
        """`use_ibdoc` changes nothing: the document is always written as JSON."""
        super().__init__([])

    @classmethod
    @as_pair
    def load_from_str(
        cls, path: str, content: str | bytes, master_only: bool = False
    ) -> "ParsedIBOCRBuilder":
        builder = cls()
        builder._records, builder._path = _parse(path, FlowFile(content)), path
        return builder

    def set_ibocr_record(self, index: int, record: IBOCRRecord) -> None:
        self._records[index] = record.as_dict()

    def add_ibocr_records(self, records: Iterable[IBOCRRecord]) -> None:
        self._records += [each.as_dict() for each in records]

    def as_parsed_ibocr(self) -> ParsedIBOCR:
        return ParsedIBOCR(self._records, self._path)

    def serialize_to_string(self) -> bytes:
        return to_json(self._records)


def _parse(path: str, file: FlowFile) -> list[Json]:
    try:
        records = file.json()
    except ContentError:
        if file.content.startswith(b"%PDF-"):
            raise ContentError(f"{path} is a PDF; use conversion_client.to_ibocr") from None
        binary = not file.content.startswith(_WIDE_TEXT) and min(file.content[:64] or b" ") < 9
        if binary or path.endswith((".ibdoc", ".ibmsg")):
            raise ContentError(
                f"{path} is not JSON. nifi-udf doesn't read the protobuf formats ibdoc and ibmsg; "
                "export the document as ibocr"
            ) from None
        raise
    if not (_is_list_of(dict, records) and all(map(_is_record, records))):
        raise ContentError(
            f"{path} is not ibocr, which is a JSON array of records whose lines, metadata_list and "
            "refined_phrases are arrays"
        )
    return list(records)


def _is_record(record: Json) -> bool:
    lines, *others = (record.get(key) or [] for key in _LISTS)
    return _is_list_of(list, lines) and all(_is_list_of(dict, each) for each in (*lines, *others))


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, kind) for each in value)
