import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.flow.jobs.pre_flow import PRE_FLOW
from nifi_udf.host.processor import UdfProcessor


class PreFlowUDF(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Starts a job for each trigger FlowFile: makes its output folder, calls a Python hook, "
            "and passes the trigger on with the job's id, folders and config in job.* attributes. "
            "A trigger with job.resume set to true resumes a job that stopped at a checkpoint."
        )
        tags = ["python", "udf", "script", "function", "job", "hook", "start"]
        dependencies = [
            "fsspec>=2024.6",
            "lark>=1.2,<2",
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "pypdfium2>=4.30,<6",
            "tenacity>=9,<10",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = PRE_FLOW
