"""One record of an ibocr document."""

from collections.abc import Iterable, Mapping
from types import SimpleNamespace
from typing import Any

from nifi_udf.compat.instabase.documents.parts import Json, PageMetadata, RefinedPhrase, View


class IBOCRRecord(View):
    def __init__(self, data: Json | None = None, path: str = "", index: int = 0) -> None:
        super().__init__(data)
        self._path = path
        self._index = index

    def as_builder(self) -> "IBOCRRecordBuilder":
        return IBOCRRecordBuilder(self)

    def get_record_id(self) -> str:
        return f"{self.get_absolute_ibocr_path()}-{self._index}"

    def get_absolute_ibocr_path(self) -> Any:
        return self._data.get("absolute_ibocr_path") or self._path

    def get_document_path(self) -> Any:
        return self._data.get("document_path") or self.get_absolute_ibocr_path()

    def get_text(self) -> Any:
        if "text" in self._data:
            return self._data["text"]
        return "\n".join(" ".join(word["word"] for word in line) for line in self._list("lines"))

    def get_lines(self) -> list[list[Json]]:
        return [
            [{"raw_word": word["word"], **word} for word in line] for line in self._list("lines")
        ]

    def get_page_numbers(self) -> list[int]:
        """Counted from 0. Blank pages count when the record has metadata for all of its pages."""
        pages = {word.get("page", 0) for line in self._list("lines") for word in line}
        described = range(len(self._list("metadata_list")))
        return list(described) if pages <= set(described) else sorted(pages)

    def get_metadata_list(self) -> list[PageMetadata]:
        return [PageMetadata(each) for each in self._list("metadata_list")]

    def get_refined_phrases(self) -> tuple[list[RefinedPhrase], None]:
        return [RefinedPhrase(each) for each in self._list("refined_phrases")], None

    def get_barcodes(self) -> list[Json]:
        return self._list("barcodes")

    def has_class_label(self) -> bool:
        return bool(self.get_class_label())

    def get_class_label(self) -> Any:
        return self._classification("class_label")

    def has_class_score(self) -> bool:
        return self.get_class_score() is not None

    def get_class_score(self) -> Any:
        return self._classification("class_score")

    def has_classify_page_range(self) -> bool:
        return bool(self.get_classify_page_range())

    def get_classify_page_range(self) -> Any:
        return self._classification("page_range")

    def has_checkpoint_results(self) -> bool:
        return bool(self._data.get("checkpoint_results"))

    def get_checkpoint_results(self) -> SimpleNamespace:
        results = (self._data.get("checkpoint_results") or {}).get("validation_results", {})
        return SimpleNamespace(
            validation_results={name: SimpleNamespace(**each) for name, each in results.items()}
        )

    def is_manually_reviewed(self) -> bool:
        return bool(self._data.get("is_manually_reviewed"))

    def is_human_corrected(self) -> bool:
        return bool(self._data.get("is_human_corrected"))

    def get_modification_events(self) -> list[Json]:
        return self._list("modification_events")

    def _list(self, key: str) -> list[Any]:
        return self._data.get(key) or []

    def _classification(self, key: str) -> Any:
        return (self._data.get("classification_payload") or {}).get(key)


class IBOCRRecordBuilder:
    """Its edits show at once in the record, and in the document that holds it."""

    def __init__(self, record: IBOCRRecord | None = None) -> None:
        self._record = record or IBOCRRecord()
        self._data = self._record.as_dict()

    def set_text(self, text: str) -> None:
        self._data["text"] = text

    def set_refined_phrases(self, phrases: Iterable[RefinedPhrase]) -> None:
        self._data["refined_phrases"] = [each.as_dict() for each in phrases]

    def add_refined_phrases(self, phrases: Iterable[RefinedPhrase]) -> None:
        self.set_refined_phrases([*self._record.get_refined_phrases()[0], *phrases])

    def set_classification_payload(self, payload: Mapping[str, Any]) -> None:
        self._data["classification_payload"] = dict(payload)

    def as_record(self) -> tuple[IBOCRRecord, None]:
        return self._record, None
