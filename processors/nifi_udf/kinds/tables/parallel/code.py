"""A script's code, in a form that another process or machine can load."""

import contextlib
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nifi_udf.core.udf import CodeByFile
from nifi_udf.scripts.imports import own_files
from nifi_udf.scripts.loading import Script

_FOLDER = f"nifi-udf-{uuid.uuid4().hex}"  # this process's


class Code(NamedTuple):
    source: str | Path
    files: CodeByFile

    @classmethod
    def of(cls, script: Script) -> "Code":
        """The code as it was loaded, with the modules that it imports only when it is called."""
        if isinstance(script.source, str):
            return cls(script.source, {})
        return cls(script.source, own_files(script.source, script.sources))

    @contextlib.contextmanager
    def placed(self, is_remote: bool) -> Iterator["Code"]:
        """Writes the files out on another machine, for one task: Ray ends its workers abruptly."""
        if isinstance(self.source, str) or not is_remote:
            yield self
            return
        folder = Path(tempfile.gettempdir(), _FOLDER)
        folder.mkdir(mode=0o700)
        try:
            for name, content in self.files.items():
                file = folder / name.lstrip("/")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)
            yield Code(folder / str(self.source).lstrip("/"), {})
        finally:
            shutil.rmtree(folder)
