"""NiFi's ProcessSession: a transaction over FlowFiles."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, BinaryIO

from nifiapi_shim.java import content
from nifiapi_shim.java.errors import ILLEGAL_ARGUMENT, ILLEGAL_STATE, JavaError
from nifiapi_shim.java.flow import InputQueue, Outputs
from nifiapi_shim.java.record import REQUIRED_ATTRIBUTES, Record, new_record, settable
from nifiapi_shim.results import ProvenanceEvent

MISHANDLED = "org.apache.nifi.processor.exception.FlowFileHandlingException"
NOT_INHERITED = ("alternate.identifier", "discard.reason")


class Session:
    def __init__(self, queue: InputQueue, outputs: Outputs) -> None:
        self._queue = queue
        self._outputs = outputs
        self._begin()

    def _begin(self) -> None:
        # All by record id.
        self._taken: dict[int, Record] = {}  # as they were in the queue
        self._current: dict[int, Record] = {}
        self._routes: dict[int, str | None] = {}  # in order of transfer; None is the input queue
        self._readers: dict[int, list[BinaryIO]] = {}
        self._events: list[ProvenanceEvent] = []
        self._children: dict[str, list[str]] = {}  # by uuid
        self._counters: Counter[str] = Counter()
        self._after_commit: list[Callable[[], object]] = []

    def get(self) -> Record | None:
        return self._take_if(lambda record: True)

    def get_while(self, accept: Callable[[Record], bool]) -> list[Record]:
        """Take from the head of the queue, up to the first FlowFile that isn't accepted."""
        return list(iter(lambda: self._take_if(accept), None))

    def get_where(self, accept: Callable[[Record], bool], most: int) -> list[Record]:
        """Take from anywhere in the queue."""
        records = self._queue.take_where(accept, most)
        self._taken |= {each.id: self._keep(each) for each in records}
        return records

    def join(self, parents: Sequence[Record]) -> Record:
        """NiFi's `create` for many parents. The child has what they share, but for its name."""
        shared = set(self._current[parents[0].id].attributes.items())
        for parent in parents:
            shared.intersection_update(self._current[parent.id].attributes.items())
        own = {*NOT_INHERITED, *REQUIRED_ATTRIBUTES}
        record = new_record({name: value for name, value in shared if name not in own})
        self._events.append(ProvenanceEvent("JOIN", record.uuid, (record.uuid,)))
        return self._keep(record)

    def create(self, parent: Record | None = None) -> Record:
        if parent is None:
            record = new_record({})
            self._events.append(ProvenanceEvent("CREATE", record.uuid))
        else:
            inherited = self._current.get(parent.id, parent).attributes
            record = new_record({k: v for k, v in inherited.items() if k not in NOT_INHERITED})
            self._children.setdefault(parent.uuid, []).append(record.uuid)
        return self._keep(record)

    def clone(self, record: Record) -> Record:
        record = self._changeable(record)
        clone = new_record(record.attributes, record.content)
        self._events.append(ProvenanceEvent("CLONE", record.uuid, (clone.uuid,)))
        return self._keep(clone)

    def read(self, record: Record) -> BinaryIO:
        """The FlowFile can't be changed or transferred until this stream is closed."""
        stream = self._latest(record).content.open()
        self._readers.setdefault(record.id, []).append(stream)
        return stream

    def write(self, record: Record, chunks: Iterable[bytes]) -> Record:
        record = self._changeable(record)
        return self._keep(Record(record.id, record.attributes, content.store(chunks)))

    def put_attributes(self, record: Record, attributes: Mapping[Any, Any]) -> Record:
        record = self._changeable(record)
        merged = record.attributes | settable(attributes)
        return self._keep(Record(record.id, merged, record.content))

    def remove_attributes(self, record: Record, names: Iterable[str]) -> Record:
        record = self._changeable(record)
        removed = set(names) - REQUIRED_ATTRIBUTES
        kept = {name: value for name, value in record.attributes.items() if name not in removed}
        return self._keep(Record(record.id, kept, record.content))

    def transfer(self, record: Record, relationship: str) -> None:
        self._changeable(record)
        if relationship not in self._outputs.relationships:
            raise JavaError(ILLEGAL_ARGUMENT, f"Relationship '{relationship}' is not known")
        self._routes[record.id] = relationship

    def undo_transfer(self, record: Record) -> None:
        del self._routes[record.id]

    def penalize(self, record: Record) -> None:
        """Only checks the FlowFile: nothing downstream of a runner would wait for it."""
        self._latest(record)

    def requeue(self, record: Record) -> None:
        self._changeable(record)
        if record.id not in self._taken:
            raise JavaError(ILLEGAL_ARGUMENT, f"{record} is new, so it has no queue to go back to")
        self._routes[record.id] = None

    def adjust_counter(self, name: str, amount: int) -> None:
        self._counters[name] += amount

    def after_commit(self, then: Callable[[], object]) -> None:
        self._after_commit.append(then)

    def commit(self) -> int:
        """Make the work permanent. Gives the number of inputs that are finished."""
        if unrouted := self._current.keys() - self._routes.keys():
            record = self._current[min(unrouted)]
            raise JavaError(MISHANDLED, f"{record} transfer relationship not specified")
        routed = [(to, self._current[key]) for key, to in self._routes.items() if to is not None]
        requeued = [
            self._current[key]._replace(queued=taken.queued)
            for key, taken in self._taken.items()
            if self._routes[key] is None
        ]
        forks = [ProvenanceEvent("FORK", uuid, tuple(new)) for uuid, new in self._children.items()]
        self._outputs.add(routed, forks + self._events)
        self._outputs.tally(self._outputs.counters, +self._counters)
        self._queue.put_back(requeued)
        self._queue.acknowledge(len(self._taken))
        finished, callbacks = len(self._taken) - len(requeued), self._after_commit
        self._begin()
        for then in callbacks:
            then()
        return finished

    def rollback(self, *, penalize: bool = True) -> None:
        """Undo everything. This run doesn't see inputs again that are penalized."""
        for streams in self._readers.values():
            for stream in streams:
                stream.close()
        give_back = self._queue.penalize if penalize else self._queue.put_back
        give_back(list(self._taken.values()))
        self._queue.acknowledge(len(self._taken))
        self._begin()

    def _take_if(self, accept: Callable[[Record], bool]) -> Record | None:
        if (record := self._queue.take_if(accept)) is not None:
            self._taken[record.id] = self._keep(record)
        return record

    def _keep(self, record: Record) -> Record:
        self._current[record.id] = record
        return record

    def _latest(self, record: Record) -> Record:
        if record.id not in self._current:
            problem = "is not known in this session"
        elif record.id in self._routes:
            problem = "is already marked for transfer"
        else:
            return self._current[record.id]
        self.rollback()  # NiFi does so at once, whether or not the caller handles the exception
        raise JavaError(MISHANDLED, f"{record} {problem}")

    def _changeable(self, record: Record) -> Record:
        for stream in self._readers.get(record.id, ()):
            if not stream.closed:
                raise JavaError(ILLEGAL_STATE, f"{record} already in use: a stream on it is open")
        return self._latest(record)
