"""The globals that a processor has to itself in NiFi, lent to it while it is being called."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from nifiapi.__jvm__ import JvmHolder

from nifiapi_shim.java.jvm import Gateway
from nifiapi_shim.loading import helpers, load_class

_lock = threading.Lock()
_gateways: list[Gateway] = [JvmHolder.gateway]  # a list, as runs on threads end in any order


class PythonProcess:
    def __init__(self, gateway: Gateway) -> None:
        self.gateway = gateway
        self._modules: dict[str, ModuleType] = {}
        self._folders: list[str] = []

    def load(self, file: Path) -> type:
        """Load a processor, and take back its modules and what it added to `sys.path`."""
        folders = list(sys.path)
        names = [each.stem for each in (*helpers(file), file)]
        with self.active(), _restoring_modules(names):
            try:
                processor_class = load_class(file)
                self._modules = {name: sys.modules[name] for name in names}
            finally:
                self._folders = [folder for folder in sys.path if folder not in folders]
                sys.path[:] = folders
        return processor_class

    @contextmanager
    def active(self) -> Iterator[None]:
        folders = list(self._folders)
        with _holding(self.gateway), _restoring_modules(list(self._modules)):
            sys.modules.update(self._modules)
            sys.path.extend(folders)
            try:
                yield
            finally:
                for folder in set(folders) & set(sys.path):
                    sys.path.remove(folder)


@contextmanager
def _holding(gateway: Gateway) -> Iterator[None]:
    with _lock:
        _gateways.append(gateway)
        JvmHolder.gateway, JvmHolder.jvm = gateway, gateway.jvm
    try:
        yield
    finally:
        with _lock:
            _gateways.remove(gateway)
            JvmHolder.gateway, JvmHolder.jvm = _gateways[-1], _gateways[-1].jvm


@contextmanager
def _restoring_modules(names: list[str]) -> Iterator[None]:
    before = {name: sys.modules[name] for name in names if name in sys.modules}
    try:
        yield
    finally:
        for name in names:
            sys.modules.pop(name, None)
        sys.modules.update(before)
