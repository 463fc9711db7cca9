"""Queries NiFi's provenance repository."""

from datetime import datetime, timezone

from nifiapi_shim.live.components import Component
from nifiapi_shim.live.errors import NiFiError
from nifiapi_shim.live.rest import Json
from nifiapi_shim.live.waiting import wait_for
from nifiapi_shim.results import ProvenanceEvent

MAX_EVENTS = 100_000


def events(source: Component, since: datetime, until: datetime) -> list[ProvenanceEvent]:
    """A component's events between two local times, oldest first."""
    since = since.replace(microsecond=since.microsecond // 1000 * 1000)
    latest = source.rest.get(f"provenance-events/latest/{source.id}")["latestProvenanceEvents"]
    newest = {each["eventId"] for each in latest["provenanceEvents"] if _time(each) >= since}
    found: dict[int, Json] = {}

    def indexed() -> bool:
        """A search sees only what has been indexed, which several threads do, out of order."""
        known = len(found)
        found.update((event["eventId"], event) for event in _search(source, since))
        return newest <= found.keys() and len(found) == known

    wait_for(indexed, "provenance events to be indexed")
    return [
        ProvenanceEvent(
            event["eventType"], event["flowFileUuid"], tuple(event.get("childUuids") or ())
        )
        for _, event in sorted(found.items())
        if since <= _time(event) <= until
    ]


def _search(source: Component, since: datetime) -> list[Json]:
    rest = source.rest
    request = {
        "searchTerms": {"ProcessorID": {"value": source.id, "inverse": False}},
        "startDate": f"{since.astimezone(timezone.utc):%m/%d/%Y %H:%M:%S} UTC",
        "maxResults": MAX_EVENTS,
        "incrementalResults": False,
    }
    query = rest.post("provenance", {"provenance": {"request": request}})["provenance"]
    path = f"provenance/{query['id']}"

    def finished() -> Json | None:
        progress = query if query["finished"] else rest.get(path)["provenance"]
        return progress["results"] if progress["finished"] else None

    try:
        results = wait_for(finished, "a provenance query")
    finally:
        rest.delete(path)
    if results.get("errors"):
        raise NiFiError(f"A provenance query failed: {'; '.join(results['errors'])}")
    return list(results["provenanceEvents"])


def _time(event: Json) -> datetime:
    local_time, _zone = event["eventTime"].rsplit(" ", 1)
    return datetime.strptime(local_time, "%m/%d/%Y %H:%M:%S.%f")
