"""The default Output Folder, which release 0.1 kept in the temporary folder."""

import json
import re
import shutil
import tempfile
from pathlib import Path

from nifi_udf.core.errors import Unavailable
from nifi_udf.core.migration import move_folder
from nifi_udf.core.state import jobs_folder
from nifi_udf.kinds.jobs.folder import JOB_JSON, RESULTS


def default_folder(identifier: str) -> str:
    """A processor's default Output Folder, with whatever its old one held."""
    move_old_folder(identifier)
    return str(jobs_folder(create=True) / identifier)


def move_old_folder(identifier: str) -> None:
    """Move a processor's old default folder, if there is one, and mend the paths in our files."""
    old, new = Path(f"{_old_prefix()}{identifier}"), jobs_folder() / identifier

    def copy(source: str, target: str) -> None:
        shutil.copy2(source, target)
        if Path(source).name in (JOB_JSON, RESULTS):
            before, after = (json.dumps(f"{each}/", ensure_ascii=False)[:-1] for each in (old, new))
            content = Path(source).read_bytes()
            Path(target).write_bytes(content.replace(before.encode(), after.encode()))

    try:
        move_folder(old, new, copy)
    except OSError as error:
        raise Unavailable(f"{old} can't be moved to {new}: {error}") from None


def current_path(path: str) -> str:
    """Where a folder is now. FlowFiles that were queued at the upgrade still name the old place."""
    old = re.fullmatch(rf"{re.escape(_old_prefix())}([0-9a-f-]{{36}})(/.*)", path)
    return default_folder(old[1]) + old[2] if old else path


def _old_prefix() -> str:
    return f"{tempfile.gettempdir()}/nifi-udf-"
