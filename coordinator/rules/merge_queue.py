"""Holds the merge queue's rules: what follows from a batch's verdict, and which job comes next."""

from collections.abc import Iterator
from itertools import takewhile

from coordinator.rules.batching import open_screenings, open_verdict
from coordinator.rules.behaviour import champion_must_meet, may_be_revoked_too
from evidence_board import events as ev
from evidence_board.state.board import SHORT_ID, describe_verdict
from evidence_board.state.merge_queue import Batch
from evidence_board.state.run_state import RunState


def change_champion(state: RunState) -> ev.Revoked | ev.Promoted | None:
    """Return the revocation or the promotion that is due, if there is one."""
    if state.queue_is_closed:
        return None
    champion = state.champion.snapshot
    if state.promotions and (failure := state.failure_of(champion)):
        restores = state.former_champions[-1].snapshot
        return ev.Revoked(id=f"revoked:{len(state.revocations)}", snapshot=champion, restores=restores, reason=failure)
    for batch in state.queue.open_batches("verdict")[:1]:
        verdict = _verdict_on(state, batch)
        if not (verdict and verdict.outcome == "better" and batch.onto == champion and _is_intact(state, batch)):
            continue
        if not (_failure_of(state, batch) or _is_being_evaluated(state, batch)):
            return ev.Promoted(
                id=f"promoted:{batch.id}",
                snapshot=verdict.snapshot,
                replaces=champion,
                batch=batch.id,
                changes=batch.changes,
            )
    return None


def settle_included(state: RunState) -> Iterator[ev.Settled]:
    """A change needs no verdict of its own once a later one, which was built on it, has been promoted."""
    queue = state.queue
    for change in () if state.queue_is_closed else queue.waiting.values():
        later = queue.changes.get(queue.landed.get(change.snapshot, ""))
        if later and change.snapshot in takewhile(later.base.__ne__, later.ancestors):
            reason = f"included: {later.snapshot[:SHORT_ID]} was built on it, and has been promoted"
            name = f"settled:{change.id}:{change.settled_at}"
            yield ev.Settled(id=name, change=change.id, outcome="included", reason=reason)


def advance_queue(state: RunState, now: float, machines: int) -> list[ev.CoordinatorEvent]:
    """Return the events of the first step that has any, since each step works from what the one before it has left."""
    if not (state.queue.waiting or state.queue.batches) or may_be_revoked_too(state):
        return []
    steps: tuple[Iterator[ev.CoordinatorEvent], ...] = (
        _refuse_known_failures(state),
        _close_stale_batches(state),
        _conclude_failed_batch(state),
        _order_jobs(state),
        open_verdict(state, now, machines),
        open_screenings(state, now, machines),
    )
    return next(filter(None, map(list, steps)), [])


def _refuse_known_failures(state: RunState) -> Iterator[ev.Settled]:
    for change in state.queue.waiting.values():
        if failure := state.failure_of_change(change.snapshot):
            name = f"settled:{change.id}:{change.settled_at}"
            yield ev.Settled(id=name, change=change.id, outcome="invalid", reason=failure)


def _close_stale_batches(state: RunState) -> Iterator[ev.BatchClosed]:
    """Close the batches that have lost a change, or build on a snapshot that is no longer the right one.

    A screening that has begun may finish against a former champion, since it only ranks.
    """
    stale, expected = [], state.champion.snapshot
    for batch in state.queue.open_batches("screening"):
        if not _is_intact(state, batch) or (batch.onto != expected and batch.job not in state.running):
            stale.append(batch)
    for batch in state.queue.open_batches("verdict"):
        if batch.onto == expected and _is_intact(state, batch):
            expected = batch.snapshot or expected
        else:
            stale.append(batch)
    for batch in stale:
        yield ev.BatchClosed(id=f"closed:{batch.id}", batch=batch.id, why="stale")


def _conclude_failed_batch(state: RunState) -> Iterator[ev.Settled | ev.BatchClosed]:
    """If the first verdict batch has failed, split it, or settle its change if it has only one."""
    for batch in state.queue.open_batches("verdict")[:1]:
        verdict, failure = _verdict_on(state, batch), _failure_of(state, batch)
        if batch.snapshot in state.witnesses.refused and not verdict and champion_must_meet(state):
            return  # It has shown the witness as the reference of a later batch, and may have it from the champion.
        outcome: ev.Outcome
        if failure:
            outcome = "invalid"
        elif verdict:
            outcome = verdict.outcome
        else:
            return
        if outcome == "better":
            return
        if len(batch.changes) > 1:
            yield ev.BatchClosed(id=f"closed:{batch.id}", batch=batch.id, why="split")
        else:
            reason = failure or (describe_verdict(verdict) if verdict else "")
            yield ev.Settled(id=f"settled:{batch.id}", change=batch.changes[0], outcome=outcome, reason=reason)


def _order_jobs(state: RunState) -> Iterator[ev.JobOrdered]:
    trial = state.trials
    for batch in state.queue.batches.values():
        kind = batch.opened.purpose
        if batch.snapshot is None or batch.job or (kind == "verdict" and _verdict_on(state, batch)):
            continue
        if kind == "verdict":
            trial += 1
        yield ev.JobOrdered(
            id=f"job:{batch.id}",
            kind=kind,
            snapshot=batch.snapshot,
            against=batch.onto,
            trial=trial if kind == "verdict" else 0,
            batch=batch.id,
        )


def _verdict_on(state: RunState, batch: Batch) -> ev.Verified | None:
    return batch.verdict or state.queue.verdicts.get((batch.snapshot or "", batch.onto))


def _is_intact(state: RunState, batch: Batch) -> bool:
    return bool(batch.changes) and all(name in state.queue.waiting for name in batch.changes)


def _snapshots_of(state: RunState, batch: Batch) -> list[str]:
    """Return the batch's merged snapshot and the submitted ones, or nothing if it has not been merged yet."""
    changes = [state.queue.changes[name] for name in batch.changes]
    return [batch.snapshot, *(each.snapshot for each in changes)] if batch.snapshot else []


def _failure_of(state: RunState, batch: Batch) -> str | None:
    if not (snapshots := _snapshots_of(state, batch)):
        return None
    return state.failure_of(snapshots[0]) or next(filter(None, map(state.failure_of_change, snapshots[1:])), None)


def _is_being_evaluated(state: RunState, batch: Batch) -> bool:
    """Return whether one of the batch's snapshots is being evaluated, which may yet show that it is invalid."""
    snapshots = _snapshots_of(state, batch)
    return any(job.kind == "evaluation" and job.snapshot in snapshots for job in state.jobs.values())
