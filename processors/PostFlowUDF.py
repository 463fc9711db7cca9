import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.flow.jobs.post_flow import POST_FLOW
from nifi_udf.host.processor import UdfProcessor


class PostFlowUDF(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Takes a job's merged results, writes the records and batch.ibflowresults to the job's "
            "output folder, and calls a Python hook: when the job is complete, and each time that "
            "it stops at a checkpoint."
        )
        tags = ["python", "udf", "script", "function", "job", "hook", "deliver"]
        dependencies = [
            "fsspec>=2024.6",
            "lark>=1.2,<2",
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "pypdfium2>=4.30,<6",
            "tenacity>=9,<10",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = POST_FLOW
