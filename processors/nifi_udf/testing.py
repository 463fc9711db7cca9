"""Turns a folder from `nifi-udf pull` into tests."""

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nifi_udf.core.udf import FAILURE
from nifi_udf.replay.running import Replay
from nifiapi_shim import Result

__all__ = ["replay", "replay_test"]

_Path = str | os.PathLike[str]


def replay(
    folder: _Path,
    script: _Path | None = None,
    properties: Mapping[str, Any] | None = None,
    *,
    processor: _Path | None = None,
    **options: Any,
) -> Result:
    """Run a pulled folder's FlowFiles on the shim. Paths start at the calling file's folder.

    Args:
        script: The code to run, in place of the pulled script.
        properties: Values that win over the pulled ones, such as secrets and services.
        processor: The file of a processor that isn't bundled.
        options: As for a `Runner`, such as `resources`.
    """
    return _run(_callers_folder(), folder, script, properties, processor, options)


def replay_test(
    folder: _Path,
    script: _Path | None = None,
    properties: Mapping[str, Any] | None = None,
    *,
    processor: _Path | None = None,
    **options: Any,
) -> Callable[[], None]:
    """A test that passes once none of the FlowFiles fails. The arguments are `replay`'s."""
    home = _callers_folder()

    def test() -> None:
        __tracebackhide__ = True
        result = _run(home, folder, script, properties, processor, options)
        if result[FAILURE] or result.queued:
            raise AssertionError(f"The FlowFiles in {folder} still fail:\n{result.report()}")

    return test


def _callers_folder() -> Path:
    return Path(sys._getframe(2).f_globals.get("__file__", "prompt")).absolute().parent


def _run(
    home: Path,
    folder: _Path,
    script: _Path | None,
    properties: Mapping[str, Any] | None,
    processor: _Path | None,
    options: Mapping[str, Any],
) -> Result:
    script_path, processor_path = (home / each if each else None for each in (script, processor))
    return Replay(home / folder, script_path, properties, processor_path).runner(**options).run()
