"""A started transform processor: its executor, its router and its transport."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nifi_udf.core.masked_output import masked_output
from nifi_udf.core.settings import Settings
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input, Outcome
from nifi_udf.host.direct import Direct
from nifi_udf.host.internals import Internals
from nifi_udf.host.order import InOrder
from nifi_udf.host.portable import Portable
from nifi_udf.host.properties import DIRECT, TRANSPORT, placement_of
from nifi_udf.host.retries import Retries
from nifi_udf.host.routing import Router
from nifi_udf.host.transport import Transport
from nifi_udf.host.windows import Windows, has_window
from nifi_udf.host.windows_calls import Caller
from nifi_udf.kinds.kind import Kind
from nifi_udf.storage.scope import VISITS


class Running:
    def __init__(
        self,
        kind: Kind,
        settings: Settings,
        jvm: Any,
        logger: Any,
        internals: Internals,
        context: Any,
        after_crash: bool,
    ) -> None:
        self._internals = internals
        self._logger = logger
        self._secret_expressions = set(settings.sensitive) & set(settings.per_input)
        placement = placement_of(settings)
        if after_crash and not placement.in_worker:
            # Only there can we tell which input kills Python, if one does.
            placement.in_worker = True
            logger.warn("Python has died, so until the next start the function runs in a worker")
        with contextlib.ExitStack() as stack:
            load = functools.partial(kind.load, settings)
            self._executor = stack.enter_context(placement.start(load))
            self._in_order = InOrder(self._executor, settings.identifier)
            stack.callback(self._in_order.close)
            self.profile = self._executor.profile
            self._router = Router(self.profile, settings, logger)
            self._retries = Retries(jvm, context, settings.identifier, self.profile.relationships)
            at_once = self._executor.concurrent_calls * self.profile.inputs_per_call
            self._transport: Transport = (
                Direct(
                    internals.mover(),
                    settings,
                    self._router,
                    at_once,
                    internals.runs_on_swapped_queue,
                )
                if settings[TRANSPORT] == DIRECT
                else Portable(jvm, settings, self._router, logger, internals)
            )
            caller = Caller(
                self._executor, self._in_order, self._router, self._retries, settings, jvm, logger
            )
            self._windows = (
                Windows(caller, internals, context, self._committed)
                if has_window(settings)
                else None
            )
            self.close = stack.pop_all().close

    def transform(self, context: Any, flowfile: Any, is_terminated: Callable[[], bool]) -> Any:
        if self._windows:
            return self._windows.transform(context, flowfile, is_terminated)
        run = functools.partial(self._run, context, is_terminated)
        final: list[Outcome] = []

        def finished(inputs: Sequence[Input], outcomes: Mapping[int, Outcome]) -> None:
            final.extend(
                outcome
                for index, outcome in outcomes.items()
                if outcome.store_use
                # Without a new count of visits, a loop would bring back the same delivery.
                and VISITS in outcome.emissions[0].attributes
                and not self._retries.comes_again(inputs[index], outcome)
            )

        result = self._transport.exchange(context, flowfile, run, finished)
        if not final:
            return result
        return self._internals.after_commit(flowfile, result, lambda: self._committed(final))

    def _committed(self, outcomes: Sequence[Outcome]) -> None:
        try:
            self._executor.committed(outcomes)
        except Exception as error:
            self._logger.warn(f"The store keeps a batch's undo records for 30 days: {error}")

    def _run(
        self, context: Any, is_terminated: Callable[[], bool], inputs: Sequence[Input], spool: Spool
    ) -> dict[int, Outcome]:
        outcomes: dict[int, Outcome] = {}
        self._router.count_taken(len(inputs))
        secrets = (e.evaluated.get(name, "") for name in self._secret_expressions for e in inputs)
        try:
            is_swapped = functools.partial(self._internals.runs_on_swapped_queue, context)
            with masked_output(secrets):
                outcomes = self._in_order.run(inputs, spool, is_terminated, is_swapped)
                takes_lists = self.profile.inputs_per_call > 1 and len(outcomes) > 1
                may_repeat = takes_lists and not any(each.is_final for each in outcomes.values())
                if may_repeat and any(
                    self._is_retried_alone(inputs[i], e) for i, e in outcomes.items()
                ):
                    for index in outcomes:  # the first undoes their shared writes
                        alone = self._executor.run([inputs[index]], spool, is_terminated)
                        outcomes[index] = alone[0]
        finally:
            self._router.count_taken(len(outcomes) - len(inputs))  # the others will come again
        return self._router.route(inputs, outcomes, lambda: self._internals.count_waiting(context))

    def _is_retried_alone(self, item: Input, outcome: Outcome) -> bool:
        """Whether NiFi's Retry will bring back an input that shares its writes with others."""
        shares = bool(outcome.store_use and outcome.store_use.link and not outcome.failure)
        return shares and self._retries.comes_again(item, outcome)
