"""JSON and JSON Lines, which have one reader."""

from nifi_udf.formats.json.reading import read
from nifi_udf.formats.json.writing import write, write_lines

__all__ = ["read", "write", "write_lines"]
