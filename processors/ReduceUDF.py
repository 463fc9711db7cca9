import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.flow.reduce import REDUCE
from nifi_udf.host.processor import UdfProcessor


class ReduceUDF(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Calls a plain Python function over all members of a merged FlowFile: a FlowFile "
            "Stream v3, a zip or a tar, as MergeContent makes them. Members are streamed. If the "
            "function raises or the archive is damaged, the input goes to failure whole."
        )
        tags = ["python", "udf", "script", "function", "reduce", "aggregate", "merge"]
        dependencies = [
            "fsspec>=2024.6",
            "lark>=1.2,<2",
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "pypdfium2>=4.30,<6",
            "tenacity>=9,<10",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = REDUCE
