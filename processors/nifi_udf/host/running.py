"""A processor from its start to its stop."""

import contextlib
from collections.abc import Sequence
from typing import Any

from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input, Outcome
from nifi_udf.host.direct import Direct
from nifi_udf.host.portable import Portable
from nifi_udf.host.properties import CONCURRENT_CALLS, DIRECT, MAX_OUTPUTS, TRANSPORT
from nifi_udf.host.routing import Router
from nifi_udf.host.transport import Transport
from nifi_udf.scripts.kind import Kind
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import script_source
from nifi_udf.workers.in_process import InProcess


class Running:
    def __init__(self, kind: Kind, settings: Settings, jvm: Any, logger: Any) -> None:
        with contextlib.ExitStack() as stack:
            script = stack.enter_context(contextlib.closing(Script(script_source(settings))))
            udf = kind.load(script, settings)
            self.relationships = udf.relationships
            self._worker = InProcess(udf, settings[MAX_OUTPUTS], settings[CONCURRENT_CALLS])
            stack.callback(self._worker.close)
            self._router = Router(udf, settings, logger)
            self._transport: Transport = (
                Direct(jvm, settings, self._worker.overlap)
                if settings[TRANSPORT] == DIRECT
                else Portable(jvm, settings, self._router, logger)
            )
            self.close = stack.pop_all().close

    def transform(self, context: Any, flowfile: Any) -> Any:
        return self._transport.exchange(context, flowfile, self._run)

    def _run(self, inputs: Sequence[Input], spool: Spool) -> list[Outcome]:
        return self._router.route(inputs, self._worker.run(inputs, spool))
