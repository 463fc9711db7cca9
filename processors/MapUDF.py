import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.flow.map import MAP
from nifi_udf.host.processor import UdfProcessor


class MapUDF(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Calls a plain Python function for each FlowFile. The function may give one output, "
            "many or none, and route them. An input's outputs commit together; if the function "
            "raises, the input goes to failure unchanged."
        )
        tags = ["python", "udf", "script", "function", "map", "split", "filter", "route"]
        dependencies = [
            "fsspec>=2024.6",
            "lark>=1.2,<2",
            "psutil>=5.9",
            "pydantic>=2.10,<3",
            "pypdfium2>=4.30,<6",
            "tenacity>=9,<10",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = MAP
