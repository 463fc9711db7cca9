"""The properties and relationships that every UDF processor has."""

import re
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from nifi_udf.calling.properties import CONCURRENT_CALLS, MAX_OUTPUTS
from nifi_udf.core.settings import Need, Property, Settings, positive_integer
from nifi_udf.core.text import CHARACTER_SET
from nifi_udf.core.udf import FILTERED, PACKAGED, SUCCESS
from nifi_udf.kinds.kind import Kind
from nifi_udf.kinds.variables import FOLDERS
from nifi_udf.scripts.metadata import (
    declared_requirements,
    frame_requirements,
    implied_requirements,
)
from nifi_udf.scripts.properties import CODE, script_source
from nifi_udf.storage.properties import STORE_PROPERTIES
from nifi_udf.workers.placement import Placement
from nifi_udf.workers.properties import (
    ISOLATION,
    ISOLATION_OR_RAY,
    NEED_A_WORKER,
    RAY_ADDRESS,
    WHEEL_FOLDERS,
)

DIRECT, PORTABLE = "Direct", "Portable"
HIDDEN, SHOWN = "Hidden", "Shown"

ADVANCED = Property(
    "Advanced Properties",
    "Shows the properties for the transport, workers, folders and the store. Those that are set, "
    "or that the script calls for, are always shown.",
    str,
    default=HIDDEN,
    choices=(HIDDEN, SHOWN),
)
TRANSPORT = Property(
    "Transport",
    "Direct moves whole batches through files: it is fast, fans out and takes content of any "
    "size. It needs private fields of NiFi. Portable moves one FlowFile at a time through NiFi's "
    "public Python API: it is much slower, and many outputs leave on 'packaged' as one FlowFile "
    "Stream v3. Both use private parts of NiFi for safeguards, and report any that is missing.",
    str,
    default=DIRECT,
    choices=(DIRECT, PORTABLE),
)
BATCH_SIZE = Property(
    "Batch Size",
    "The most FlowFiles that the Direct transport takes at once. It never waits for a batch to "
    "fill, and takes fewer when the function is slow.",
    positive_integer,
    default="1000",
    needs=Need(TRANSPORT, (DIRECT,)),
)

_WORKER: tuple[Property[Any], ...] = ISOLATION, *NEED_A_WORKER, WHEEL_FOLDERS
_ADVANCED: tuple[Property[Any], ...] = TRANSPORT, MAX_OUTPUTS, *_WORKER, *STORE_PROPERTIES

DYNAMIC = "Fills the function's parameter of this name, and joins CONFIG."

# NiFi adds `failure` and `original` itself.
RELATIONSHIPS = {SUCCESS: "The function's outputs.", FILTERED: "Inputs that gave no output."}
PORTABLE_RELATIONSHIPS = {
    PACKAGED: "The outputs of a many-output function, as one FlowFile Stream v3 for UnpackContent."
}


def properties_of(kind: Kind) -> tuple[Property[Any], ...]:
    calls = replace(CONCURRENT_CALLS, needs=BATCH_SIZE.needs)  # Portable takes one input at a time
    isolation = (ISOLATION_OR_RAY, RAY_ADDRESS) if kind.supports_ray else (ISOLATION,)
    every: list[Property[Any]] = [*CODE, *kind.properties, CHARACTER_SET, ADVANCED, TRANSPORT]
    every += [BATCH_SIZE, MAX_OUTPUTS, calls, *isolation, *NEED_A_WORKER, WHEEL_FOLDERS]
    every += STORE_PROPERTIES
    unused = {each.name for each in kind.without}
    return tuple(each for each in every if each.name not in unused)


def advanced_of(kind: Kind) -> set[str]:
    """The properties that wait for Advanced Properties."""
    return {each.name for each in (*_ADVANCED, *kind.advanced)}


def called_for(code: str, *, is_async: bool, in_worker: bool) -> frozenset[str]:
    """Those of the advanced properties that matter to a script."""
    found: list[Property[Any]] = [CONCURRENT_CALLS] if is_async else []
    if in_worker:
        found += _WORKER
    if re.search(r"(?i)\b(input|root_output|step)_folder\b", code):
        found += FOLDERS
    if re.search(r"\bstore[.\[]|\bReader\(", code):
        found += STORE_PROPERTIES
    # One that needs another, such as Store Password, comes with it.
    return frozenset(each.name for each in found if not each.needs)


def placement_of(settings: Settings) -> Placement:
    source = script_source(settings)
    lacking = [
        each for module, each in implied_requirements(source).items() if not find_spec(module)
    ]
    declared = declared_requirements(source)
    if not declared and not all(map(find_spec, frames := frame_requirements(source))):
        declared = frames
    return Placement(settings, declared, lacking)
