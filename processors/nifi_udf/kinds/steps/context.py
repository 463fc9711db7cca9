"""What a step is given besides its parameters, and what it may give back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nifi_udf.core.flowfile import FlowFile
from nifi_udf.storage.store import Store, store


@dataclass(slots=True)
class PipelineStepResponse:
    """A step's result in full.

    Args:
        primary_return: Becomes the content. None leaves the content as it is.
        named_returns: Become attributes. The name `$globals.NAME` also sets a global.
    """

    primary_return: Any = None
    named_returns: Mapping[str, Any] | None = None


@dataclass(slots=True, repr=False)  # globals may be secret
class PipelineContext:
    """Given to a step's parameter of this type. A test can make its own.

    Args:
        flowfile: The processor's input.
        globals: Its attributes, with Config and the dynamic properties on top.
        results: The responses of the pipeline's earlier steps, by id.
    """

    flowfile: FlowFile = field(default_factory=FlowFile)
    globals: dict[str, Any] = field(default_factory=dict)
    results: dict[str, PipelineStepResponse] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        """The processor's key-value store."""
        return store
