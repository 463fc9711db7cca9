"""The properties that say where a function runs, and within which limits."""

import re
from dataclasses import replace
from pathlib import Path

from nifi_udf.core.settings import Need, Property, positive_integer
from nifi_udf.core.units import byte_count, seconds

IN_PROCESS, WORKER, RAY = "In Process", "Worker", "Ray"
LOCAL = "local"
_MOVES = "Setting it moves the function into a worker."


def _requirements(text: str) -> list[str]:
    if re.search(r"://[^/@\s]*:(?!\$\{\w+\}@)[^/@\s]+@", text):
        raise ValueError(
            "holds a password, which the canvas would show; put ${NAME} in its place, and set "
            "NAME in NiFi's environment"
        )
    for each in text.split():
        if not each[0].isalnum() or each.endswith(","):
            raise ValueError(
                f"takes packages separated by spaces, such as 'arrow rich>=13', not {each!r}"
            )
    return text.split()


def _address(text: str) -> str:
    if not re.fullmatch(rf"{LOCAL}|(ray://)?[\w.:\[\]-]+:\d+", text.strip()):
        raise ValueError(f"must be {LOCAL}, host:port or ray://host:port, not {text!r}")
    return text.strip()


def _folders(text: str) -> list[Path]:
    names = filter(None, map(str.strip, re.split("[,\n]", text)))
    folders = [Path(name).expanduser().resolve() for name in names]
    for folder in folders:
        if not folder.is_dir():
            raise ValueError(f"names {folder}, which is not a folder; create it first")
    return folders


ISOLATION = Property(
    "Isolation",
    "In Process calls the function in the Python process that NiFi started. Worker calls it in "
    "processes of its own, where a crash costs one input and no interpreter lock is shared.",
    str,
    default=IN_PROCESS,
    choices=(IN_PROCESS, WORKER),
)
ISOLATION_OR_RAY = replace(
    ISOLATION,
    description=f"{ISOLATION.description} Ray runs partitions and batches of rows as Ray tasks.",
    choices=(*ISOLATION.choices, RAY),
)
RAY_ADDRESS = Property(
    "Ray Address",
    "'local' for a Ray of the processor's own, host:port for a cluster of which this machine is a "
    "node, or ray://host:port for any other.",
    _address,
    default=LOCAL,
    needs=Need(ISOLATION_OR_RAY, (RAY,)),
)
WORKERS = Property(
    "Workers",
    "How many worker processes share each batch, or each table's partitions, for each "
    f"concurrent task. {_MOVES}",
    lambda text: positive_integer(text or "1"),
)
TIMEOUT = Property(
    "Timeout", f"The longest that one call may take, such as '2 sec'. {_MOVES}", seconds
)
MEMORY_LIMIT = Property(
    "Memory Limit",
    f"The most memory that one worker may occupy, such as '512 MB'. {_MOVES}",
    byte_count,
)
REQUIREMENTS = Property(
    "Requirements",
    "Packages that the script needs, separated by spaces, such as 'arrow rich>=13'. By default, "
    f"those in the script's own PEP 723 block. {_MOVES}",
    _requirements,
)
WHEEL_FOLDERS = Property(
    "Wheel Folders",
    "Folders of wheels, separated by commas. If set, requirements come from these and no index.",
    _folders,
)
WRITABLE_FOLDERS = Property(
    "Writable Folders",
    "If set, the function can write only to these folders, separated by commas, and to the "
    f"temporary folder. Needs Linux with Landlock. {_MOVES}",
    _folders,
)

NEED_A_WORKER = WORKERS, TIMEOUT, MEMORY_LIMIT, WRITABLE_FOLDERS, REQUIREMENTS
