"""`on_error` as a function declares it. `calling/attempts.py` applies it."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeVar

from nifi_udf.core.errors import (
    Rejected,
    RepeatedInput,
    ScriptError,
    SkipThresholdExceededError,
    Unavailable,
)

F = TypeVar("F")
Backoff = Literal["exponential", "linear", "fixed"]

MAX_DELAY = 60.0
_DELAYS: dict[str, Callable[[int], float]] = {
    "exponential": lambda attempt: 2.0 ** min(attempt - 1, 64),
    "linear": float,
    "fixed": lambda attempt: 1.0,
}


class ExceptionMatcher:
    """Matches exceptions of the given types (by default any) whose message has `match`."""

    def __init__(self, *types: type[BaseException], match: str | None = None) -> None:
        for given in types:
            if not (isinstance(given, type) and issubclass(given, BaseException)):
                raise TypeError(f"{type(self).__name__} takes exception classes, not {given!r}")
        if match is not None:
            re.compile(match)
        self.types = types or (Exception,)
        self.match = match

    def matches(self, error: BaseException) -> bool:
        if isinstance(error, self.types) and re.search(self.match or "", str(error)):
            return True
        # An asyncio.TaskGroup wraps its tasks' errors. Python 3.10 has no such class.
        is_group = type(error).__name__.endswith("ExceptionGroup")
        return is_group and all(map(self.matches, getattr(error, "exceptions", [None])))

    def __repr__(self) -> str:
        options = [f"{name}={value!r}" for name, value in vars(self).items() if name != "types"]
        return f"{type(self).__name__}({', '.join([t.__name__ for t in self.types] + options)})"


class Fail(ExceptionMatcher):
    """Send the input to `failure`, whatever later matchers say."""


class Retry(ExceptionMatcher):
    """Call again, `max_attempts` times in all. The first wait lasts `delay` seconds."""

    def __init__(
        self,
        *types: type[BaseException],
        match: str | None = None,
        max_attempts: int = 3,
        backoff: Backoff = "exponential",
        delay: float = 1.0,
    ) -> None:
        super().__init__(*types, match=match)
        if max_attempts < 1:
            raise ValueError("max_attempts counts the first call too, so it must be at least 1")
        if backoff not in _DELAYS:
            raise ValueError(f"backoff must be one of {', '.join(_DELAYS)}, not {backoff!r}")
        if delay < 0:
            raise ValueError("delay can't be negative")
        self.max_attempts = max_attempts
        self.backoff = backoff
        self.delay = delay

    def delay_after(self, attempt: int) -> float:
        return min(MAX_DELAY, self.delay * _DELAYS[self.backoff](attempt))


class Skip(ExceptionMatcher):
    """Set the input, row or partition aside with its error and go on, within the limits."""

    def __init__(
        self,
        *types: type[BaseException],
        match: str | None = None,
        max_skip_count: int | None = None,
        max_skip_fraction: float | None = None,
    ) -> None:
        super().__init__(*types, match=match)
        if max_skip_count is not None and max_skip_count < 0:
            raise ValueError("max_skip_count can't be negative")
        if max_skip_fraction is not None and not 0 <= max_skip_fraction <= 1:
            raise ValueError("max_skip_fraction must lie between 0 and 1")
        self.max_skip_count = max_skip_count
        self.max_skip_fraction = max_skip_fraction


class FaultIsolation(str, Enum):
    """Whether an error fails the whole input, or skips only the rows at fault."""

    FAIL_BATCH = "fail_batch"
    SKIP_ROWS = "skip_rows"


@dataclass(frozen=True)
class ErrorHandlingConfig:
    """The long form of `on_error`. Unlike a list, it can retry first and then skip."""

    retry_config: Retry | None = None
    fault_isolation: FaultIsolation = FaultIsolation.FAIL_BATCH
    log_errors: bool = True
    max_skip_count: int | None = None
    max_skip_fraction: float | None = None


OnError = Sequence[ExceptionMatcher] | ExceptionMatcher | ErrorHandlingConfig | None


def retry_transient(
    max_attempts: int = 3, backoff: Backoff = "exponential"
) -> list[ExceptionMatcher]:
    types = ConnectionError, TimeoutError, OSError
    return [Retry(*types, max_attempts=max_attempts, backoff=backoff)]


def retry_all(max_attempts: int = 3, backoff: Backoff = "exponential") -> list[ExceptionMatcher]:
    return [Retry(max_attempts=max_attempts, backoff=backoff)]


def skip_on_error(
    max_skip_count: int | None = None, max_skip_fraction: float | None = None
) -> list[ExceptionMatcher]:
    return [Skip(max_skip_count=max_skip_count, max_skip_fraction=max_skip_fraction)]


def fail_fast() -> list[ExceptionMatcher]:
    return [Fail()]


class SkipRule(NamedTuple):
    """A `Skip` without the user's exception classes, so that it can leave the process."""

    position: int
    max_count: int | None
    max_fraction: float | None


@dataclass(frozen=True)
class ErrorPolicy:
    """Any form of `on_error`, checked. `first` decides on retries and `final` on skipping."""

    first: tuple[ExceptionMatcher, ...] = ()
    final: tuple[ExceptionMatcher, ...] = ()
    log_skips: bool = True

    @classmethod
    def of(cls, on_error: OnError) -> "ErrorPolicy":
        if isinstance(on_error, ErrorHandlingConfig):
            skips = skip_on_error(on_error.max_skip_count, on_error.max_skip_fraction)
            skipping = FaultIsolation(on_error.fault_isolation) is FaultIsolation.SKIP_ROWS
            first = _matchers(on_error.retry_config)
            return cls(first, tuple(skips) if skipping else (), on_error.log_errors)
        return cls(_matchers(on_error), _matchers(on_error))

    def attach(self, function: F) -> F:
        if self != ErrorPolicy():
            # A staticmethod or a classmethod hands out the function under it.
            getattr(function, "__func__", function).__udf_policy__ = self  # type: ignore[union-attr]
        return function

    @property
    def can_retry(self) -> bool:
        return any(isinstance(matcher, Retry) for matcher in self.first)

    @property
    def can_recover(self) -> bool:
        return self.can_retry or any(isinstance(matcher, Skip) for matcher in self.final)

    def without_retries(self) -> "ErrorPolicy":
        return replace(self, first=())

    def retry_rule(self, error: BaseException) -> Retry | None:
        """The rule under which `error` is retried, if it is."""
        retry = _first_match(self.first, error)
        return retry if isinstance(retry, Retry) else None

    def skip_rule(self, error: BaseException) -> SkipRule | None:
        """The rule under which `error` is skipped, if it is."""
        skip = _first_match(self.final, error)
        if not isinstance(skip, Skip):
            return None
        return SkipRule(self.final.index(skip), skip.max_skip_count, skip.max_skip_fraction)


def on_error(*matchers: OnError) -> Callable[[F], F]:
    """Give an error policy to a message script's `process`, a job's hook or a step.

    It takes matchers, or whatever `map_udf(on_error=...)` takes, and has the same effect.

    >>> @on_error(Retry(OSError), Skip(KeyError))
    ... def process(msg):
    ...     return msg
    """
    policy = ErrorPolicy.of(matchers[0] if len(matchers) == 1 else matchers)  # type: ignore[arg-type]
    return policy.attach


class SkipTally:
    """Holds each `Skip` to its limits."""

    def __init__(self) -> None:
        self._skipped: Counter[SkipRule] = Counter()
        self._lock = threading.Lock()

    def add(self, rule: SkipRule, cause: object, *, total: int, count: int = 1) -> None:
        """Count `count` more as skipped among `total`, unless that passes a limit."""
        with self._lock:
            skipped = self._skipped[rule] + count
            if rule.max_count is not None and skipped > rule.max_count:
                limit = f"max_skip_count={rule.max_count}"
            elif rule.max_fraction is not None and skipped / total > rule.max_fraction:
                limit = f"max_skip_fraction={rule.max_fraction}"
            else:
                self._skipped[rule] = skipped
                return
        raise SkipThresholdExceededError(
            f"Skipping {skipped} of {total} would pass {limit}. The last error: {cause}"
        )


def _matchers(given: Any) -> tuple[ExceptionMatcher, ...]:
    items = given if isinstance(given, list | tuple) else [] if given is None else [given]
    for item in items:
        if not isinstance(item, ExceptionMatcher):
            raise TypeError(f"on_error takes Retry(...), Skip(...) and Fail(...), not {item!r}")
    return tuple(items)


def _first_match(
    matchers: Sequence[ExceptionMatcher], error: BaseException
) -> ExceptionMatcher | None:
    if isinstance(error, Unavailable | Rejected | RepeatedInput | ScriptError):
        return None
    return next((matcher for matcher in matchers if matcher.matches(error)), None)
