"""What the readers and writers share: their properties, and where they get a schema."""

import json
from collections.abc import Mapping
from typing import ClassVar

from nifiapi_shim.expressions import prepare
from nifiapi_shim.java.errors import JavaError, NotEmulated
from nifiapi_shim.records import avro_schema
from nifiapi_shim.records.names import name_among
from nifiapi_shim.records.schema import Row, Struct

Attributes = Mapping[str, str]

STRATEGY, TEXT, WRITE_STRATEGY = "Schema Access Strategy", "Schema Text", "Schema Write Strategy"
BY_TEXT, INFER = "schema-text-property", "infer-schema"
ANY = ()
FLAG = "false", "true"
TIME_FORMATS = {"timestamp": "Timestamp Format", "date": "Date Format", "time": "Time Format"}

_NOT_FOUND = "org.apache.nifi.schema.access.SchemaNotFoundException"


class RecordService:
    """`emulated` has each property under its name since NiFi 2.7, with its values or ANY."""

    emulated: ClassVar[Mapping[str, tuple[str, ...]]]  # the first value is the default

    def __init__(self, properties: Mapping[str, str]) -> None:
        known = {TEXT: ANY, **self.emulated}
        self._values = {name: values[0] for name, values in known.items() if values}
        for given, value in properties.items():
            allowed = known.get(name := name_among(given, known))
            if allowed is None or (allowed and value not in allowed):
                raise NotEmulated(f"{given}={value} on a record service; it has {list(known)}")
            self._values[name] = value
        self._formats = {k: self._values[v] for k, v in TIME_FORMATS.items() if self._values.get(v)}

    def _evaluated(self, name: str, default: str, attributes: Attributes) -> str:
        return prepare(self._values.get(name, default)).evaluate(attributes, {})

    def _explicit_schema(self, attributes: Attributes) -> Struct | None:
        if self._values[STRATEGY] != BY_TEXT:
            return None
        if not (text := self._evaluated(TEXT, "${avro.schema}", attributes)).strip():
            raise JavaError(_NOT_FOUND, "The attributes give Schema Text no value")
        try:
            return avro_schema.parse(text)
        except ValueError as error:
            raise JavaError(_NOT_FOUND, f"Schema Text is not an Avro schema: {error}") from None


class Reader(RecordService):
    def read(self, content: bytes, attributes: Attributes) -> tuple[Struct, list[Row]]:
        raise NotImplementedError


class Writer(RecordService):
    common: ClassVar = {
        STRATEGY: ("inherit-record-schema", BY_TEXT),
        WRITE_STRATEGY: ("no-schema", "full-schema-attribute", "schema-name"),
    }
    mime_type: ClassVar[str]

    def schema(self, given: Struct, attributes: Attributes) -> Struct:
        return self._explicit_schema(attributes) or given

    def write(self, schema: Struct, rows: list[Row], attributes: Attributes) -> bytes:
        raise NotImplementedError

    def attributes(self, schema: Struct) -> dict[str, str]:
        if self._values[WRITE_STRATEGY] == "full-schema-attribute":
            return {"avro.schema": json.dumps(avro_schema.of(schema), separators=(",", ":"))}
        if self._values[WRITE_STRATEGY] != "schema-name":
            return {}
        if not schema.text:
            raise JavaError(_NOT_FOUND, "Cannot write Schema Name As Attribute: it is not known")
        return {"schema.name": schema.name}
