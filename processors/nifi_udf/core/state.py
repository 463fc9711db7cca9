"""Where what must survive a restart is kept."""

import os
from pathlib import Path

STATE_VARIABLE = "NIFI_UDF_STATE_DIR"  # under NiFi, the host sets it unless the operator has


def state_folder() -> Path:
    chosen = os.environ.get(STATE_VARIABLE)
    return Path(chosen).absolute() if chosen else user_state_folder()


def user_state_folder() -> Path:
    """The state folder outside NiFi. Release 0.1 used it under NiFi too."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "nifi-udf")


def jobs_folder(*, create: bool = False) -> Path:
    """The parent of the default output folders, which only this user can enter."""
    folder = state_folder() / "jobs"
    if create:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
