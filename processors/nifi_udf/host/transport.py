"""The port between NiFi's `transform` call and a batch of inputs."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input, Outcome

Run = Callable[[Sequence[Input], Spool], list[Outcome]]
"""Gives the outcomes of the first inputs, at least one. Each has at least one emission."""


class Transport(Protocol):
    def exchange(self, context: Any, flowfile: Any, run: Run) -> Any:
        """Pass NiFi's `flowfile`, and perhaps more, through `run`. Gives `transform`'s result."""
