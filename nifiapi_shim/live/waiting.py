"""Polling, for a server that does most things in the background."""

from collections.abc import Callable
from typing import TypeVar

from tenacity import RetryError, Retrying, retry_if_result, stop_after_delay, wait_exponential

from nifiapi_shim.live.errors import NiFiError

T = TypeVar("T")


def wait_for(probe: Callable[[], T | None], what: str, timeout: float = 120) -> T:
    """Call `probe` until its result is true, and return that. Polls fast at first."""
    polling = Retrying(
        retry=retry_if_result(lambda result: not result),
        wait=wait_exponential(multiplier=0.005, exp_base=1.2, max=0.25),
        stop=stop_after_delay(timeout),
    )
    try:
        result = polling(probe)
    except RetryError:
        raise NiFiError(f"Waited {timeout:g} s for {what}") from None
    assert result is not None
    return result
