"""A pytest plugin: the `nifi_runner` fixture, and reports of failed tests' runs."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from typing import Any

import pytest

from nifiapi_shim import results
from nifiapi_shim.runner import Runner

REPORTED_RUNS = 3
_RUNS = pytest.StashKey[deque[str]]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "nifi: a test's run on a real NiFi, which --nifi adds")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "_nifi_backend" in metafunc.fixturenames:
        is_live = metafunc.config.getoption("nifiapi_shim_live", default=False)
        live = [pytest.param("nifi", marks=pytest.mark.nifi)] if is_live else []
        metafunc.parametrize("_nifi_backend", ["shim", *live])


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    runs = item.stash[_RUNS] = deque(maxlen=REPORTED_RUNS)

    def note(result: results.Result) -> None:
        runs.append(result.report())  # not the result itself, which keeps content alive

    results.listeners.append(note)
    try:
        return (yield)
    finally:
        results.listeners.remove(note)
        del item.stash[_RUNS]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.failed:
        report.sections += [("NiFi run", run) for run in item.stash.get(_RUNS, deque())]
    return report


@pytest.fixture
def nifi_runner(
    request: pytest.FixtureRequest, _nifi_backend: str
) -> Iterator[Callable[..., Runner]]:
    """Makes a Runner, and closes it. With `--nifi`, the test runs again on a real server."""
    make = Runner if _nifi_backend == "shim" else request.getfixturevalue("_nifi_on_demand")
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(make(*arguments, **options))


@pytest.fixture(scope="session")
def _nifi_on_demand(pytestconfig: pytest.Config) -> Iterator[Callable[..., Any]]:
    from nifiapi_shim.live.on_demand import OnDemand, ShimOnly  # slow to import

    name = "nifi-" + os.environ.get("PYTEST_XDIST_WORKER", "main")
    on_demand = OnDemand(pytestconfig.cache.mkdir(name))

    def make(*arguments: Any, **options: Any) -> Any:
        try:
            return on_demand.runner(*arguments, **options)
        except ShimOnly as reason:
            pytest.skip(str(reason))

    yield make
    on_demand.server.stop()
