"""What every kind of UDF comes down to, and what goes in and out of it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nifi_udf.core.errors import Failure
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.policy import ErrorPolicy, SkipRule

SUCCESS = "success"
FAILURE = "failure"
ORIGINAL = "original"
FILTERED = "filtered"
PACKAGED = "packaged"

FILTERED_MARK = "udf.filtered"  # on a fragment that gave no output, and may still join its merge


@dataclass(slots=True)
class Input:
    """A FlowFile, and the values that the properties with Expression Language have for it."""

    flowfile: FlowFile
    evaluated: Mapping[str, str]
    problem: Exception | None = None  # fails the input before the function sees it
    fills_batch: bool = False  # with its content, the batch has read all that it may


@dataclass(frozen=True)
class Udf:
    """A user's function with its arguments bound. `call` gives any of the result forms."""

    name: str
    version: str
    call: Callable[[Input], Any]
    location: str  # of the definition, for errors that arise outside the function's body
    files: Collection[str]  # the script's, to tell its frames from ours
    relationships: tuple[str, ...] = ()  # besides success
    policy: ErrorPolicy = field(default_factory=ErrorPolicy)
    is_async: bool = False
    splits_inputs: bool = False  # it shares each input among workers of its own, or Ray's
    stale: tuple[str, ...] = ()  # attributes of the input that don't hold for new content
    resources: Any = None  # `Kind.load` sets it
    list_call: Any = None  # a ListCall, if the function takes many inputs at once
    stores: Any = None  # what `store` means in its calls; `Kind.load` sets it

    @property
    def profile(self) -> "Profile":
        described = self.name, self.version, self.location, frozenset(self.files)
        traits = self.policy.log_skips, self.is_async, self.splits_inputs
        size = self.list_call.size if self.list_call else 1
        return Profile(*described, self.relationships, *traits, size)


class Profile(NamedTuple):
    """What the host needs to know of a Udf, which may live in another process."""

    name: str
    version: str
    location: str
    files: frozenset[str]
    relationships: tuple[str, ...]
    log_skips: bool
    is_async: bool
    splits_inputs: bool = False
    inputs_per_call: int = 1  # at most

    @property
    def overlaps_calls(self) -> bool:
        return self.is_async and self.inputs_per_call == 1


CodeByFile = dict[str, bytes]  # a script's code, by file
Load = Callable[[CodeByFile], AbstractContextManager[Udf]]  # reads into CodeByFile what that lacks


@dataclass(slots=True)
class Emission:
    """One outgoing FlowFile, as changes to its input. Its content lies in the batch's spool."""

    relationship: str
    attributes: dict[str, str | None]
    offset: int = -1  # -1 keeps the input's content
    size: int = 0


class Prefix(NamedTuple):
    """All keys that start so, whether they are there or not."""

    text: str


class StoreUse(NamedTuple):
    """How one input used the store. Times are `time.monotonic`'s, kept where calls overlap."""

    delivery: bytes  # names the input's undo records
    accessed: dict[str | Prefix, tuple[float, float]]  # when each was first and last used
    written: dict[str, float]  # when each key's undo record began
    undone: dict[str, tuple[float, float]]  # from when to when a key held a write that was undone
    link: bytes = b""  # names what leads from the input to `delivery`, if inputs share that
    lost: tuple["StoreUse", ...] = ()  # of calls that took many inputs, and died with their worker


class Outcome(NamedTuple):
    """All that one input gave."""

    emissions: list[Emission]
    many: bool = False
    failure: Failure | None = None
    skip: SkipRule | None = None
    warning: str = ""  # for a bulletin
    is_final: bool = False  # it has committed a write to a service, so it must not run again
    is_postponed: bool = False  # it has no result yet, as the executor must call it again, alone
    store_use: StoreUse | None = None


IsTerminated = Callable[[], bool]  # whether NiFi has given up on the processor's running calls


def never() -> bool:
    return False


def declared_relationships(names: Iterable[str]) -> tuple[str, ...]:
    """Check the names that a decorator was given."""
    if isinstance(names, str):
        raise TypeError(f"relationships takes a list of names, such as [{names!r}]")
    declared = tuple(dict.fromkeys(name for name in names if name != SUCCESS))
    for name in declared:
        if not (isinstance(name, str) and name and name.isprintable() and name == name.strip()):
            raise ValueError(f"A relationship's name must be printable text, unpadded: {name!r}")
        if name in (FAILURE, ORIGINAL, FILTERED, PACKAGED):
            raise ValueError(f"The relationship {name!r} is the processor's own; pick another name")
    return tuple(map(str.__str__, declared))  # plain text, also from a string enum
