"""The properties that bound a function's calls."""

from nifi_udf.core.settings import Property, positive_integer

MAX_OUTPUTS = Property(
    "Max Outputs",
    "An input that gives more outputs than this goes to failure. NiFi holds the attributes of all "
    "of them in its heap until they commit.",
    positive_integer,
    default="100000",
)
CONCURRENT_CALLS = Property(
    "Concurrent Calls",
    "How many calls of an async function overlap within one batch.",
    positive_integer,
    default="32",
)
