"""JSON and JSON Lines, which have one reader."""

from nifi_udf.formats.json_reading import read
from nifi_udf.formats.json_writing import write, write_lines

__all__ = ["read", "write", "write_lines"]
