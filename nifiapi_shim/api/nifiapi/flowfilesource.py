"""Processors that have no input."""

from abc import ABC, abstractmethod
from typing import Any

from nifiapi._processor import FlowFileResult, Processor
from nifiapi.properties import ProcessContext


class FlowFileSource(Processor, ABC):
    @abstractmethod
    def create(self, context: ProcessContext) -> Any:
        """Return a FlowFileSourceResult, or None when there is nothing to emit."""

    def createFlowFile(self) -> Any:
        return self.create(self.process_context)


class FlowFileSourceResult(FlowFileResult):
    """A new FlowFile, and where it goes."""

    class Java:
        implements = ("org.apache.nifi.python.processor.FlowFileSourceResult",)
