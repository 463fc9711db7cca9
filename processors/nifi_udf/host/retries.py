"""NiFi's own Retry, which is set on a processor's Relationships tab."""

from collections.abc import Iterable
from typing import Any

from nifi_udf.core.udf import FILTERED, ORIGINAL, PACKAGED, SUCCESS, Input, Outcome
from nifi_udf.host.java import java_relationship


class Retries:
    """Tells which inputs NiFi's commit puts back in their queue, as they came."""

    def __init__(self, jvm: Any, context: Any, identifier: str, declared: Iterable[str]) -> None:
        self._attribute = f"retryCount.{identifier}"
        self._count = str(context.java_context.getRetryCount())
        self._retried = {
            name
            for name in (SUCCESS, FILTERED, ORIGINAL, PACKAGED, *declared)
            if context.java_context.isRelationshipRetried(java_relationship(jvm, name))
        }

    def comes_again(self, item: Input, outcome: Outcome) -> bool:
        """For an input that hasn't failed. In doubt, the answer is yes."""
        if not self._retried or item.flowfile.attributes.get(self._attribute, "0") == self._count:
            return False
        used = ORIGINAL, PACKAGED, *(each.relationship for each in outcome.emissions)
        return not self._retried.isdisjoint(used)
