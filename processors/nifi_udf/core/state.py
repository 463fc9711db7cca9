"""Where what must survive a restart is kept."""

import os
from pathlib import Path

STATE_VARIABLE = "NIFI_UDF_STATE_DIR"


def state_folder() -> Path:
    if chosen := os.environ.get(STATE_VARIABLE):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state", "nifi-udf")
