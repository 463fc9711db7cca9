"""A pytest plugin: tests can import scripts written for other products, and get empty stores."""

import os
import uuid
from collections.abc import Iterator

import pytest

from nifi_udf.core.state import STATE_VARIABLE
from nifi_udf.scripts import dialects
from nifi_udf.storage.scope import empty_memory
from nifi_udf.workers.trial import LOAD_SECONDS_VARIABLE, OVERTIME

dialects.install()


@pytest.fixture(autouse=True)
def _empty_stores(tmp_path_factory: pytest.TempPathFactory) -> Iterator[None]:
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.getbasetemp() / "nifi-udf-state" / uuid.uuid4().hex
        patch.setenv(STATE_VARIABLE, str(folder))
        if LOAD_SECONDS_VARIABLE not in os.environ:
            patch.setenv(
                LOAD_SECONDS_VARIABLE, str(OVERTIME)
            )  # a test doesn't ask again, as NiFi does
        yield
    empty_memory()
