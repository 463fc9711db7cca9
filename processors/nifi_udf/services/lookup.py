"""A function's way to a lookup service."""

from typing import Any

from nifi_udf.core.errors import ServiceError
from nifi_udf.services.service import Service
from nifi_udf.services.session import current_session
from nifi_udf.services.values import decode, encode


class Lookup(Service):
    """A parameter of this type is a property that names a LookupService."""

    _interface = "org.apache.nifi.lookup.LookupService"

    def get(self, key: Any = None, /, **coordinates: Any) -> Any:
        """The value for a key, or for the service's named coordinates. A record is a dict.

        Gives None if there is no such value, or if a key is None.
        """
        if any(each is None for each in coordinates.values() or [key]):
            return None
        session = current_session()
        attributes = session.attributes if session else {}
        missing, found = self._request(
            "lookup", self._name, attributes, encode(key), encode(coordinates)
        )
        if missing:
            needed = ", ".join(f"{name}=..." for name in sorted(missing))
            raise ServiceError(f"{self._name} needs more to look up; call get({needed})")
        return decode(found)
