from hypothesis import given
from hypothesis import strategies as st

from nifi_udf.workers.pool import shares_of


@given(st.integers(1, 2000), st.integers(1, 16), st.integers(1, 5000))
def test_shares_cover_a_batch_in_order_and_shrink(count, workers, least):
    shares = shares_of(count, min(workers, count), least)
    assert [index for share in shares for index in share] == list(range(count))
    sizes = list(map(len, shares))
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[0] <= -(-count // min(workers, count))
