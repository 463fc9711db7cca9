import pytest
from nifiapi.componentstate import Scope, StateException

from nifiapi_shim import Runner


def manager_of(runner):
    runner.run()
    return runner.processor.process_context.getStateManager()


@pytest.mark.parametrize(("clustered", "local"), [(True, {}), (False, {"k": "v"})])
def test_only_a_cluster_keeps_the_scopes_apart(processor, clustered, local):
    runner = Runner(processor(), clustered=clustered)
    manager_of(runner).setState({"k": "v"}, Scope.CLUSTER)
    assert runner.state == {"LOCAL": local, "CLUSTER": {"k": "v"}}


def test_a_test_can_set_the_state(processor):
    runner = Runner(processor())
    runner.state["LOCAL"]["offset"] = "7"
    assert manager_of(runner).getState(Scope.LOCAL).toMap() == {"offset": "7"}


@pytest.mark.parametrize(
    ("fits", "excessive", "scope"),
    [
        ({"k": "x" * 65_535}, {"k": "x" * 65_536}, Scope.LOCAL),
        ({"k": "😀" * 10_922}, {"k": "😀" * 10_923}, Scope.CLUSTER),
        (*({str(n): "x" * 65_000 for n in range(count)} for count in (16, 17)), Scope.CLUSTER),
        ({"k": "1"}, {"k": 1}, Scope.LOCAL),
    ],
)
def test_limits(processor, fits, excessive, scope):
    manager = manager_of(Runner(processor()))
    manager.setState(fits, scope)
    with pytest.raises(StateException, match="Set state failed"):
        manager.setState(excessive, scope)
    assert manager.getState(scope).toMap() == fits
