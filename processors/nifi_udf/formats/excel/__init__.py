"""Excel workbooks."""

from nifi_udf.formats.excel.reading import read
from nifi_udf.formats.excel.writing import write

__all__ = ["read", "write"]
