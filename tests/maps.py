"""Fixtures that run a map function under each transport."""

import textwrap

import pytest


@pytest.fixture
def map_runner(new_runner, transport):
    """A MapUDF with an inline script, under each transport, with its inputs queued."""

    def make(script, *inputs, properties=None, **options):
        settings = {"Script": textwrap.dedent(script).lstrip("\n"), "Transport": transport}
        runner = new_runner("MapUDF", settings | (properties or {}), **options)
        for each in inputs:
            runner.enqueue(*each if isinstance(each, tuple) else [each])
        return runner

    return make


@pytest.fixture
def run_map(map_runner):
    return lambda *args, **options: map_runner(*args, **options).run()
