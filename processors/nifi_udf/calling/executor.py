"""Runs a batch's calls, wherever that is, so that none rests on a write that was undone."""

from collections.abc import Iterable, Sequence

from nifi_udf.calling.dirty_reads import dirty_reads
from nifi_udf.calling.sessions import keeping_final
from nifi_udf.core.errors import Unavailable
from nifi_udf.core.spool import Spool
from nifi_udf.core.udf import Input, IsTerminated, Outcome, Profile, StoreUse, never

_SAW_UNDONE_WRITES = (
    "The call for the FlowFile {} may have read what a failed call had written to the store. It "
    "isn't run again, as that would repeat a committed write to a service. To avoid this, set "
    "Workers to 1"
)


class Executor:
    """A subclass says where the calls run, with `call`, `undo` and `forget`."""

    profile: Profile
    concurrent_calls: int

    def run(
        self, inputs: Sequence[Input], spool: Spool, is_terminated: IsTerminated = never
    ) -> dict[int, Outcome]:
        """Give outcomes by index, in order: the first input's at least, and usually everyone's.

        Calls that overlap see each other's writes. Those that saw a failed attempt's are undone
        and run again: once side by side, and if that conflicts too, one at a time.
        A final one stands, so a call that would become one while in doubt is postponed.

        After an outage there may be gaps anywhere, as a final outcome is never given up.
        """
        outcomes = self.call(inputs, spool, is_terminated)
        latest = list(outcomes) if self.concurrent_calls > 1 else []

        def again(indexes: list[int]) -> None:
            while indexes:
                done = self.call([inputs[index] for index in indexes], spool, is_terminated)
                outcomes.update((indexes[at], outcome) for at, outcome in done.items())
                indexes = [index for at, index in enumerate(indexes) if at not in done]

        for may_overlap in (True, False):
            uses = {index: use for index in latest if (use := outcomes[index].store_use)}
            # Inputs that share their undo records stand together.
            standing = {use.delivery for index, use in uses.items() if outcomes[index].is_final}
            final = {index for index, use in uses.items() if use.delivery in standing}
            readers, writers = dirty_reads(uses, {i for i in uses if outcomes[i].failure}, final)
            postponed = {index for index in uses if outcomes[index].is_postponed}
            for index in readers & final:
                warning = _SAW_UNDONE_WRITES.format(inputs[index].flowfile.attributes.get("uuid"))
                outcomes[index] = outcomes[index]._replace(warning=warning)
            readers = readers - final | postponed
            if postponed and is_terminated():
                raise Unavailable("The call was terminated")
            if not readers or is_terminated():
                break
            # An undo would take a final call's writes with it, so the others replay those keys.
            kept = {key for index in final for key in uses[index].written}
            outcomes = {index: each for index, each in outcomes.items() if index not in readers}
            # One that has failed once is likely to again, and must not be seen then.
            alone = postponed | {i for i in readers if uses[i].undone or not may_overlap}
            with keeping_final(outcomes):
                self.undo([_without(kept, uses[index]) for index in readers | writers])
                for index in sorted(alone):
                    again([index])
                again(sorted(readers - alone))
            latest = sorted((readers - alone) & outcomes.keys())
            outcomes = dict(sorted(outcomes.items()))
        return outcomes

    def committed(self, outcomes: Iterable[Outcome]) -> None:
        """Drop the undo records of inputs that NiFi is known to have committed."""
        uses = [each.store_use for each in outcomes if each.store_use]
        if deliveries := {each for use in uses for each in (use.delivery, use.link) if each}:
            self.forget(list(deliveries))

    def call(
        self, inputs: Sequence[Input], spool: Spool, is_terminated: IsTerminated
    ) -> dict[int, Outcome]:
        """As `run`, but with no regard for what the calls saw."""
        raise NotImplementedError

    def undo(self, uses: Sequence[StoreUse]) -> None:
        raise NotImplementedError

    def forget(self, deliveries: Sequence[bytes]) -> None:
        raise NotImplementedError


def _without(keys: set[str], use: StoreUse) -> StoreUse:
    return use._replace(written={key: at for key, at in use.written.items() if key not in keys})
