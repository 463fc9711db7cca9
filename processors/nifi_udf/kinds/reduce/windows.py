"""Windows as the function's process sees them: sorting their members by key, and reading one key's.

The host makes two kinds of call, each an Input whose `evaluated` is a Part: one to sort a window,
and then one for each key. So the script's code runs only where the function does.
"""

import re
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, cast

from nifi_udf.core.attributes import as_attributes
from nifi_udf.core.errors import ERROR_ATTRIBUTES, Unavailable
from nifi_udf.core.flowfile import FlowFile
from nifi_udf.core.settings import Need, Property
from nifi_udf.core.spool import Span
from nifi_udf.core.udf import Input, Outcome
from nifi_udf.core.units import seconds
from nifi_udf.kinds.reduce.groups import KEY, Keys, read_members
from nifi_udf.storage.scope import current_scope

LONGEST_DAYS = 366


def _milliseconds(text: str) -> int:
    """A blank is 0."""
    period = 1000 * (seconds(text) or 0)
    if abs(period - round(period)) > 1e-7 or period > LONGEST_DAYS * 86_400_000:
        raise ValueError(f"must be whole milliseconds, and at most {LONGEST_DAYS} days")
    return round(period)


def _grace(text: str) -> int:
    return 0 if re.fullmatch(r"0+ ?[a-zA-Z]*", text.strip()) else _milliseconds(text)


WINDOW = Property(
    "Window",
    "A period such as '1 min'. If set, the members come straight from the incoming queues, by the "
    "time at which they entered them, and each period of the clock is reduced once it is over. If "
    "not, each input is a merged FlowFile.",
    _milliseconds,
)
GRACE = Property(
    "Window Grace",
    "How long after its end a window waits for members that an earlier processor has yet to "
    "commit. Any that come later still get a result of their own, with window.late set.",
    _grace,
    default="3 sec",
    needs=Need(WINDOW),
)


class Window(NamedTuple):
    """A window's bounds, in UTC. Its members were queued at `start` or later, and before `end`."""

    start: datetime
    end: datetime


@dataclass(eq=False)
class Part(dict[str, str]):
    """An input's evaluated expressions, and the members that it stands for."""

    window: Window
    offsets: Sequence[int]  # in the file that the input's content lies in
    is_sorted: bool = False  # whether they are one key's
    is_repeated: bool = False  # whether the window may have had calls that weren't committed

    def members(self, item: Input, *, with_attributes: bool = True) -> Iterator[FlowFile]:
        file, character_set = cast(Span, item.flowfile.stored).file, item.flowfile.character_set
        return read_members(
            file,
            self.offsets,
            character_set,
            with_attributes=with_attributes,
            are_adjacent=not self.is_sorted,
        )


@dataclass(slots=True)
class Group:
    """The members that share a key."""

    key: str | None  # as an attribute
    shared: dict[str, str]  # the attributes that all of them have
    offsets: "array[int]"
    first: int  # the offset of the one that names the call, in a bulletin and in the store


class Sorted(NamedTuple):
    groups: list[Group]  # in order of first appearance
    rejected: dict[int, Outcome]  # by offset
    had_failed: list[int]  # the offsets of those that came with an error's attributes


def sort(
    members: Iterable[tuple[int, FlowFile]],
    key_of: Callable[[FlowFile], Hashable],
    failed: Callable[[Exception], Outcome],
) -> Sorted:
    """Group members, given with their offsets. One for which `key_of` raises is set aside."""
    groups: dict[Hashable, Group] = {}
    found, keys = Sorted([], {}, []), Keys()
    for offset, member in members:
        attributes = member.attributes
        try:
            if (group := groups.get(key := keys[key_of(member)])) is None:
                text = as_attributes({KEY: key})[KEY]
                group = groups[key] = Group(text, dict(attributes), array("q"), offset)
                found.groups.append(group)
        except Unavailable:
            raise
        except Exception as error:
            found.rejected[offset] = failed(error)
            continue
        group.offsets.append(offset)
        if not group.shared.items() <= attributes.items():
            group.shared = dict(group.shared.items() & attributes.items())
        if ERROR_ATTRIBUTES[0] in attributes:
            found.had_failed.append(offset)
    return found


def first_when_interrupted(part: Part, item: Input) -> int:
    """The member under whose name an earlier call wrote to the store, or else the first.

    A late member may have come before it since. Under a new name, the writes would count twice.
    """
    stores = current_scope().stores
    for offset, member in zip(part.offsets, part.members(item), strict=True):
        if stores.keys.keys_to_undo(stores.delivery_of(member.attributes)):
            return offset
    return part.offsets[0]
