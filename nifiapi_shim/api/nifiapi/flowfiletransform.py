"""Processors that turn one FlowFile into one FlowFile."""

from abc import ABC, abstractmethod
from typing import Any

from nifiapi._processor import FlowFileResult, Processor
from nifiapi.properties import ProcessContext


class FlowFileTransform(Processor, ABC):
    @abstractmethod
    def transform(self, context: ProcessContext, flowFile: Any) -> Any:
        """Return a FlowFileTransformResult. An exception sends the input to `failure`."""

    def transformFlowFile(self, flowfile: Any) -> Any:
        return self.transform(self.process_context, flowfile)


class FlowFileTransformResult(FlowFileResult):
    """Where the FlowFile goes, the attributes to add, and new contents unless they are None."""

    class Java:
        implements = ("org.apache.nifi.python.processor.FlowFileTransformResult",)
