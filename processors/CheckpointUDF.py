import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.flow.jobs.checkpoint import CHECKPOINT
from nifi_udf.host.processor import UdfProcessor


class CheckpointUDF(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Has a plain Python function judge each FlowFile. Those that it objects to go to held, "
            "unchanged and with its reasons, for a person to correct and release."
        )
        tags = ["python", "udf", "script", "function", "job", "validate", "review"]
        dependencies = [
            "fsspec>=2024.6",
            "lark>=1.2,<2",
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "pypdfium2>=4.30,<6",
            "tenacity>=9,<10",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = CHECKPOINT
