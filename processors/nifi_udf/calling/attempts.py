"""Applies `on_error` to the calls of a function, whatever their unit.

An attempt is one call on one unit: a FlowFile, a row, a partition, a batch of rows or a step. If
it raises, its writes to the store are undone, and the policy says retry, skip or fail.
"""

from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

from nifi_udf.calling.concurrency import sleep
from nifi_udf.core.copies import copied
from nifi_udf.core.policy import ErrorPolicy, SkipRule
from nifi_udf.storage.transaction import Savepoint

P = ParamSpec("P")
T = TypeVar("T")
Units = TypeVar("Units", range, list[int])


class Skipped(Exception):
    """The policy says to set the unit aside."""

    def __init__(self, rule: SkipRule, error: BaseException) -> None:
        self.rule = rule
        self.error = error


def attempts(call: Callable[P, T], policy: ErrorPolicy) -> Callable[P, T]:
    """`call` on a part of an input, under the policy. It raises Skipped, or its last error."""
    # If nothing recovers, the whole input fails, and is undone as one.
    return under_policy(in_savepoint(call), policy) if policy.can_recover else call


def row_attempts(call: Callable[..., T], policy: ErrorPolicy) -> Callable[..., T]:
    """As `attempts`, with each try given the row's values as they were before the first."""
    return attempts((lambda *row: call(*map(copied, row))) if policy.can_retry else call, policy)


def in_savepoint(call: Callable[P, T]) -> Callable[P, T]:
    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        with Savepoint():
            return call(*args, **kwargs)

    return attempt


def under_policy(call: Callable[P, T], policy: ErrorPolicy) -> Callable[P, T]:
    """As `attempts`, for a `call` that undoes its own writes."""
    if not policy.can_recover:
        return call
    retried = _retrying(call, policy) if policy.can_retry else call

    def attempt(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return retried(*args, **kwargs)
        except BaseException as error:
            if rule := policy.skip_rule(error):
                raise Skipped(rule, error) from None
            raise

    return attempt


def halved(
    call: Callable[[Units], T], policy: ErrorPolicy, units: Units
) -> Iterator[tuple[Units, T | Skipped]]:
    """Call on a batch, and halve one that would be skipped until only the units at fault are.

    After a unit at fault, the parts grow again from one, so if all are at fault each costs one
    call. A part isn't retried for an error that leads to more halving, or each level would wait.
    """
    size, retry = len(units), True
    while units:
        part = units[:size]
        retry = retry or len(part) == 1
        try:
            result: T | Skipped = attempts(call, policy if retry else policy.without_retries())(
                part
            )
        except Skipped as skipped:
            result = skipped
        except Exception:
            if retry or not policy.can_retry:
                raise
            retry = True
            continue
        retry = False
        if isinstance(result, Skipped) and len(part) > 1:
            size = len(part) // 2
        else:
            yield part, result
            units, size = units[size:], 1 if isinstance(result, Skipped) else 2 * size


def _retrying(call: Callable[P, T], policy: ErrorPolicy) -> Callable[P, T]:
    import tenacity  # most functions never need it, and validation pays for each import

    def rule(state: Any) -> Any:
        return state.outcome.failed and policy.retry_rule(state.outcome.exception())

    return tenacity.retry(
        retry=lambda state: bool(rule(state)),
        stop=lambda state: state.attempt_number >= rule(state).max_attempts,
        wait=lambda state: rule(state).delay_after(state.attempt_number),
        sleep=sleep,
        reraise=True,
    )(call)
