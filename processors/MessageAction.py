import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.host.processor import UdfProcessor
from nifi_udf.messages.bricks import ACTION


class MessageAction(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Calls process(msg) for each FlowFile, for what it does and not for what it returns, "
            "or feeds a script's own loop over a Consumer. The input goes on unchanged: to "
            "success or, if the script raises, to failure."
        )
        tags = ["python", "script", "message", "brick", "action", "sink"]
        dependencies = [
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "redis>=5,<8",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = ACTION
