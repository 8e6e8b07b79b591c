"""Folds the events that put entries on the boards."""

import sys
from collections.abc import Sequence

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.state.board import SHORT_ID, Entry, describe_evaluation, entry_for
from evidence_board.state.merge_queue import Change
from evidence_board.state.run_state import RECENT_FINDINGS, ArchivedSnapshot, Effort, Group, RunState

_FADING = 0.9
"""Each evaluation multiplies a group's recent effort by this, so that older ones count for less."""


def show_outcome(state: RunState, change: Change, submissions: Sequence[ev.Submitted], first: bool) -> None:
    """Put a change's outcome on each submitter's board. Unless it is their `first`, it corrects an earlier one."""
    won = change.outcome == "promoted"
    snapshot = change.promoted_in if won else change.snapshot
    score = state.dev_score(snapshot)
    for submission in submissions:
        agent = state.agents[submission.author]
        if agent.doing == "verdict":
            agent.doing, agent.since = "work", state.last_time
        entry = Entry(
            id=submission.id if first else f"{submission.id}:{change.settled_at}",
            seq=len(state.seen),
            group=agent.group,
            author=submission.author,
            grade="verified",
            kind="promotion" if won else "verdict",
            text=change.reason + (f"; dev score {score:.8g}" if score is not None else ""),
            claim=submission.summary,
            snapshot=snapshot,
            score=score,
        )
        group = state.groups[agent.group]
        group.board.append(entry)
        if won and snapshot == state.champion.snapshot and snapshot not in state.evaluations:
            _build_on(group, snapshot, score)
        if won and submission is change.submissions[0]:
            _offer(state, entry)


def show_revocation(state: RunState, event: ev.Revoked) -> None:
    text = f"champion {event.snapshot[:SHORT_ID]} is revoked, and this one is back: {event.reason}"
    state.relay_candidates = {
        name: entry for name, entry in state.relay_candidates.items() if entry.snapshot != event.snapshot
    }
    for number, group in state.groups.items():
        group.board.append(replace(entry_for(event, number, "verified", "move", text), snapshot=event.restores))
        if group.best == event.snapshot:
            group.best, group.score = event.restores, state.dev_score(event.restores)


def show_evaluation(state: RunState, request: ev.EvaluationRequested, result: ev.Evaluated, seq: int) -> None:
    """Put an evaluation on the agent's board. If it is a gain, its snapshot becomes the group's best."""
    agent = state.agents[request.author]
    agent.doing, agent.since = "work", state.last_time
    if agent.role == "polisher":
        return
    number = agent.group_at(request.seq)
    group = state.groups[number]
    entry = Entry(
        id=request.id,
        seq=seq,
        group=number,
        author=sys.intern(request.author),
        grade="measured",
        kind="evaluation",
        text=describe_evaluation(result),
        snapshot=result.snapshot,
        score=result.score,
        knobs=request.knobs,
    )
    group.board.append(entry)
    group.since_gain += 1
    if state.plan.archive:  # In any other run, the log is enough.
        _archive(state, request, result.score)
    _note_effort(state, group.recent, request.parent, result.score)
    if result.score is None:
        return
    if number == agent.group:
        agent.measured = result
    if group.score is None or ev.is_better(result.score, group.score, state.task.goal):
        _build_on(group, result.snapshot, result.score)
        _offer(state, entry)


def _build_on(group: Group, snapshot: str, score: float | None) -> None:
    """Make the snapshot the group's best. If its dev score is not known, the group keeps the score that it had."""
    group.best = snapshot
    group.since_gain = 0
    if score is not None:
        group.score = score


def _archive(state: RunState, request: ev.EvaluationRequested, score: float | None) -> None:
    if parent := state.archive.get(request.parent):
        parent.explored += 1
    if score is not None and request.snapshot not in state.archive:
        state.archive[request.snapshot] = ArchivedSnapshot(len(state.archive), score)


def _note_effort(state: RunState, effort: Effort, parent: str, score: float | None) -> None:
    effort.gain, effort.usd = effort.gain * _FADING, effort.usd * _FADING
    effort.evaluations = effort.evaluations * _FADING + 1
    if state.plan.shift_effort:
        _raise_the_best(state, state.dev_score(parent))  # What the parent had gained is not this group's doing.
    effort.gain += _raise_the_best(state, score)


def credit_promotion(state: RunState, changes: Sequence[Change]) -> None:
    """Share what the new champion adds to the best dev score among the groups whose changes it holds."""
    gain = _raise_the_best(state, state.dev_score(state.champion.snapshot))
    firsts = [first for change in changes for first in change.submissions[:1]]
    for first in firsts:
        if group := state.groups.get(state.agents[first.author].group_at(first.seq)):
            group.recent.gain += gain / len(firsts)


def _raise_the_best(state: RunState, score: float | None) -> float:
    """Note a dev score, and return by how much it beats the run's best."""
    best = state.best_dev_score
    if score is None or best is None or not ev.is_better(score, best, state.task.goal):
        return 0.0
    state.best_dev_score = score
    return abs(score - best)


def post(state: RunState, event: ev.Posted) -> None:
    agent = state.agents[event.author]
    evidence = agent.measured if event.kind == "finding" else None
    text = f"its author's latest, {describe_evaluation(evidence)}" if evidence else ""
    is_backed = evidence is not None
    if event.snapshot:
        evidence = state.evaluations.get(event.snapshot)
        text = describe_evaluation(evidence) if evidence else ""
    entry = replace(
        entry_for(event, agent.group, "claimed", event.kind, text, claim=event.text),
        snapshot=event.snapshot or (evidence.snapshot if evidence else None),
        score=evidence.score if evidence else None,
        shared=event.shared,
    )
    state.groups[agent.group].board.append(entry)
    words = normalized(event.text) + (event.shared.name if event.shared else "")
    if (is_backed or event.shared or event.kind == "dead_end") and words not in state.offered_texts:
        state.offered_texts.add(words)
        _offer(state, entry)
        if event.kind == "dead_end" and state.plan.board:
            state.dead_ends.append(entry)


def _offer(state: RunState, entry: Entry) -> None:
    """Offer an entry for relay to the other groups. Only the most recent offers are kept."""
    state.relay_candidates[entry.id] = entry
    if len(state.relay_candidates) > RECENT_FINDINGS:
        del state.relay_candidates[next(iter(state.relay_candidates))]


def move(state: RunState, event: ev.Moved) -> None:
    group = state.groups[event.group]
    score = state.dev_score(event.snapshot)
    _build_on(group, event.snapshot, score)
    group.moves, group.moved_at = group.moves + 1, event.seq
    origin = "snapshot, drawn from the archive" if event.drawn else "champion"
    text = f"this group has stalled, so it goes on from this {origin}"
    entry = entry_for(event, event.group, "measured" if event.drawn else "verified", "move", text)
    group.board.append(replace(entry, snapshot=event.snapshot, score=score))


def relay(state: RunState, event: ev.Relayed) -> None:
    if event.origin in state.relay_candidates:
        group = state.groups[event.group]
        group.board.append(replace(state.relay_candidates[event.origin], seq=event.seq, relayed=True))
        group.received.add(event.origin)
        group.relay_times.append(event.time)


def hint(state: RunState, event: ev.Hinted) -> None:
    for number, group in state.groups.items():
        if event.group in (None, number):
            entry = entry_for(event, number, "claimed", "hint", claim=event.text)
            group.board.append(entry)
            group.hints.append(entry)


def normalized(text: str) -> str:
    return " ".join(text.casefold().split())
