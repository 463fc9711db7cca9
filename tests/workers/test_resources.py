import pytest

from nifi_udf.core.errors import LimitError
from nifi_udf.workers.hardware import Hardware

NODES = [Hardware(8, 2, 100), Hardware(4, 0, 1000)]


@pytest.mark.parametrize(
    ("needs", "slots"),
    [
        ((1,), 12),
        ((3,), 3),
        ((1, 0, 300), 3),
        ((0, 0.4), 4),
        ((0, 0.1), 20),
        ((0.1,), 50),
        ((), 50),
    ],
)
def test_the_scarcest_resource_bounds_each_node(needs, slots):
    assert Hardware(*needs).slots(NODES, 50) == slots


def test_a_need_must_fit_one_node():
    with pytest.raises(LimitError, match="num_gpus=1, memory=500, which no machine has"):
        Hardware(1, 1, 500).slots(NODES, 50)
