"""CSV."""

from nifi_udf.formats.csv_reading import read
from nifi_udf.formats.csv_writing import write

__all__ = ["read", "write"]
