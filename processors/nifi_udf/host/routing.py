"""Chooses each input's relationship, sets our attributes on what leaves, and reports failures."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nifi_udf.core.errors import ERROR_ATTRIBUTES, Failure, SkipThresholdExceededError
from nifi_udf.core.policy import SkipRule, SkipTally
from nifi_udf.core.settings import Settings
from nifi_udf.core.status import HELD_ATTRIBUTES, REASONS
from nifi_udf.core.udf import FAILURE, FILTERED, FILTERED_MARK, Emission, Input, Outcome, Profile
from nifi_udf.kinds.jobs.job import JOB_RUN

REPORTS_PER_BATCH = 5  # as many as the canvas shows
REMEMBERED_FAILURES = 10_000

_NO_ERROR = dict.fromkeys(ERROR_ATTRIBUTES)
_NOT_HELD = dict.fromkeys(HELD_ATTRIBUTES)


def _is_awaited(attributes: Mapping[str, str]) -> bool:
    """Whether a merge waits for the FlowFile, which may therefore join it even if filtered."""
    return "fragment.count" in attributes or JOB_RUN in attributes


class Router:
    def __init__(self, udf: Profile, settings: Settings, logger: Any) -> None:
        self.identity = {"udf.name": udf.name, "udf.version": udf.version}
        self.location = udf.location
        self._log_skips = udf.log_skips
        self._settings = settings
        self._logger = logger
        self._skips = SkipTally()
        self._taken = 0
        self._counting = threading.Lock()
        self._failed: OrderedDict[str, None] = OrderedDict()  # uuids

    def count_taken(self, count: int) -> None:
        """Count inputs that have left the incoming queues or, if negative, that go back."""
        with self._counting:
            self._taken += count

    def fails_again(self, item: Input) -> bool:
        """Note that an input goes to `failure`, and give whether it has gone there before."""
        attributes = item.flowfile.attributes
        with self._counting:  # remembered too, because a loop may clear the attributes
            is_known = attributes["uuid"] in self._failed
            self._failed[attributes["uuid"]] = None
            if len(self._failed) > REMEMBERED_FAILURES:
                self._failed.popitem(last=False)
        return is_known or self.has_own_error(item)

    def has_own_error(self, item: Input) -> bool:
        """Whether the input has the error attributes that this function gave it."""
        attributes = item.flowfile.attributes
        return bool(attributes.get(ERROR_ATTRIBUTES[0])) and all(
            attributes.get(name) == value for name, value in self.identity.items()
        )

    def route(
        self,
        inputs: Sequence[Input],
        outcomes: Mapping[int, Outcome],
        count_waiting: Callable[[], int] = lambda: 0,
    ) -> dict[int, Outcome]:
        unfinished = len(inputs) - len(outcomes)
        total: int | None = None
        routed = {}
        failed: list[tuple[Input, Failure]] = []
        skipped: list[tuple[Input, Failure]] = []
        warning = ""
        for index, outcome in outcomes.items():
            item = inputs[index]
            warning = outcome.warning or warning
            if outcome.failure:
                if total is None and outcome.skip and outcome.skip.max_fraction:
                    with self._counting:
                        total = self._taken + unfinished + count_waiting()
                relationship, failure = self._judge(outcome.skip, outcome.failure, total)
                failure = failure.fit_to_show(self._settings.secrets(item.evaluated))
                if failure.given is None:  # a failure on purpose is no news
                    (failed if relationship == FAILURE else skipped).append((item, failure))
                outcome = Outcome([Emission(relationship, {**failure.attributes})])
            elif not outcome.emissions:
                outcome = Outcome([Emission(FILTERED, {})])
            attributes = item.flowfile.attributes
            retried, was_held = ERROR_ATTRIBUTES[0] in attributes, REASONS in attributes
            for emission in outcome.emissions:
                if emission.relationship == FILTERED and _is_awaited(attributes):
                    emission.attributes[FILTERED_MARK] = "true"
                elif FILTERED_MARK in attributes:
                    emission.attributes.setdefault(FILTERED_MARK, None)
                if retried:  # an earlier failure's attributes would mislead
                    emission.attributes = _NO_ERROR | emission.attributes
                if was_held and emission.relationship != FAILURE:
                    emission.attributes = _NOT_HELD | emission.attributes
                emission.attributes |= self.identity
            routed[index] = outcome
        if warning:
            self._logger.warn(warning)
        if failed:
            self._report(self._logger.error, "failed on", failed)
        if skipped and self._log_skips:
            self._report(self._logger.warn, "skipped", skipped)
        return routed

    def _judge(
        self, skip: SkipRule | None, failure: Failure, total: int | None
    ) -> tuple[str, Failure]:
        """Skip or fail. `total` counts the inputs since the start, and those that still wait."""
        if not skip:
            return FAILURE, failure
        # With fewer inputs than this, not even the first could be skipped.
        least = math.ceil(1 / skip.max_fraction) if skip.max_fraction else 1
        try:
            self._skips.add(skip, failure, total=max(total or self._taken, least))
        except SkipThresholdExceededError as error:
            return FAILURE, Failure.of(error, (), failure.location)
        return FILTERED, failure

    def _report(self, log: Any, verb: str, cases: Sequence[tuple[Input, Failure]]) -> None:
        subject = f"{self.identity['udf.name']} {verb}"
        for item, failure in cases[:REPORTS_PER_BATCH]:
            which = f"{item.flowfile.filename!r} (uuid {item.flowfile.attributes['uuid']})"
            log(f"{subject} {which}: {failure}\n{failure.traceback}".rstrip())
        if (more := len(cases) - REPORTS_PER_BATCH) > 0:
            log(f"{subject} {more} more; see their udf.error.* attributes")
