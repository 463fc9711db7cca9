"""Loads our pytest plugins for a project that uses us, and leaves any other alone.

pytest imports this in every project of the environment. So it imports nothing of ours, and uses
only what old releases of pytest have too.
"""

import re
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

_PLUGINS = "nifiapi_shim.plugin", "nifi_udf.compat.plugin"
_OUR_NAMES = re.compile(rb"\b(nifi_udf|nifiapi_shim|nifi_runner)\b")


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(
    parser: "pytest.Parser", args: list[str]
) -> Generator[None, object, None]:
    """Add `--nifi` if it was given, and the project has no such option of its own."""
    yield
    if "--nifi" in args and "--nifi" in parser.parse_known_and_unknown_args(args)[1]:
        parser.addoption("--nifi", dest="nifiapi_shim_live", action="store_true")


def pytest_plugin_registered(plugin: object, manager: "pytest.PytestPluginManager") -> None:
    if (file := Path(getattr(plugin, "__file__", None) or "")).name == "conftest.py":
        _load_if_named(file, manager)


def pytest_collectstart(collector: "pytest.Collector") -> None:
    """Before a test file runs, as its first import may need `nifiapi` or `geneva`."""
    if isinstance(collector, pytest.Module) and (file := getattr(collector, "path", None)):
        _load_if_named(file, collector.config.pluginmanager)


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: "pytest.Collector") -> None:
    """After it has run, as it may reach us only through the script that it tests."""
    if "nifi_udf" in sys.modules or "nifiapi_shim" in sys.modules:
        _load(collector.config.pluginmanager)


def _load_if_named(file: Path, manager: "pytest.PytestPluginManager") -> None:
    if file.is_file() and _OUR_NAMES.search(file.read_bytes()):
        _load(manager)


def _load(manager: "pytest.PytestPluginManager") -> None:
    for name in _PLUGINS:
        manager.import_plugin(name)  # does nothing the second time
