"""Finds each fork's join, and the steps between them."""

from nifi_udf.core.errors import ScriptError
from nifi_udf.kinds.steps.engine import MAX_DEPTH, Fork, Join, Node


def pair_forks(first: Node) -> None:
    if strays := _explore(first, [])[1]:
        raise ScriptError(f"the join {strays[0].id!r} can be reached without a fork")


def _explore(start: Node | None, open_forks: list[Fork]) -> tuple[list[str], list[Join]]:
    """The steps that can run from `start` on, and the unpaired joins at which that ends."""
    members: dict[str, None] = {}
    joins, seen, pending = [], set(), [start]
    while pending:
        if (node := pending.pop()) is None or node in seen:
            continue
        seen.add(node)
        if isinstance(node, Join):
            joins.append(node)
            continue
        members[node.id] = None
        if isinstance(node, Fork):
            _pair(node, open_forks)
            members |= dict.fromkeys(node.members)
            pending.append(node.on_error)
            if node.join:
                members[node.join.id] = None
                pending += node.join.successors()
        else:
            pending += node.successors()
    return list(members), joins


def _pair(fork: Fork, open_forks: list[Fork]) -> None:
    if fork in open_forks:
        raise ScriptError(f"the fork {fork.id!r} leads back to itself before any join")
    if len(open_forks) >= MAX_DEPTH:
        raise ScriptError(f"forks are nested more than {MAX_DEPTH} deep")
    if fork.members:
        return
    members, joins = _explore(fork.next, [*open_forks, fork])
    if len(joins) > 1:
        names = ", ".join(repr(each.id) for each in joins)
        raise ScriptError(f"the fork {fork.id!r} leads to several joins ({names}); give it one")
    fork.members, fork.join = tuple(members), next(iter(joins), None)
