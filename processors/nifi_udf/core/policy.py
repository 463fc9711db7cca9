"""`on_error`: what an exception in a function leads to, for every kind of UDF."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeVar, cast

from nifi_udf.core.errors import SkipThresholdExceededError, Unavailable

F = TypeVar("F", bound=Callable[..., Any])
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
        return isinstance(error, self.types) and bool(re.search(self.match or "", str(error)))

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

    def retrying(self, function: F) -> F:
        """`function`, plain or async, called again as the `Retry` matchers say."""
        if not any(isinstance(matcher, Retry) for matcher in self.first):
            return function
        import tenacity  # most functions never need it, and validation pays for each import

        def rule(state: Any) -> Any:
            return _first_match(self.first, state.outcome.exception())

        decorate = tenacity.retry(
            retry=lambda state: state.outcome.failed and isinstance(rule(state), Retry),
            stop=lambda state: state.attempt_number >= rule(state).max_attempts,
            wait=lambda state: rule(state).delay_after(state.attempt_number),
            reraise=True,
        )
        return cast(F, decorate(function))

    def skip_rule(self, error: BaseException) -> SkipRule | None:
        """The rule under which `error` is skipped, if it is."""
        skip = _first_match(self.final, error)
        if not isinstance(skip, Skip):
            return None
        return SkipRule(self.final.index(skip), skip.max_skip_count, skip.max_skip_fraction)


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
    if isinstance(error, Unavailable):
        return None
    return next((matcher for matcher in matchers if matcher.matches(error)), None)
