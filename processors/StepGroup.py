import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.host.processor import UdfProcessor
from nifi_udf.steps.group import STEP_GROUP


class StepGroup(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Runs a pipeline of annotated Python steps, written in Metalus's JSON, for each "
            "FlowFile. Steps hand each other Python objects, with no queue between them. If a "
            "step raises and the pipeline doesn't handle it, the input goes to failure unchanged."
        )
        tags = ["python", "udf", "step", "pipeline", "metalus", "branch", "fork", "join"]
        dependencies = [
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "tenacity>=9,<10",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = STEP_GROUP
