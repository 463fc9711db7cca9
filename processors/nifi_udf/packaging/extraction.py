"""Looks into a script from another process, where it can't print into our output or end it."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.metadata import declared_requirements
from nifi_udf.workers.placement import Placement

T = TypeVar("T")


def extract(source: Path, read: Callable[[Script], T], requirements: Sequence[str] = ()) -> T:
    """What `read` makes of the loaded script. Both it and its result must pickle."""
    placement = Placement(Settings({}), [*declared_requirements(source), *requirements])
    return placement.try_out(functools.partial(_load_and_read, source, read))


def _load_and_read(source: Path, read: Callable[[Script], T]) -> T:
    script = Script(source)
    try:
        script.load()
        return read(script)
    except (Exception, SystemExit) as error:
        raise ScriptError(script.explain(error)) from None
