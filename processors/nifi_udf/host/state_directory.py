"""Puts the state folder into NiFi's own state directory, which backups and volumes cover."""

import os
import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from nifi_udf.core.migration import copy_state
from nifi_udf.core.state import STATE_VARIABLE, user_state_folder


def use_state_directory(jvm: Any, logger: Any) -> None:
    """Set the state folder for this process and its workers, unless the operator has chosen one."""
    if os.environ.get(STATE_VARIABLE):
        return
    system = jvm.java.lang.System
    if not (properties := system.getProperty("nifi.properties.file.path")):
        return
    folder, old = (
        state_folder_of(Path(system.getProperty("user.dir")), properties),
        user_state_folder(),
    )
    try:
        if copy_state(old, folder):
            logger.info(f"Copied {old} to {folder}; delete it once no other NiFi uses it")
    except OSError as error:
        raise OSError(
            f"The state folder {folder} can't be set up: {error}. "
            f"Mend that, or name another folder in {STATE_VARIABLE}"
        ) from None
    os.environ[STATE_VARIABLE] = str(folder)


def state_folder_of(home: Path, properties_file: str) -> Path:
    """Our folder, for the NiFi that runs in `home`.

    NiFi ships with `state/local` for its provider, and keeps other state beside it, as we do. The
    parent of any other Directory may be another disk or another NiFi's, so there we go inside.
    The provider touches only `checkpoint`, `checkpoint.partial` and `journals`.
    """
    directory = home / _provider_directory(home, properties_file)
    is_as_shipped = directory.match("state/local") and not directory.resolve().is_mount()
    return (directory.parent if is_as_shipped else directory) / "nifi-udf"


def _provider_directory(home: Path, properties_file: str) -> str:
    """The Directory of NiFi's local state provider. The defaults are NiFi's."""
    text = (home / properties_file).read_text(errors="replace")
    found = re.findall(r"^[ \t]*nifi\.state\.management\.([\w.]+)[ \t]*[=:](.*)", text, re.M)
    settings = {name: value.strip() for name, value in found}
    file = home / (settings.get("configuration.file") or "conf/state-management.xml")
    for provider in ElementTree.parse(file).iter("local-provider"):
        if provider.findtext("id", "").strip() == settings.get("provider.local"):
            return provider.findtext("property[@name='Directory']", "").strip() or "state"
    return "state"
