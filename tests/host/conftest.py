import pytest


@pytest.fixture
def group(nifi_server):
    with nifi_server.api.root.add_group("canvas") as group:
        yield group
