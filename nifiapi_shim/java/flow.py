"""The connections around a processor: what sessions take from, and commit to."""

import itertools
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Set

from nifiapi_shim.clock import Clock
from nifiapi_shim.java.record import Record
from nifiapi_shim.results import ProvenanceEvent


class InputQueue:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.clock = Clock()
        self.taken = 0  # how many are with sessions
        self._ready = deque(records)
        self._penalized: list[Record] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._ready)

    def count_waiting(self) -> int:
        return len(self._ready) + len(self._penalized)

    def put(self, record: Record) -> None:
        with self._lock:
            self._ready.append(record._replace(queued=self.clock._milliseconds()))

    def take_if(self, accept: Callable[[Record], bool]) -> Record | None:
        with self._lock:
            if not (self._ready and accept(self._ready[0])):
                return None
            self.taken += 1
            return self._ready.popleft()

    def take_where(self, accept: Callable[[Record], bool], most: int) -> list[Record]:
        with self._lock:
            found = {each.id: each for each in itertools.islice(filter(accept, self._ready), most)}
            self._ready = deque(each for each in self._ready if each.id not in found)
            self.taken += len(found)
        return list(found.values())

    def acknowledge(self, count: int) -> None:
        with self._lock:
            self.taken -= count

    def waiting(self) -> list[Record]:
        with self._lock:
            return [*self._penalized, *self._ready]

    def pause(self) -> None:
        """Keep everything for the next run."""
        with self._lock:
            self._penalized += self._ready
            self._ready.clear()

    def put_back(self, records: list[Record]) -> None:
        with self._lock:
            self._ready.extendleft(reversed(records))

    def penalize(self, records: Iterable[Record]) -> None:
        with self._lock:
            self._penalized += records

    def end_penalties(self) -> list[Record]:
        """Make everything available again, oldest first, and list it."""
        with self._lock:
            waiting = sorted([*self._penalized, *self._ready], key=lambda record: record.id)
            self._ready, self._penalized = deque(waiting), []
        return waiting


class Outputs:
    """A queue on every relationship, and the provenance of what is in them."""

    def __init__(self, relationships: Set[str]) -> None:
        self.relationships = relationships
        self.queues: defaultdict[str, list[Record]] = defaultdict(list)
        self.provenance: list[ProvenanceEvent] = []
        self.counters: Counter[str] = Counter()
        self.round_trips: Counter[str] = Counter()
        self._lock = threading.Lock()

    def tally(self, totals: Counter[str], more: Counter[str]) -> None:
        with self._lock:
            totals.update(more)

    def add(self, routed: Iterable[tuple[str, Record]], events: list[ProvenanceEvent]) -> None:
        with self._lock:
            for relationship, record in routed:
                self.queues[relationship].append(record)
            self.provenance += events
