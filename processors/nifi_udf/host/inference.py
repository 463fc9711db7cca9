"""Which processor a script's function is for."""

import contextlib
import functools
from pathlib import Path

from nifi_udf.flow.map import MapSpec
from nifi_udf.scripts.catalog import Catalog
from nifi_udf.scripts.loading import Script
from nifi_udf.workers.trial import Trial


def infer_processor(script: Path, function: str) -> str:
    trial = Trial(functools.partial(_processor_of, script, function))
    with contextlib.closing(trial):
        return trial.answer()


def _processor_of(path: Path, function: str) -> str:
    script = Script(path)
    try:
        script.load()
        spec = Catalog(script).choose(function.partition("(")[0].strip()).spec
    except (Exception, SystemExit):
        spec = None  # validation will explain it
    return (spec or MapSpec).processor
