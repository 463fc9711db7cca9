from collections.abc import Iterator
from typing import NamedTuple

import probe

from nifi_udf import scalar_udtf


class Seen(NamedTuple):
    seen: str


@scalar_udtf
def see(key: str) -> Iterator[Seen]:
    yield Seen(probe.visit(key))
