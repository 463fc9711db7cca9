"""The pytest plugin: tests marked `nifi` need a real server and run only with `--nifi`."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--nifi", action="store_true", help="also run the tests that need a real NiFi")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "nifi: needs a real NiFi, and runs only with --nifi")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if config.getoption("nifi"):
        return
    if deselected := [item for item in items if item.get_closest_marker("nifi")]:
        config.hook.pytest_deselected(items=deselected)
        items[:] = [item for item in items if not item.get_closest_marker("nifi")]
