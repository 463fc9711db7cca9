"""A server that starts with whichever processors the tests ask for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nifiapi_shim.live.runner import LiveRunner
from nifiapi_shim.live.server import Server
from nifiapi_shim.loading import file_of, find_file, require_listed
from nifiapi_shim.settings import ControllerService


class ShimOnly(Exception):
    """The test gives the runner something that can't go to a real NiFi."""


class OnDemand:
    def __init__(self, work_dir: Path) -> None:
        self.server = Server(work_dir, fresh=True)

    def runner(
        self,
        processor: str | os.PathLike[str] | type,
        properties: Mapping[str, object] | None = None,
        *,
        java_classes: object = None,  # NiFi has the real ones
        clustered: bool = False,
        **options: Any,
    ) -> LiveRunner:
        """Takes the arguments of the shim's Runner."""
        file = file_of(processor) if isinstance(processor, type) else find_file(processor)
        if file is None:
            raise ShimOnly("NiFi can't load a processor that a test defines")
        if clustered:
            raise ShimOnly("The server is a single node")
        for name, value in (properties or {}).items():
            if not isinstance(value, str | int | float | os.PathLike | ControllerService | None):
                raise ShimOnly(f"NiFi can't use the Python object given for '{name}'")
        listing = require_listed(file)
        self._install(file.resolve().parent)
        return LiveRunner(self.server, listing.name, properties, fresh=True, **options)

    def _install(self, folder: Path) -> None:
        """NiFi looks for new processors only once a minute, so a restart is quicker."""
        if folder not in self.server.extensions:
            kept = [each for each in self.server.extensions if not _names(each) & _names(folder)]
            self.server.stop()
            self.server.extensions = [*kept, folder]
        self.server.start()


def _names(folder: Path) -> set[str]:
    """What a folder puts into NiFi's extensions directory."""
    is_package = (folder / "__init__.py").exists()
    return {folder.name} if is_package else {entry.name for entry in folder.glob("[!._]*")}
