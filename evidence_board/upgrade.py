"""Upgrades the events of earlier releases as they are read, so that the fold knows only today's.

The file on disk never changes, and each event keeps its id and its position. So the hash chain still holds, and a
resumed run appends to the same log. There are two steps: `decode` gives each event today's form, and `EXPANSIONS` tells
the fold which of today's events an old one stands for.

- Until e8795a9, an agent's role followed from its name.
- Until e8795a9, hot spots were dealt to groups. They now stand on the list of ideas.
- Until e8795a9, the queue tried a batch's champion without each of its changes. Such a removal was a change of its
  own, named after the one that it took out, which could be a removal in turn.
- In ceebf9c there was no merge queue. A verdict was on one submission as it stood, and settled it. With `--merge`, an
  agent merged two groups' snapshots when it was told to, and submitted the result.
"""

from collections.abc import Callable
from typing import Any

import msgspec
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.state.board import describe_verdict
from evidence_board.state.run_state import LEAD, POLISHER, RunState

_MERGER = "merger"
_REMOVAL = "remove:"
_UNMERGED = "unmerged:"
"""Begins the id of the batch that an old verdict is given."""


def decode(data: bytes) -> ev.Event:
    """Decode an event of any release, and raise ValueError for anything else."""
    event = ev.decode(data)
    upgrade = _UPGRADES.get(type(event))
    return upgrade(event, data) if upgrade else event


def _give_a_role(event: ev.AgentOrdered, _: bytes) -> ev.Event:
    roles: dict[str, ev.AgentRole] = {LEAD: "lead", _MERGER: "stand_in"}
    return replace(event, role="polisher" if event.agent.startswith(POLISHER) else roles.get(event.agent, event.role))


def _leave_the_merger_idle(event: ev.Placed, _: bytes) -> ev.Event:
    return ev.Obsolete(**_header(event)) if event.agent == _MERGER else event


def _give_a_batch(job: ev.JobOrdered, _: bytes) -> ev.Event:
    return replace(job, batch=_UNMERGED + job.id) if job.kind == "verdict" and not job.batch else job


class _MergeOrdered(msgspec.Struct):
    group: int


class _Dealt(msgspec.Struct):
    spots: dict[int, str]
    term: int | None = None


def _from_a_former_type(event: ev.Unknown, data: bytes) -> ev.Event:
    match msgspec.json.decode(data)["type"]:
        case "merge_ordered":  # What the merger then evaluates and submits goes on this group's board.
            group = msgspec.json.decode(data, type=_MergeOrdered).group
            return ev.AgentOrdered(**_header(event), agent=_MERGER, group=group, role="stand_in")
        case "dealt":
            dealt = msgspec.json.decode(data, type=_Dealt)
            ideas = (ev.Proposal(text=f"Group {group} is to speed up {spot}.") for group, spot in dealt.spots.items())
            return ev.Seeded(**_header(event), term=dealt.term, ideas=tuple(ideas))
        case "merged":
            return ev.Obsolete(**_header(event))
    return event


def _header(event: ev.Event) -> dict[str, Any]:
    return {field: getattr(event, field) for field in ev.Event.__struct_fields__}


_UPGRADES: dict[type[ev.Event], Callable[[Any, bytes], ev.Event]] = {
    ev.AgentOrdered: _give_a_role,
    ev.Placed: _leave_the_merger_idle,
    ev.JobOrdered: _give_a_batch,
    ev.Unknown: _from_a_former_type,
}


def _open_its_batch(state: RunState, job: ev.JobOrdered) -> list[ev.Event]:
    """The batch is merged onto nothing. If the run is resumed, the rules find it stale, and merge its change anew."""
    if not job.batch.startswith(_UNMERGED) or job.against != state.champion.snapshot:
        return [job]
    part = ev.Part(state.queue.by_snapshot[job.snapshot].id, "", job.snapshot)
    return [ev.BatchOpened(id=job.batch, purpose="verdict", onto="", parts=(part,)), job]


def _settle_its_submission(state: RunState, verdict: ev.Verified) -> list[ev.Event]:
    job = state.jobs.get(verdict.job)
    if not (job and job.batch.startswith(_UNMERGED) and job.snapshot == verdict.snapshot):
        return [verdict]
    # Emptied, the batch is gone while its job is still open.
    events = [ev.BatchMerged(batch=job.batch, snapshot="", changes=()), verdict]
    # Once the queue has taken over, it may well find a gain in the submission that the whole snapshot lacked.
    if verdict.outcome == "better" or any(change.base for change in state.queue.changes.values()):
        return events
    change = state.queue.by_snapshot[verdict.snapshot].id
    return [*events, ev.Settled(change=change, outcome=verdict.outcome, reason=describe_verdict(verdict))]


def _leave_out_removals(state: RunState, batch: ev.BatchOpened) -> list[ev.Event]:
    """The batch stays, with its jobs. If the run is resumed, the rules find it empty, and close it."""
    return [replace(batch, parts=()) if batch.parts[0].change.startswith(_REMOVAL) else batch]


def _merge_no_removals(state: RunState, merged: ev.BatchMerged) -> list[ev.Event]:
    batch = state.queue.batches.get(merged.batch)
    return [] if batch and not batch.changes else [merged]


def _carry_out_removals(state: RunState, promotion: ev.Promoted) -> list[ev.Event]:
    events: list[ev.Event] = [replace(promotion, changes=())]
    for name in promotion.changes:
        change = next((each for each in state.queue.changes if name.endswith(f":{each}")), name)
        events.append(_take_out(change) if name.count(_REMOVAL) % 2 else _put_back(change))
    return events


def _undo_its_removals(state: RunState, revocation: ev.Revoked) -> list[ev.Event]:
    champion = state.champion
    if champion.changes or not champion.verdict or revocation.snapshot != champion.snapshot:
        return [revocation]
    since = [each for each in state.queue.changes.values() if each.settled_at > champion.verdict.seq]
    undo = {"removed": _put_back, "promoted": _take_out}
    return [revocation, *(undo[each.outcome](each.id) for each in since if each.outcome in undo)]


def _take_out(change: str) -> ev.Settled:
    why = "removed: it was promoted in a batch, and the champion proved better without it"
    return ev.Settled(change=change, outcome="removed", reason=why)


def _put_back(change: str) -> ev.Settled:
    why = "back in the champion, which is better with it after all"
    return ev.Settled(change=change, outcome="promoted", reason=why)


def _close_the_rivals(state: RunState, promotion: ev.Promoted) -> list[ev.Event]:
    if any(name.startswith(_REMOVAL) for name in promotion.changes):
        return _carry_out_removals(state, promotion)
    if predates_the_queue(promotion) and (change := state.queue.by_snapshot.get(promotion.snapshot)):
        promotion = replace(promotion, changes=(change.id,))
    rivals = [name for name in state.queue.batches if name.startswith(_UNMERGED)]
    return [promotion, *(ev.BatchClosed(batch=name, why="stale") for name in rivals)]


def predates_the_queue(promotion: ev.Promoted) -> bool:
    return not promotion.batch


EXPANSIONS: dict[type[ev.Event], Callable[[RunState, Any], list[ev.Event]]] = {
    ev.JobOrdered: _open_its_batch,
    ev.Verified: _settle_its_submission,
    ev.Promoted: _close_the_rivals,
    ev.BatchOpened: _leave_out_removals,
    ev.BatchMerged: _merge_no_removals,
    ev.Revoked: _undo_its_removals,
}
"""Each returns the events to fold in place of one. They take its single position in the log, and are never stored."""
