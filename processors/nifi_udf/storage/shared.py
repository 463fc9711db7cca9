"""The store for calls that take many inputs.

Their writes belong to no one input, and after a crash the inputs may come again in other company.
So nothing replays. A batch keeps its undo records under an id of its own, and each input has a
link to that id. An input that comes again first has its earlier batch undone whole.
"""

import os
import time
from collections.abc import Mapping, Sequence

from nifi_udf.core.errors import Unavailable
from nifi_udf.core.udf import IsTerminated, Outcome
from nifi_udf.storage.entries import Entry
from nifi_udf.storage.scope import Scope, Stores, with_visit
from nifi_udf.storage.transaction import BeforeAndAfter, Change, Transaction


class SharedScope(Scope):
    def __init__(
        self,
        stores: Stores,
        members: Sequence[Mapping[str, str]],
        is_terminated: IsTerminated,
        timed: bool,
    ) -> None:
        super().__init__(stores, {}, is_terminated, timed)
        self._members = members
        self._shared = self._transaction = _SharedTransaction(stores, members, is_terminated, timed)

    def __enter__(self) -> "SharedScope":
        super().__enter__()
        return self

    @property
    def has_written(self) -> bool:
        return self._shared.is_linked

    def all_completed(self, outcomes: dict[int, Outcome]) -> dict[int, Outcome]:
        """As `completed`. Only the inputs that have succeeded keep their link."""
        use, links = self._shared.use, self._shared.links
        if not self._shared.is_linked:
            if not (use.accessed or self.journaled):
                return outcomes
            return {index: self._unlinked(index, each) for index, each in outcomes.items()}
        passed = {index for index, outcome in outcomes.items() if not outcome.failure}
        unneeded = [link for index, link in enumerate(links) if index not in passed]
        if unneeded:
            self.stores.keys.forget(unneeded if passed else [*unneeded, use.delivery])
        return {
            index: with_visit(outcome, self._members[index])._replace(
                store_use=use._replace(link=links[index])
            )
            for index, outcome in outcomes.items()
        }

    def _unlinked(self, index: int, outcome: Outcome) -> Outcome:
        use, attributes = self._shared.use, self._members[index]
        if self.journaled and self.stores.delivery_of(attributes) in self.journaled:
            outcome = with_visit(outcome, attributes)
            use = use._replace(link=self.stores.link_of(attributes))
        return outcome._replace(store_use=use)


class _SharedTransaction(Transaction):
    def __init__(
        self,
        stores: Stores,
        members: Sequence[Mapping[str, str]],
        is_terminated: IsTerminated,
        timed: bool,
    ) -> None:
        delivery = time.time_ns().to_bytes(8, "big") + os.urandom(8)  # sorts by time
        super().__init__(stores.keys, delivery, is_terminated, timed=timed)
        self.links: list[bytes] = []
        self._stores = stores
        self._members = members
        self.is_linked = False

    def read(self, key: str) -> Entry | None:
        self._prepare(to_write=False)
        return super().read(key)

    def keys(self, prefix: str) -> list[str]:
        self._prepare(to_write=False)
        return super().keys(prefix)

    def change(self, key: str, change: Change, *, counted: bool = False) -> BeforeAndAfter:
        self._prepare(to_write=True)
        return super().change(key, change, counted=counted)

    def _prepare(self, *, to_write: bool) -> None:
        """At the first use, as most functions never touch the store."""
        try:
            with self._lock:
                if not self.links:
                    self.links = [self._stores.link_of(each) for each in self._members]
                    self._stores.undo_linked(self.links, self._is_terminated)
                if to_write and not self.is_linked:
                    self._backend.link(self.links, self.delivery)
                    self.is_linked = True
        except Unavailable as fault:
            self.fault = fault
            raise
