import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.host.source import SourceProcessor
from nifi_udf.messages.source import SOURCE


class MessageSource(SourceProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileSource"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Makes a FlowFile of each message that a script's process() returns or yields, polled "
            "or endless. NiFi takes one message at each trigger: set Run Schedule to 0 sec, and "
            "give the pace in Poll Interval."
        )
        tags = ["python", "script", "message", "brick", "source", "poll"]
        dependencies = [
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "redis>=5,<8",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = SOURCE
