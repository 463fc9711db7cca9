"""Controller services: the test's own objects, and the emulated ones."""

import contextlib
import json
import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass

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
POOL, CACHE, URL = "DBCPConnectionPool", "MapCacheClientService", "Database Connection URL"
# The others, each with its interfaces and its class.
OTHERS = {
    POOL: (("DBCPService",), "jdbc:Pool"),
    "SimpleKeyValueLookupService": (("LookupService", "StringLookupService"), "maps:KeyValues"),
    CACHE: (("DistributedMapCacheClient", "AtomicDistributedMapCacheClient"), "maps:Cache"),
}
_HINTS = {
    "DBCPService": "; on the command line, give a URL such as jdbc:sqlite:crm.db",
    "LookupService": '; on the command line, give SimpleKeyValueLookupService {"KEY": "VALUE"}',
    "DistributedMapCacheClient": f"; on the command line, give {CACHE}",
}


@dataclass(frozen=True)
class _PoolOrText(ControllerService):
    """It stays its URL for a property that takes no service."""

    def __str__(self) -> str:
        return str(self.properties[URL])


def with_services(values: Mapping[str, str]) -> dict[str, object]:
    """Where only text can be given, an emulated service's name stands for that service.

    Its properties may follow, as a JSON object. A JDBC URL stands for a pool.
    """
    named = {k: service for k, v in values.items() if (service := _named(v))}
    pools = {k: _PoolOrText(POOL, {URL: v}) for k, v in values.items() if v.startswith("jdbc:")}
    return {**values, **named, **pools}


def _named(text: str) -> ControllerService | None:
    name, brace, rest = text.partition("{")
    if (name := name.strip()) in EMULATED or name in OTHERS:
        with contextlib.suppress(ValueError):
            return ControllerService(name, json.loads(brace + rest or "{}"))
    return None


def resolve(given: object) -> object:
    if not isinstance(given, ControllerService):
        return given
    if given.type in OTHERS:
        return pkgutil.resolve_name(f"nifiapi_shim.services.{OTHERS[given.type][1]}")(given)
    if given.type not in EMULATED:
        raise NotEmulated(f"the service {given.type}; give the property an object of your own")
    make = pkgutil.resolve_name(f"nifiapi_shim.records.{EMULATED[given.type][1]}")
    return make(texts(given.properties))


def reason_against(given: object, interface: str) -> str | None:
    if isinstance(given, str):
        reason = f"Invalid Controller Service: {given} is not a valid Controller Service Identifier"
        return reason + _HINTS.get(interface.rpartition(".")[2], "")
    if not isinstance(given, ControllerService):
        return None
    offered = OTHERS[given.type][0] if given.type in OTHERS else EMULATED.get(given.type, ())[:1]
    if offered and interface.rpartition(".")[2] not in offered:
        return f"the service is a {offered[0]}, not a {interface}"
    if given.type == POOL and not str(given.properties.get(URL)).startswith("jdbc:sqlite:"):
        return f"with no NiFi, a pool's {URL} must begin with jdbc:sqlite:"
    return None
