"""The mark which says that View State has shown a processor's own store.

Before that, Clear State did nothing, and what such a clear has left must not empty the store now.
A clear takes effect at the next start, so the mark lists the keys that were set by hand meanwhile.
"""

import json
from pathlib import Path

from nifi_udf.core.settings import Settings
from nifi_udf.storage.properties import STORE_NAME, STORE_URL, local_folder
from nifi_udf.storage.scope import store_name

FORMAT = 1


def mark_of(settings: Settings) -> Path | None:
    """None for a store that others may share."""
    if settings[STORE_NAME] or isinstance(settings[STORE_URL], str):
        return None
    return local_folder(settings) / f"{store_name(settings)}.shown"


def keys_set_by_hand(mark: Path) -> list[str]:
    text = mark.read_text()
    return json.loads(text)["keys"] if text else []


def note_set_by_hand(settings: Settings, key: str) -> None:
    if (mark := mark_of(settings)) and mark.exists():
        mark.write_text(json.dumps({"format": FORMAT, "keys": [*keys_set_by_hand(mark), key]}))
