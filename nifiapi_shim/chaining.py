"""Runs processors one after another."""

from collections.abc import Callable, Iterable

from nifiapi_shim.results import FlowFile, Result
from nifiapi_shim.runner import Runner


def feed(runner: Runner, flowfiles: Iterable[FlowFile]) -> Result:
    """Run a processor on what earlier ones gave. With a `Window`, they are one window."""
    for flowfile in flowfiles:
        attributes = {name: text for name, text in flowfile.attributes.items() if name != "uuid"}
        runner.enqueue(flowfile.content, attributes)
    if runner.properties.get("Window"):
        runner.clock.advance(hours=2 * 24 * 366)  # past the longest window and grace
    return runner.run()


def chain(
    flowfiles: Iterable[FlowFile],
    *steps: Runner | Callable[[list[FlowFile]], FlowFile | list[FlowFile]],
    follow: Iterable[str] = ("success",),
) -> list[Result]:
    """Pass FlowFiles down a row of runners and merges, and give each runner's result.

    Args:
        steps: Runners, and functions such as `merge` and `defragment`.
        follow: The relationships that lead from a runner to the next step.
    """
    results, current, followed = [], list(flowfiles), tuple(follow)
    for step in steps:
        if callable(step):
            merged = step(current) if current else []
            current = merged if isinstance(merged, list) else [merged]
        else:
            results.append(result := feed(step, current))
            current = [each for name in followed for each in result[name]]
    return results
