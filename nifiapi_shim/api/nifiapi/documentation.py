"""Documentation decorators. NiFi reads them from the syntax tree, so they change nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass
class ProcessorConfiguration:
    """The part that one processor plays in a use case of several."""

    processor_type: str
    configuration: str


def use_case(
    description: str,
    configuration: str | None = None,
    notes: str | None = None,
    keywords: list[str] | None = None,
) -> Callable[[T], T]:
    return lambda processor: processor


def multi_processor_use_case(
    description: str,
    configurations: list[ProcessorConfiguration],
    notes: str | None = None,
    keywords: list[str] | None = None,
) -> Callable[[T], T]:
    return lambda processor: processor
