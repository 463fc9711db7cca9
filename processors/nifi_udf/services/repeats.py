"""Keeps an input that NiFi delivers again from being taken for its own duplicate.

A cache's key is in the journal before it is written. An attempt that finds its input's earlier
write there sees the key as it was before, and writes only if it ends on another value.

A database's answers can't be replayed, as the function would then repeat writes that it guards
with them. So the journal has the input's outputs, and a later attempt that loses some fails.
"""

import functools
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nifi_udf.core.errors import RepeatedInput
from nifi_udf.core.policy import ErrorPolicy
from nifi_udf.core.udf import FILTERED, Outcome
from nifi_udf.storage.journal import CacheWrite, Outputs, digest
from nifi_udf.storage.scope import Scope
from nifi_udf.storage.transaction import Savepoint, savepoints

# One key of a cache. It takes a method of ServiceSession.java's, and that method's values.
Key = Callable[..., bytes | bool | None]


class _Replay(NamedTuple):
    key: Key
    earlier: list[CacheWrite]
    values: list[tuple[bytes | None, list[Savepoint]]]  # written, each with those around it

    def standing(self) -> list[bytes | None]:
        return [value for value, around in self.values if not any(e.is_undone for e in around)]


class Repeats:
    """One attempt's part in the journal."""

    def __init__(
        self, scope: Scope, inputs: Sequence[Mapping[str, str]], policy: ErrorPolicy
    ) -> None:
        self.has_used_database = self.has_written_database = False
        self._scope = scope
        self._journal = scope.stores.journal
        self._inputs = inputs
        self._policy = policy
        self._is_recorded = False
        self._written: set[bytes] = set()
        self._replays: dict[bytes, _Replay] = {}
        self._outputs: dict[bytes, Outputs] = {}

    @functools.cached_property
    def _id(self) -> bytes:
        return os.urandom(12)

    @functools.cached_property
    def _deliveries(self) -> list[bytes]:
        return list(map(self._scope.stores.delivery_of, self._inputs))

    @functools.cached_property
    def _earlier(self) -> dict[bytes, dict[bytes, Outputs]]:
        """Asked for before this attempt is recorded."""
        return self._journal.attempts_on(self._deliveries)

    @functools.cached_property
    def _earlier_ids(self) -> set[bytes]:
        return {attempt for each in self._earlier.values() for attempt in each}

    def use(
        self, key: Key, name: bytes, method: str, value: bytes | None, found: bytes | None
    ) -> bytes | bool | None:
        """Answer a call of `Cache`. `found` is what the cache has under the key."""
        if self._earlier and name not in self._written and name not in self._replays:
            earlier = self._journal.writes_to(name, self._earlier_ids)
            if earlier and earlier[0].before != found:  # or else there is nothing to look past
                self._replays[name] = _Replay(key, earlier, [])
        replay = self._replays.get(name)
        seen = [replay.earlier[0].before, *replay.standing()][-1] if replay else found
        if method == "get":
            return seen
        if (method == "putIfAbsent" and seen) or (method == "remove" and not seen):
            return False
        if replay:
            # If this attempt fails, the earlier write is undone as if it were its own.
            is_own = digest(found) == replay.earlier[-1].after
            key("adopt", found, replay.earlier[0].before if is_own else found)
            replay.values.append((value, savepoints()))
            return True
        self._record((name, found, value))
        if wrote := key(method, value):
            self._written.add(name)
            self._journal.withdraw_undone(self._id, name, found)
        elif name not in self._written:
            self._journal.withdraw(self._id, name)
        return wrote

    def check(self, at: int, outcome: Outcome) -> None:
        """Fail the input at this place, if its outcome lacks what an earlier try gave."""
        if not self.has_used_database:
            return
        now = Counter[str]()
        for each in outcome.emissions:
            count = each.attributes.get("record.count") or ""
            if each.relationship != FILTERED:
                now[each.relationship] += int(count) if count.isdecimal() else 1
        # NiFi's Retry brings an input back so that it may go elsewhere.
        is_retried = f"retryCount.{self._scope.stores.settings.identifier}" in self._inputs[at]
        for outputs in self._earlier.get(self._deliveries[at], {}).values():
            first = Counter(outputs)
            if first.total() > now.total() or (first - now and not is_retried):
                raise RepeatedInput(
                    "This input has come again after a crash or a rollback. Its first try wrote "
                    f"to a database and gave {_told(first)}, and this one gives {_told(now)}, as "
                    "when it finds its own row. Delete that row and send the input back. To drop "
                    "duplicates, use store.insert_if_absent or a Cache, which know an input's own"
                )
        if self.has_written_database and now:
            self._outputs[self._deliveries[at]] = now

    def check_error(self, error: BaseException) -> None:
        """A skip gives no outputs either, as when it is for the clash with the input's own row."""
        if len(self._inputs) == 1 and self._policy.skip_rule(error):
            self.check(0, Outcome([]))

    def prepare(self) -> None:
        """Just before the commit."""
        while self._replays:
            name, replay = self._replays.popitem()
            if values := replay.standing():
                self._record()
                self._journal.take_over(self._id, name, replay.earlier, last := values[-1])
                is_undone = replay.key("peek") == replay.earlier[0].before
                if is_undone or digest(last) != replay.earlier[-1].after:
                    replay.key("put" if last else "remove", last)
        if self._outputs:
            self._journal.add(self._id, self._outputs)
            self._is_recorded = True
        if self._is_recorded:
            self._scope.journaled |= frozenset(self._deliveries)

    def forget(self) -> None:
        """The attempt's writes are undone, or its input can't come again."""
        if self._is_recorded:
            self._journal.forget_attempt(self._id)
            self._is_recorded = False
            self._written.clear()

    def _record(self, write: tuple[bytes, bytes | None, bytes | None] | None = None) -> None:
        inputs = () if self._is_recorded else self._deliveries
        self._journal.add(self._id, {each: {} for each in inputs}, write)
        self._is_recorded = True


def _told(outputs: Outputs) -> str:
    return ", ".join(f"{count:,} for {name}" for name, count in outputs.items()) or "nothing"
