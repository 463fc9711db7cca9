"""The small parts of an ibocr record. Each is a view of its JSON, so unknown keys survive."""

from typing import Any

Json = dict[str, Any]


class View:
    def __init__(self, data: Json | None = None) -> None:
        self._data: Json = {} if data is None else data

    def as_dict(self) -> Json:
        return self._data


class RefinedPhrase(View):
    """A field's name and value."""

    def __init__(self, json_dict: Json | None = None) -> None:
        super().__init__(json_dict)

    def get_column_name(self) -> Any:
        return self._data.get("label")

    def get_column_value(self) -> Any:
        return self._data.get("word")

    def set_column_name(self, name: str) -> None:
        self._data["label"] = name

    def set_column_value(self, value: Any) -> None:
        self._data["word"] = value

    def get_output_type(self) -> Any:
        return self._data.get("output_type")

    def get_average_model_confidence(self) -> Any:
        return self._data.get("average_model_confidence")


class Layout(View):
    def get_width(self) -> Any:
        return self._data.get("width")

    def get_height(self) -> Any:
        return self._data.get("height")

    def get_processed_image_path(self) -> Any:
        return self._data.get("processed_image_path")


class PageMetadata(View):
    def get_layout(self) -> Layout:
        return Layout(self._data.get("layout"))
