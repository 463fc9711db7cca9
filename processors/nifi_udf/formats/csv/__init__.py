"""CSV."""

from nifi_udf.formats.csv.reading import read
from nifi_udf.formats.csv.writing import write

__all__ = ["read", "write"]
