"""The interface of a transport, which turns NiFi's `transform` call into a batch of inputs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input, Outcome

Run = Callable[[Sequence[Input], Spool], dict[int, Outcome]]
"""Gives the first inputs' outcomes by index, with no gap. Each has one emission or more."""

Finished = Callable[[Sequence[Input], Mapping[int, Outcome]], None]
"""Is told of the outcomes that go into NiFi's session."""


class Transport(Protocol):
    def exchange(self, context: Any, flowfile: Any, run: Run, finished: Finished) -> Any:
        """Pass NiFi's `flowfile`, and perhaps more, through `run`. Gives `transform`'s result."""
