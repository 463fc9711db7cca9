"""Reads a merged FlowFile for a function: which members count, and how many are left out."""

import collections
from collections.abc import Iterator

from nifi_udf.core.errors import ContentError
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.members import MAX_EXPANDED, MAX_MEMBERS, members
from nifi_udf.core.settings import Property, Settings, positive_integer
from nifi_udf.core.status import ERROR, HELD, OK, status_of
from nifi_udf.kinds.jobs.job import is_trigger

TRIGGER = "TRIGGER"  # the status of a job's trigger, unless it failed
SKIPPED_MEMBERS, HELD_MEMBERS = "udf.skipped.members", "udf.held.members"

FAILED_MEMBERS = Property(
    "Failed Members",
    "What to do when a member of a merged FlowFile comes from an earlier processor's failure: send "
    f"the merged FlowFile to failure, or leave the member out and count it in {SKIPPED_MEMBERS}.",
    str,
    default="Fail",
    choices=("Fail", "Skip"),
)
MEMBER_LIMIT = Property(
    "Max Members",
    "An input with more members than this goes to failure.",
    positive_integer,
    default=str(MAX_MEMBERS),
)
SIZE_LIMIT = Property(
    "Max Expanded Bytes",
    "An archive or a compressed table that expands to more than this goes to failure.",
    positive_integer,
    default=str(MAX_EXPANDED),
)
LIMITS = (MEMBER_LIMIT, SIZE_LIMIT)


class Members:
    """The members of a merged FlowFile. Each iteration reads them from the start."""

    def __init__(self, merged: FlowFile, settings: Settings) -> None:
        self._merged = merged
        self._settings = settings
        self._counts: collections.Counter[str] | None = None  # by status, once all are read

    def with_status(self) -> Iterator[tuple[FlowFile, str]]:
        """Yield every member, and what became of it before the merge."""
        settings = self._settings
        for member in members(self._merged, settings[MEMBER_LIMIT], settings[SIZE_LIMIT]):
            status = status_of(member.attributes)
            yield member, TRIGGER if status != ERROR and is_trigger(member) else status

    def __iter__(self) -> Iterator[FlowFile]:
        """Yield those that are OK. Raise ContentError if the others rule out a result."""
        counts = collections.Counter[str]()
        for member, status in self.with_status():
            counts[status] += 1
            if status == OK:
                yield member
            elif status == ERROR and self._settings[FAILED_MEMBERS] == "Fail":
                raise self._had_failed(member)
        if not counts[OK] and (counts[ERROR] or counts[HELD]):
            raise ContentError(
                f"No member is left: {counts[ERROR]} had failed, and {counts[HELD]} are held"
            )
        self._counts = counts

    def check(self) -> None:
        """Read to the end, if nobody has: a function may stop early, or catch the error."""
        if self._counts is None:
            collections.deque(self, maxlen=0)

    def left_out(self) -> dict[str, int | None]:
        """The attributes that tell of those found so far. None removes an earlier merge's."""
        found: dict[str, int | None] = {
            name: None
            for name in (SKIPPED_MEMBERS, HELD_MEMBERS)
            if name in self._merged.attributes
        }
        if self._counts is not None:
            if self._settings[FAILED_MEMBERS] == "Skip":
                found[SKIPPED_MEMBERS] = self._counts[ERROR]
            if self._counts[HELD]:
                found[HELD_MEMBERS] = self._counts[HELD]
        return found

    def _had_failed(self, member: FlowFile) -> ContentError:
        index = member.attributes.get("fragment.index")
        which = repr(member.filename) + (f" (fragment {index})" if index else "")
        can_skip = FAILED_MEMBERS.name in self._settings.declared
        hint = "; to leave such members out, set Failed Members to Skip" if can_skip else ""
        cause = member.attributes.get("udf.error.message", "")[:1000]
        return ContentError(f"The member {which} had failed: {cause}{hint}")
