"""The values that a test gives to properties, on the shim and on a real NiFi."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ControllerService:
    """One of NiFi's own services, as a property's value: `ControllerService("CSVReader")`.

    The shim emulates the JSON, CSV and Avro readers and writers, DBCPConnectionPool on SQLite,
    SimpleKeyValueLookupService and MapCacheClientService. A real NiFi has them all.

    Attributes:
        entries: What a MapCacheClientService holds, unless it names a server on a real NiFi.
    """

    type: str
    properties: Mapping[str, object] = field(default_factory=dict)
    entries: dict[bytes, bytes] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __str__(self) -> str:
        return self.type


def as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def texts(values: Mapping[str, object]) -> dict[str, str]:
    return {name: as_text(value) for name, value in values.items() if value is not None}
