"""A processor's store, and the way in which a call finds it."""

import hashlib
import threading
import time
from collections import deque
from collections.abc import Mapping
from contextvars import ContextVar
from typing import ClassVar

from nifi_udf.core.errors import UdfError
from nifi_udf.core.settings import Settings
from nifi_udf.core.udf import FILTERED, Emission, Outcome
from nifi_udf.storage.backend import Backend
from nifi_udf.storage.properties import STORE_NAME, open_backend
from nifi_udf.storage.sqlite import SqliteBackend
from nifi_udf.storage.transaction import Transaction

# A FlowFile keeps its uuid when a flow loops back. This tells such a visit from a rollback.
VISITS = "udf.store.visits"

# A note is dropped once it is this old, and this many later inputs have written too.
KEPT_SECONDS, KEPT_INPUTS = 300, 10_000
_BUNDLE, _ID_SIZE = 1_000, 16


class Stores:
    """What one processor has open: its keys, and topics. A `dry` one changes nothing."""

    running: ClassVar[set["Stores"]] = set()

    def __init__(self, settings: Settings, *, dry: bool = False) -> None:
        self.settings = settings
        self.dry = dry
        name = settings[STORE_NAME]
        self.keys = self._open(f"shared-{name}" if name else f"processor-{settings.identifier}")
        self.outside_calls = Transaction(self.keys, dry=dry)
        self._topics: dict[str, Backend] = {}
        self._lock = threading.Lock()
        self._recent = bytearray()
        self._bundles: deque[tuple[float, bytes]] = deque()
        self.running.add(self)

    def topic(self, name: str) -> Backend:
        with self._lock:
            if name not in self._topics:
                self._topics[name] = self._open(f"topic-{name}")
            return self._topics[name]

    def close(self) -> None:
        self.running.discard(self)
        for backend in (self.keys, *self._topics.values()):
            backend.close()

    def undo(self, attributes: Mapping[str, str]) -> None:
        """For an input whose call died with its process."""
        Scope(self, attributes).transaction.rollback()

    def retire_later(self, delivery: bytes) -> None:
        """Only a live process drops notes, and only its own: after a crash they are needed."""
        with self._lock:
            self._recent += delivery
            if len(self._recent) < _BUNDLE * _ID_SIZE:
                return
            self._bundles.append((time.monotonic(), bytes(self._recent)))
            self._recent.clear()
            while len(self._bundles) * _BUNDLE > KEPT_INPUTS:
                written, ids = self._bundles[0]
                if time.monotonic() < written + KEPT_SECONDS:
                    break
                self.keys.forget([ids[at : at + _ID_SIZE] for at in range(0, len(ids), _ID_SIZE)])
                self._bundles.popleft()

    def _open(self, name: str) -> Backend:
        return open_backend(self.settings, name)


class _InMemory(Stores):
    def _open(self, name: str) -> Backend:
        return SqliteBackend(None)


class Scope:
    """Makes `store` the processor's while a block runs: for one input, or for top-level code."""

    __slots__ = ("_attributes", "_token", "_transaction", "stores", "warning")

    def __init__(self, stores: Stores, attributes: Mapping[str, str] | None = None) -> None:
        self.stores = stores
        self.warning = ""
        self._attributes = attributes
        self._transaction: Transaction | None = None

    @property
    def transaction(self) -> Transaction:
        if self._attributes is None:
            return self.stores.outside_calls
        if not self._transaction:  # most calls never use the store
            get = self._attributes.get
            identity = f"{self.stores.settings.identifier} {get('uuid')} {get(VISITS)}".encode()
            delivery = hashlib.blake2b(identity, digest_size=_ID_SIZE).digest()
            with _creating:
                self._transaction = self._transaction or Transaction(self.stores.keys, delivery)
        return self._transaction

    def __enter__(self) -> "Scope":
        self._token = current.set(self)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        current.reset(self._token)
        self._attributes = None  # for a task that outlives the call
        if not (transaction := self._transaction):
            return
        if error and not transaction.fault:
            transaction.rollback()
        transaction.commit()
        if transaction.wrote:
            self.stores.retire_later(transaction.delivery)

    def completed(self, outcome: Outcome) -> Outcome:
        """With the warning, and with this visit counted on what leaves, if it wrote."""
        if self.warning:
            outcome = outcome._replace(warning=self.warning)
        if not (self._transaction and self._transaction.wrote and self._attributes):
            return outcome
        so_far = self._attributes.get(VISITS, "")
        visits = str(int(so_far[-18:]) + 1) if so_far.isdecimal() else "1"
        if not outcome.emissions:
            return outcome._replace(emissions=[Emission(FILTERED, {VISITS: visits})], many=False)
        for emission in outcome.emissions:
            emission.attributes[VISITS] = visits
        return outcome


current: ContextVar[Scope | None] = ContextVar("visit", default=None)
_creating = threading.Lock()
_for_tests: list[Scope] = []


def current_scope() -> Scope:
    """The running call's. Where no processor runs, as in a unit test, the store is in memory."""
    if found := current.get():
        return found
    if Stores.running:
        raise UdfError(
            "This thread doesn't know its processor, so it has no store; "
            "start it with contextvars.copy_context().run"
        )
    if not _for_tests:
        _for_tests.append(Scope(stores := _InMemory(Settings({}))))
        Stores.running.discard(stores)
    return _for_tests[0]


def empty_memory() -> None:
    while _for_tests:
        _for_tests.pop().stores.close()
