import builtins
import sys

import pytest

from nifi_udf import (
    ErrorHandlingConfig,
    Fail,
    FaultIsolation,
    Retry,
    Skip,
    SkipThresholdExceededError,
    fail_fast,
    retry_all,
    retry_transient,
    skip_on_error,
)
from nifi_udf.calling.attempts import Skipped, attempts
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.policy import ErrorPolicy, SkipTally

RETRY_THEN_SKIP = ErrorHandlingConfig(Retry(max_attempts=2), FaultIsolation.SKIP_ROWS)


@pytest.mark.parametrize(
    ("on_error", "error", "waits", "skipped"),
    [
        (None, OSError(), [], False),
        (fail_fast(), OSError(), [], False),
        (retry_transient(), ConnectionResetError(), [1, 2], False),
        (retry_transient(), ValueError(), [], False),
        (retry_all(9), ValueError(), [1, 2, 4, 8, 16, 32, 60, 60], False),
        (retry_all(4, "linear"), ValueError(), [1, 2, 3], False),
        ([Retry(backoff="fixed", delay=0.5)], ValueError(), [0.5, 0.5], False),
        ([Retry(match="^4\\d9"), Skip()], ValueError("429 slow down"), [1, 2], False),
        ([Retry(match="^4\\d9"), Skip()], ValueError("404"), [], True),
        ([Fail(KeyError), Skip(LookupError)], KeyError(), [], False),
        ([Fail(KeyError), Skip(LookupError)], IndexError(), [], True),
        (skip_on_error(), SystemExit(), [], False),
        ([Retry(), Skip()], Unavailable(), [], False),
        (RETRY_THEN_SKIP, ValueError(), [1], True),
    ],
)
def test_the_first_match_decides(mocker, on_error, error, waits, skipped):
    sleep = mocker.patch("time.sleep")
    calls = []

    def failing():
        calls.append(1)
        raise error

    with pytest.raises(Skipped if skipped else type(error)):
        attempts(failing, ErrorPolicy.of(on_error))()
    assert [call.args[0] for call in sleep.call_args_list] == waits
    assert len(calls) == len(waits) + 1


def test_a_skip_fraction_holds():
    rule = ErrorPolicy.of(skip_on_error(max_skip_fraction=0.2)).skip_rule(ValueError())
    tally = SkipTally()
    tally.add(rule, "first", total=10, count=2)
    with pytest.raises(SkipThresholdExceededError, match=r"3 of 14 would pass .*=0\.2.*second"):
        tally.add(rule, "second", total=14)
    tally.add(rule, "third", total=15)


@pytest.mark.parametrize(
    ("make", "hint"),
    [
        (lambda: Retry("boom"), "takes exception classes"),
        (lambda: Retry(max_attempts=0), "at least 1"),
        (lambda: Retry(backoff="random"), "exponential, linear, fixed"),
        (lambda: Skip(max_skip_fraction=5), "between 0 and 1"),
        (lambda: ErrorPolicy.of([Skip]), "on_error takes Retry"),
    ],
)
def test_a_wrong_policy_is_refused_at_once(make, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        make()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="ExceptionGroup is new in 3.11")
def test_a_group_of_errors_matches_if_all_of_them_do():
    group = builtins.ExceptionGroup
    assert Retry(OSError).matches(group("", [ConnectionError(), group("", [TimeoutError()])]))
    assert not Retry(OSError).matches(group("", [ConnectionError(), KeyError()]))
