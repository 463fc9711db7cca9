import sys
from pathlib import Path

# NiFi doesn't put an extension's folder on the path.
if (folder := str(Path(__file__).parent)) not in sys.path:
    sys.path.insert(0, folder)

from nifi_udf.host.processor import UdfProcessor
from nifi_udf.tables.kind import TABLE


class TableUDF(UdfProcessor):
    class Java:
        implements = ["org.apache.nifi.python.processor.FlowFileTransform"]

    class ProcessorDetails:
        version = "0.1.0"
        description = (
            "Calls a Python table function on the rows of a CSV, JSON, Parquet, Arrow, Avro, "
            "Excel or Lance FlowFile, to deduplicate, aggregate, cluster or expand them, here or "
            "on Ray. If the function raises or its result doesn't fit its schema, the input goes "
            "to failure unchanged."
        )
        tags = ["python", "udf", "udtf", "table", "record", "csv", "parquet", "avro", "arrow"]
        dependencies = [
            "cramjam>=2.8",
            "duckdb>=1.3",
            "fastavro>=1.10,<2",
            "openpyxl>=3.1,<4",
            "orjson>=3.10,<4",
            "psutil>=5.9",
            "pyarrow>=21",
            "pydantic>=2.10,<3",
            "tenacity>=9,<10",
            "tomli>=2; python_version < '3.11'",
        ]

    kind = TABLE
