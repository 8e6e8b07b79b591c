"""Folds the events of the merge queue, and so follows each change from its submission to its outcome."""

from evidence_board import events as ev
from evidence_board.fold import boards, ideas
from evidence_board.state.board import SHORT_ID, counted, describe_verdict
from evidence_board.state.merge_queue import Batch, Change
from evidence_board.state.run_state import Champion, RunState

_MAY_COME_AGAIN = ("error", "conflict", "redundant")
"""A snapshot may be queued again after these outcomes. After any other, it gets no second chance to win by luck."""


def submit(state: RunState, event: ev.Submitted) -> None:
    queue, agent = state.queue, state.agents[event.author]
    state.submitted += 1
    agent.snapshot = event.snapshot
    change = queue.by_snapshot.get(event.snapshot)
    if change is None or change.outcome in _MAY_COME_AGAIN:
        change = queue.by_snapshot[event.snapshot] = _enqueue(state, _change_of(state, event))
    change.submissions.append(event)
    ideas.submit(state, event, change)
    if change.outcome:
        boards.show_outcome(state, change, [event], first=True)
    elif event.snapshot == state.task.baseline:
        _settle(state, change, "not_better", "not_better: these files are the baseline")
    elif state.queue_is_closed:
        _leave_unjudged(state, change)
    else:
        agent.doing, agent.since = "verdict", state.last_time


def _change_of(state: RunState, event: ev.Submitted) -> Change:
    queue, role = state.queue, state.agents[event.author].role
    whole = role == "stand_in" or (role == "member" and state.plan.has_tuners) or not state.plan.board
    ancestors: tuple[str, ...] = ()
    if not whole:
        queue.note_parent(event.snapshot, event.parent)
        lineage = event.ancestors or queue.lineage(event.parent)
        ancestors = queue.back_to_landed(each for each in lineage if each != event.snapshot)
    # A tuner's point is ranked by its dev score, and a paid measurement is not spent on ranking.
    goes_alone = whole or state.plan.measuring_costs_money
    return Change(event.id, event.snapshot, ancestors, [], len(state.seen), whole=whole, goes_alone=goes_alone)


def _enqueue(state: RunState, change: Change) -> Change:
    state.queue.changes[change.id] = state.queue.waiting[change.id] = change
    return change


def save(state: RunState, event: ev.Saved) -> None:
    state.queue.note_parent(event.snapshot, event.parent)


def open_batch(state: RunState, event: ev.BatchOpened) -> None:
    queue = state.queue
    queue.batches_opened += 1
    queue.batches[event.id] = batch = Batch(event, tuple(part.change for part in event.parts))
    for part in event.parts:
        queue.changes[part.change].base = part.base
    if len(event.parts) == 1 and event.parts[0].base == event.onto != event.parts[0].snapshot:
        batch.snapshot = event.parts[0].snapshot  # It was made from `onto` itself, so there is nothing to merge.


def take_merge(state: RunState, event: ev.BatchMerged) -> None:
    queue = state.queue
    if not (batch := queue.batches.get(event.batch)):
        return
    left_out = [queue.changes[name] for name in batch.changes if name not in event.changes]
    batch.snapshot, batch.changes = event.snapshot, event.changes
    for change in left_out:
        change.clashes_with = event.snapshot
        if batch.onto == state.champion.snapshot and change.id in (*event.conflicts, *event.contained):
            _turn_back(state, change, event.conflicts.get(change.id, ()))
    if not queue.waiting.keys() & batch.changes:
        del queue.batches[batch.id]


def _turn_back(state: RunState, change: Change, conflicts: tuple[str, ...]) -> None:
    """Take a change out of the queue, because it conflicts with the champion or the champion already holds it."""
    champion = state.champion.snapshot[:SHORT_ID]
    if change.id not in state.queue.waiting:
        return
    if not conflicts:
        _settle(state, change, "redundant", f"redundant: champion {champion} already holds this change")
    elif change.snapshot in state.queue.landed:
        _settle(state, change, "redundant", f"redundant: champion {champion} holds a later version of this change")
    else:
        _settle(state, change, "conflict", f"conflict with champion {champion} in {', '.join(conflicts)}")


def close_batch(state: RunState, event: ev.BatchClosed) -> None:
    queue = state.queue
    if not (batch := queue.batches.pop(event.batch, None)):
        return
    state.drop_jobs(lambda job: job.batch == batch.id)
    if event.why == "split":
        _split([queue.waiting[name] for name in batch.changes if name in queue.waiting], batch.id)


def _split(changes: list[Change], cause: str) -> None:
    """Assign the changes to two halves, which will be batched apart."""
    for place, change in enumerate(changes):
        change.half = f"{cause}/{2 * place // len(changes)}"


def take_job(state: RunState, job: ev.JobOrdered) -> bool:
    """Attach a screening or a verdict to its batch. Return False if the job is no longer wanted."""
    if batch := state.queue.batches.get(job.batch):
        batch.job = job.id
    return batch is not None


def take_screening(state: RunState, job: ev.JobOrdered, result: ev.Screened) -> None:
    change = next(map(state.queue.waiting.get, state.queue.batches.pop(job.batch).changes), None)
    if change is None or result.champion_failure:
        return
    change.screening, change.gain = result, result.gain
    change.tried_as, change.tried_against = result.snapshot, result.against
    if result.outcome != "promising" and result.outcome != "doubtful":
        _settle(state, change, result.outcome, describe_verdict(result))


def take_verdict(state: RunState, job: ev.JobOrdered, result: ev.Verified) -> None:
    queue = state.queue
    if result.outcome != "error":
        queue.verdicts[result.snapshot, result.against] = result
    if batch := queue.batches.get(job.batch):
        batch.verdict = result
        if len(batch.changes) == 1:
            change = queue.changes[batch.changes[0]]
            change.gain, change.tried_as, change.tried_against = result.gain, result.snapshot, result.against


def take_settlement(state: RunState, event: ev.Settled) -> None:
    change = state.queue.changes.get(event.change)
    if change and event.outcome == "removed":
        _take_out(state, change, event.outcome, event.reason)
    elif change and event.outcome == "promoted" and change.outcome == "removed":
        _land(state, change, event.reason)
    elif change and change.id in state.queue.waiting:
        _settle(state, change, event.outcome, event.reason)


def promote(state: RunState, event: ev.Promoted) -> None:
    queue = state.queue
    verdict = queue.verdicts.get((event.snapshot, event.replaces))
    if not (verdict and verdict.outcome == "better" and event.replaces == state.champion.snapshot):
        return
    names = event.changes
    changes = [queue.changes[name] for name in names]
    author = changes[0].author if changes else state.champion.agent
    state.former_champions.append(state.champion)
    state.champion = Champion(event.snapshot, verdict.score, author, verdict, state.last_time, state.evaluated, names)
    queue.batches.pop(event.batch, None)
    state.drop_jobs(lambda job: job.kind == "verdict" and job.batch == event.batch)
    reason = describe_verdict(verdict)
    if len(changes) > 1:
        reason += f", proved together with {counted(len(changes) - 1, 'other change')}"
    for change in changes:
        _land(state, change, reason)
    queue.landed.setdefault(event.snapshot, "")
    boards.credit_promotion(state, changes)
    if places := [change.rejoins for change in changes if change.rejoins]:
        _try_the_later_again(state, min(places))


def _try_the_later_again(state: RunState, place: int) -> None:
    """A revoked change is back. Those that had followed it may have failed only for lack of it."""
    for change in state.queue.changes.values():
        if change.rejoins > place and change.outcome in ("conflict", "invalid"):
            change.outcome = change.screening = None
            _enqueue(state, change).half = ""


def _land(state: RunState, change: Change, reason: str) -> None:
    """Record that the champion now holds this change."""
    for snapshot in (change.snapshot, *change.ancestors):
        state.queue.landed.setdefault(snapshot, change.id)
    change.promoted_in = state.champion.snapshot
    _settle(state, change, "promoted", reason)


def _take_out(state: RunState, change: Change, outcome: ev.ChangeOutcome, reason: str) -> None:
    """Record that the champion no longer holds this change."""
    queue = state.queue
    queue.landed = {snapshot: bringer for snapshot, bringer in queue.landed.items() if bringer != change.id}
    _settle(state, change, outcome, reason)
    for other in queue.changes.values():
        if other.outcome == "included" and other.snapshot not in queue.landed:
            other.outcome = other.screening = None
            _enqueue(state, other)


def revoke(state: RunState, event: ev.Revoked) -> None:
    """Restore the champion's predecessor.

    The changes of a revoked batch are queued again in two halves, since most of them are probably sound. A witness
    may be about an earlier champion's change, so after one even a lone change is queued again.
    """
    if event.snapshot != state.champion.snapshot or not state.former_champions:
        return
    changes = [state.queue.changes[name] for name in state.champion.changes]
    rejoins = state.promotions if event.snapshot in state.witnesses.refused else 0
    state.champion = state.former_champions.pop()
    state.revocations.append(event)
    boards.show_revocation(state, event)
    again = "; this change is tried again without the others" if len(changes) > 1 else ""
    if rejoins:
        state.witnesses.found_at = event.seq
        again = "\nThis change is tried again, to see whether it is the cause"
    for change in changes:
        _take_out(state, change, "revoked", f"revoked with champion {event.snapshot[:SHORT_ID]}: {event.reason}{again}")
        if again:
            change.outcome = change.screening = None
            _enqueue(state, change).rejoins = rejoins
    _split(changes, event.id)
    if rejoins and len(changes) == 1:
        changes[0].half = ""


def close(state: RunState) -> None:
    """Close the queue, and mark what still waits as unjudged. Nothing is judged once the champion is final."""
    state.queue.batches.clear()
    state.drop_jobs(lambda job: job.kind in ("screening", "verdict", "behaviour"))
    state.witnesses.requested_at.clear()
    for change in state.queue.waiting.values():
        if not change.outcome:
            _leave_unjudged(state, change)


def settle_held(state: RunState, names: tuple[str, ...]) -> None:
    """The seal has found the edits of these changes in the champion, so they need no verdict."""
    reason = f"redundant: champion {state.champion.snapshot[:SHORT_ID]} holds this change, or a later version of it"
    for name in names:
        if change := state.queue.waiting.get(name):
            _settle(state, change, "redundant", reason)


def reopen(state: RunState) -> None:
    """Open the queue again for a resumed run, in which the submissions that were left unjudged come first."""
    state.queue.batches.clear()
    for change in state.queue.waiting.values():
        change.outcome, change.left_over = None, True


def _leave_unjudged(state: RunState, change: Change) -> None:
    _announce(state, change, "unjudged", "unjudged: the run ended first; it is first in the queue if the run goes on")


def _settle(state: RunState, change: Change, outcome: ev.ChangeOutcome, reason: str) -> None:
    state.queue.waiting.pop(change.id, None)
    _announce(state, change, outcome, reason)


def _announce(state: RunState, change: Change, outcome: ev.ChangeOutcome, reason: str) -> None:
    first = not change.settled_at
    change.outcome, change.reason = outcome, reason
    change.settled_at = len(state.seen)
    boards.show_outcome(state, change, change.submissions, first)
