"""Loads a script as a package of its own, so that no two processors share a module."""

import ast
import contextlib
import hashlib
import importlib
import importlib.util
import itertools
import linecache
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType

from nifi_udf.core.copies import IS_SCRIPT
from nifi_udf.core.errors import Failure, ScriptError, location
from nifi_udf.core.masked_output import masked_output
from nifi_udf.core.udf import CodeByFile
from nifi_udf.scripts import dialects, logs
from nifi_udf.scripts.imports import PRIVATE_PREFIX, already_imported, entry_files, redirect_imports
from nifi_udf.scripts.resources import Resources
from nifi_udf.scripts.secrets import secrets_in
from nifi_udf.storage.store import store

_numbers = itertools.count(1)


class Script:
    """A user's code: inline text, a file or a folder. Bytecode on disk is never used."""

    def __init__(self, source: str | Path, sources: CodeByFile | None = None) -> None:
        self.sources = {} if sources is None else sources
        self.source = source
        self.modules: list[ModuleType] = []
        self.files: dict[str, bytes] = {}  # each file read so far, with a hash of its code
        # What its modules needn't import.
        self.names: dict[str, object] = {"store": store, "print": logs.print, IS_SCRIPT: True}
        self.resources = Resources(self.explain)
        self.on_close = contextlib.ExitStack()
        self._masking = contextlib.ExitStack()
        self._package = f"{PRIVATE_PREFIX}{next(_numbers)}"
        self._inline_name = f"{self._package}/Script"

    @property
    def name(self) -> str:
        return self.source.name if isinstance(self.source, Path) else "Script"

    @property
    def digest(self) -> str:
        """Changes with the code, but not with comments, layout or file names."""
        return hashlib.sha256(b"".join(sorted(self.files.values()))).hexdigest()

    def parse(self) -> list[ast.Module]:
        """The syntax trees of what `load` would run."""
        files = [self._inline_name] if isinstance(self.source, str) else entry_files(self.source)
        return [self._parse(str(file)) for file in files]

    def load(self, *, as_main: bool = False) -> None:
        """Run the top-level code, afresh."""
        self._unload()
        dialects.install()
        importlib.invalidate_caches()
        sys.meta_path.insert(0, self)
        if isinstance(self.source, str):
            name, text = self._inline_name, self.source
            linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
            module = sys.modules[self._package] = ModuleType(self._package)
            self.modules = [self.execute(module, name, as_main)]
        elif self.source.is_dir():
            self._load_folder(self.source)
        else:
            self._load_file(self.source, as_main)

    def explain(self, error: BaseException) -> str:
        """An exception from loading, with the script's file and line."""
        if isinstance(error, ScriptError):
            return str(error)
        if isinstance(error, SyntaxError) and error.filename in self.files:
            return f"{location(error.filename, error.lineno)}: {type(error).__name__}: {error.msg}"
        hint = "; if it is a package, list it in Requirements"
        missing = isinstance(error, ModuleNotFoundError)
        return f"{Failure.of(error, self.files, self.name)}{hint if missing else ''}"

    def close(self) -> None:
        with self._masking:
            self.on_close.close()
            self.resources.close()
        self._unload()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """As an import finder: give the script's modules our loader."""
        if not name.startswith(f"{self._package}."):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path, self)
        return spec

    def read(self, filename: str) -> bytes:
        """A file as it was at the processor's start. Validation notices an edit to it."""
        if filename not in self.sources:
            if Path(filename) == self.source and not self.source.is_file():
                raise ScriptError(f"Script File {filename} does not exist")
            self.sources[filename] = Path(filename).read_bytes()
        return self.sources[filename]

    def code(self, filename: str) -> str | bytes:
        """The code of one of the script's `files`."""
        is_inline = isinstance(self.source, str)
        return str(self.source).removeprefix("\ufeff") if is_inline else self.read(filename)

    def execute(self, module: ModuleType, filename: str, as_main: bool = False) -> ModuleType:
        """Run one file's code in `module`."""
        tree = self._parse(filename)
        if isinstance(self.source, Path):
            linecache.checkcache(filename)
            redirect_imports(tree, Path(filename), self.source, self._package)
        vars(module).update(self.names, __name__="__main__" if as_main else module.__name__)
        try:
            exec(compile(tree, filename, "exec", dont_inherit=True), vars(module))
        finally:  # its exception may show one
            self._mask_secrets_of(module)
        return module

    def _mask_secrets_of(self, module: ModuleType) -> None:
        self._masking.enter_context(masked_output(secrets_in(module)))

    def _parse(self, filename: str) -> ast.Module:
        self.files[filename] = b""
        tree = ast.parse(self.code(filename), filename)
        self.files[filename] = hashlib.sha256(ast.unparse(tree).encode()).digest()
        return tree

    def _unload(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)
        for name in list(sys.modules):
            if name.partition(".")[0] == self._package:
                del sys.modules[name]
        linecache.cache.pop(self._inline_name, None)

    def _load_file(self, file: Path, as_main: bool) -> None:
        self._create_package(file.parent)
        name = f"{self._package}.{file.stem.replace('.', '_')}"
        spec = importlib.util.spec_from_file_location(name, file, loader=_Loader(name, file, self))
        assert spec
        if not (module := self._adopt(file)):
            module = sys.modules[name] = importlib.util.module_from_spec(spec)
            self.execute(module, str(file), as_main)
        self.modules = [module]

    def _load_folder(self, folder: Path) -> None:
        init = folder / "__init__.py"
        package = self._adopt(init) or self._create_package(folder)
        if init.is_file() and package.__name__ == self._package:
            package.__file__ = str(init)
            self.execute(package, str(init))
        self.modules = [package]
        for file in entry_files(folder):
            if file != init:
                name = f"{package.__name__}.{file.stem}"
                self.modules.append(self._adopt(file) or importlib.import_module(name))

    def _create_package(self, folder: Path) -> ModuleType:
        spec = ModuleSpec(self._package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        package = sys.modules[self._package] = importlib.util.module_from_spec(spec)
        return package

    def _adopt(self, file: Path) -> ModuleType | None:
        """A test that has imported the file gets that very module, with its patches."""
        if module := already_imported(file):
            self._parse(str(module.__file__))
            vars(module).update(self.names | vars(module))
            self._mask_secrets_of(module)
        return module


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str | Path, script: Script) -> None:
        super().__init__(name, str(path))
        self._script = script

    def exec_module(self, module: ModuleType) -> None:
        self._script.execute(module, self.path)
