"""A processor's open stores, and the scope in which `store` means them."""

import contextlib
import functools
import hashlib
import math
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import ClassVar

from nifi_udf.core.errors import UdfError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import FILTERED, Emission, IsTerminated, Outcome, StoreUse, never
from nifi_udf.storage.backend import Backend
from nifi_udf.storage.journal import Journal
from nifi_udf.storage.properties import STORE_NAME, local_folder, open_backend
from nifi_udf.storage.sqlite import SqliteBackend
from nifi_udf.storage.transaction import Attempt, Transaction

# A FlowFile keeps its uuid when a flow loops back. This count tells that from a rollback.
VISITS = "udf.store.visits"
_ID_BYTES = 16


def store_name(settings: Settings) -> str:
    """That of the processor's keys, as in the name of their file."""
    name = settings[STORE_NAME]
    return f"shared-{name}" if name else f"processor-{settings.identifier}"


class Stores:
    """The keys and the topics that one processor has open. A `dry` one changes nothing."""

    running: ClassVar[set["Stores"]] = set()

    def __init__(self, settings: Settings, *, dry: bool = False) -> None:
        self.settings = settings
        self.dry = dry
        self.keys = self._open(store_name(settings))
        self.outside_calls = Transaction(self.keys, dry=dry)
        self._topics: dict[str, Backend] = {}
        self._lock = threading.Lock()
        self.running.add(self)

    @functools.cached_property
    def journal(self) -> Journal:
        return Journal(local_folder(self.settings) / f"journal-{self.settings.identifier}.sqlite")

    def topic(self, name: str) -> Backend:
        with self._lock:
            if name not in self._topics:
                self._topics[name] = self._open(f"topic-{name}")
            return self._topics[name]

    def sharing_commits(self) -> contextlib.AbstractContextManager[None]:
        """Let a batch's writes share commits, unless other processors would wait for them."""
        if isinstance(self.keys, SqliteBackend) and not self.settings[STORE_NAME]:
            return self.keys.sharing_commits()
        return contextlib.nullcontext()

    def commit_waiting(self) -> None:
        """Make the writes that wait for a shared commit outlast a crash, or raise."""
        if isinstance(self.keys, SqliteBackend):
            self.keys.commit_waiting()

    def forget(self, deliveries: Sequence[bytes]) -> None:
        """Drop what is kept for these inputs, or links, which can't come again."""
        if self.settings.services:
            self.journal.forget(each[-_ID_BYTES:] for each in deliveries)  # a link ends in its id
        self.keys.forget(deliveries)

    def close(self) -> None:
        self.running.discard(self)
        if self.settings.services:
            self.journal.close()
        for backend in (self.keys, *self._topics.values()):
            backend.close()

    def undo(self, uses: Sequence[StoreUse]) -> None:
        """Undo the writes of calls that overlapped, the latest first."""
        uses = [each for use in uses for each in (use, *use.lost)]
        writes = [(at, key, use.delivery) for use in uses for key, at in use.written.items()]
        for _, key, delivery in sorted(writes, reverse=True):
            Transaction(self.keys, delivery).restore(key)

    def undo_lost_call(self, attributes: Mapping[str, str], started: float) -> StoreUse:
        """Undo the writes of a call whose process has died."""
        shared = self.undo_linked([self.link_of(attributes)], never)
        transaction = Scope(self, attributes).transaction
        keys = self.keys.keys_to_undo(transaction.delivery)
        transaction.use.written.update(dict.fromkeys(keys, started))
        transaction.rollback()
        # A write that another call has overwritten comes back if that one is undone, so `undo`
        # must then take it back too.
        lost = [StoreUse(each, {}, dict.fromkeys(keys, started), {}) for each, keys in shared]
        for use in lost:
            transaction.use.undone.update(dict.fromkeys(use.written, (started, time.monotonic())))
        return transaction.use._replace(lost=tuple(lost))

    def delivery_of(self, attributes: Mapping[str, str]) -> bytes:
        """The id of an input's undo records, which is the same when NiFi delivers it again."""
        identity = f"{self.settings.identifier} {attributes.get('uuid')} {attributes.get(VISITS)}"
        return hashlib.blake2b(identity.encode(), digest_size=_ID_BYTES).digest()

    def link_of(self, attributes: Mapping[str, str]) -> bytes:
        """The id of an input's links to undo records that it shares; see `shared.py`."""
        return b"link" + self.delivery_of(attributes)

    def undo_linked(
        self, links: Sequence[bytes], is_terminated: IsTerminated
    ) -> list[tuple[bytes, list[str]]]:
        """Undo the batches that these links lead to. Gives their ids and the keys they wrote."""
        undone = []
        if deliveries := {each for link in links for each in self.keys.keys_to_undo(link)}:
            for delivery in map(bytes.fromhex, sorted(deliveries, reverse=True)):
                undone.append((delivery, self.keys.keys_to_undo(delivery)))
                Transaction(self.keys, delivery, is_terminated).rollback()
            self.keys.forget(links)
        return undone

    def _open(self, name: str) -> Backend:
        return open_backend(self.settings, name)


class _InMemory(Stores):
    def _open(self, name: str) -> Backend:
        return SqliteBackend(None)


class Scope:
    """Makes `store` mean a processor's store within a `with` block.

    Given an input's attributes, the block is one attempt: if it raises, its writes are undone, and
    the scope can be entered again. Without them, as for top-level code, writes are final.
    """

    __slots__ = (
        "_attempt",
        "_attributes",
        "_has_ended",
        "_is_terminated",
        "_timed",
        "_token",
        "_transaction",
        "is_final",
        "journaled",
        "on_commit",
        "stores",
        "warning",
    )

    def __init__(
        self,
        stores: Stores,
        attributes: Mapping[str, str] | None = None,
        is_terminated: IsTerminated = never,
        timed: bool = False,
    ) -> None:
        self.stores = stores
        self.warning = ""
        self.is_final = False  # its call has committed a write to a service
        self.journaled: frozenset[bytes] = _NONE  # the deliveries that are in the journal
        self.on_commit: Callable[[], None] | None = None  # what `store.commit` does
        self._attributes = attributes
        self._is_terminated = is_terminated
        self._timed = timed
        self._has_ended = False
        self._transaction: Transaction | None = None

    @property
    def uuid(self) -> str | None:
        """That of the input, while its call runs."""
        return self._attributes.get("uuid") if self._attributes and not self._has_ended else None

    def use_so_far(self) -> StoreUse | None:
        """Its use of the store. While its call runs, any write counts as one that is undone."""
        if not self._transaction:
            return None
        use = self._transaction.use
        if self.is_final and self._has_ended and not use.undone:  # so it can mislead no other
            return None
        written, undone = dict(use.written), dict(use.undone)  # another thread may be adding
        if not (self._has_ended or current.get() is self):
            undone |= {
                key: (min(at, *undone.get(key, [at])), math.inf) for key, at in written.items()
            }
        return StoreUse(use.delivery, dict(use.accessed), written, undone)

    @property
    def transaction(self) -> Transaction:
        if self._attributes is None or self._has_ended:  # as for a task that outlives its call
            return self.stores.outside_calls
        return self._transaction or self._begin_transaction()  # most calls never use the store

    def __enter__(self) -> "Scope":
        self._has_ended = self.is_final = False
        self._token = current.set(self)
        self._attempt = Attempt().__enter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._attempt.__exit__(kind, error, traceback)
        current.reset(self._token)
        self._has_ended = True
        if transaction := self._transaction:
            if error and not transaction.fault:
                transaction.rollback()
            transaction.commit()

    def completed(self, outcome: Outcome) -> Outcome:
        """The outcome with the warning, the use of the store and, after a write, `VISITS`."""
        if self.warning:
            outcome = outcome._replace(warning=self.warning)
        if self.journaled and not self._transaction:
            self._begin_transaction()
        if not (self._transaction and self._attributes):
            return outcome
        if self._transaction.wrote or self.journaled:
            outcome = with_visit(outcome, self._attributes)
        elif not self._transaction.use.accessed:
            return outcome
        return Outcome(*outcome[:-1], self._transaction.use)

    def _begin_transaction(self) -> Transaction:
        delivery = self.stores.delivery_of(self._attributes or {})
        with _creating:
            self._transaction = self._transaction or Transaction(
                self.stores.keys, delivery, self._is_terminated, timed=self._timed
            )
        return self._transaction


def with_visit(outcome: Outcome, attributes: Mapping[str, str]) -> Outcome:
    """The outcome of an input that has written, with `VISITS` raised on all that leaves."""
    so_far = attributes.get(VISITS, "")
    if not outcome.emissions:
        outcome = outcome._replace(emissions=[Emission(FILTERED, {})], many=False)
    visits = str(int(so_far[-18:]) + 1) if so_far.isdecimal() else "1"
    for emission in outcome.emissions:
        emission.attributes[VISITS] = visits
    return outcome


current: ContextVar[Scope | None] = ContextVar("scope", default=None)
_NONE = frozenset[bytes]()
_creating = threading.Lock()
_without_processor: list[Scope] = []


def current_scope() -> Scope:
    """The running call's scope. Where no processor runs, as in a unit test, one in memory."""
    if found := current.get():
        return found
    if Stores.running:
        raise UdfError(
            "This thread doesn't know its processor, so it has no store; "
            "start it with contextvars.copy_context().run"
        )
    if not _without_processor:
        _without_processor.append(Scope(stores := _InMemory(Settings({}))))
        Stores.running.discard(stores)
    return _without_processor[0]


def empty_memory() -> None:
    while _without_processor:
        _without_processor.pop().stores.close()
