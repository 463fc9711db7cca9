"""Controller services: the test's own objects, and the emulated readers and writers."""

import pkgutil
from collections.abc import Mapping

from nifiapi_shim.java.errors import NotEmulated
from nifiapi_shim.settings import ControllerService, texts

READER, WRITER = "RecordReaderFactory", "RecordSetWriterFactory"
# Each with its interface and its class, which is imported on first use.
EMULATED = {
    "JsonTreeReader": (READER, "json_format:Reader"),
    "CSVReader": (READER, "csv_format:Reader"),
    "AvroReader": (READER, "avro_format:Reader"),
    "JsonRecordSetWriter": (WRITER, "json_format:Writer"),
    "CSVRecordSetWriter": (WRITER, "csv_format:Writer"),
    "AvroRecordSetWriter": (WRITER, "avro_format:Writer"),
}


def with_services(values: Mapping[str, str]) -> dict[str, object]:
    """Where only text can be given, an emulated service's name stands for that service."""
    return {k: ControllerService(v) if v in EMULATED else v for k, v in values.items()}


def resolve(given: object) -> object:
    if not isinstance(given, ControllerService):
        return given
    if given.type not in EMULATED:
        raise NotEmulated(f"the service {given.type}; give the property an object of your own")
    make = pkgutil.resolve_name(f"nifiapi_shim.records.{EMULATED[given.type][1]}")
    return make(texts(given.properties))


def reason_against(given: object, interface: str) -> str | None:
    if isinstance(given, str):
        return f"Invalid Controller Service: {given} is not a valid Controller Service Identifier"
    offered = EMULATED.get(given.type) if isinstance(given, ControllerService) else None
    if offered and offered[0] != interface.rpartition(".")[2]:
        return f"the service is a {offered[0]}, not a {interface}"
    return None
