"""Looks into a script from another process, where it can't print into our output or end it."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from nifi_udf.core.errors import ScriptError
from nifi_udf.core.settings import Settings
from nifi_udf.kinds.steps.library import Library
from nifi_udf.kinds.steps.templates import Json, Templates
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.metadata import declared_requirements
from nifi_udf.workers.placement import Placement
from nifi_udf.workers.trial import Trial

T = TypeVar("T")


def extract(source: Path, read: Callable[[Script], T], requirements: Sequence[str] = ()) -> T:
    """What `read` makes of the loaded script. Both it and its result must pickle."""
    placement = Placement(Settings({}), [*declared_requirements(source), *requirements])
    if placement.environment:
        placement.environment.build()
    trial = Trial(functools.partial(_attempt, source, read), placement.sandbox)
    with contextlib.closing(trial):
        answer: T | ScriptError = trial.answer()
    if isinstance(answer, ScriptError):
        raise answer
    return answer


def templates(script: Script) -> Json:
    library = Library(script)
    return Templates(Path(script.source)).document(library.steps)


def _attempt(source: Path, read: Callable[[Script], T]) -> T | ScriptError:
    script = Script(source)
    try:
        script.load()
        return read(script)
    except (Exception, SystemExit) as error:
        return ScriptError(script.explain(error))
