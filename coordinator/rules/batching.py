"""Chooses what the verifiers spend their time on: which changes are screened, and which are in the next verdict."""

from collections.abc import Iterator, Sequence
from typing import Literal

from evidence_board import events as ev
from evidence_board.state.deadlines import contest_pair_seconds, queue_closes
from evidence_board.state.merge_queue import Batch, Change
from evidence_board.state.run_state import RunState

MOST_IN_A_BATCH = 32
MOST_DISPLACEMENTS = 3
"""After a change's verdict has been displaced this often, it runs to its end, whatever else arrives."""
USUAL_PAIRS = 40
"""A verdict on a clear gain takes about this many pairs. One that needs no more than this is left to finish."""
_LAST_CALL = 24
"""The queue is short of time when fewer than this many pairs still fit. The shortest verdict takes 16."""
_CROWD = 4
"""When more changes than this wait, each gets only a glance."""
_BURST = 1.0
"""Screenings wait at most this many seconds for the rest of a burst of submissions."""
_PLENTY = 0.3
"""If the glances at the removals add up to this gain, they are tried at once. Otherwise each is screened in full."""
_SCREENINGS_AT_ONCE = {"steady": 16, "noisy": 3, "beside a verdict": 1}
"""For each machine. Timed runs take turns, so every screening slows a verdict down."""


def open_screenings(state: RunState, now: float, machines: int) -> Iterator[ev.BatchOpened]:
    """Open a screening for each change that needs one, as far as the machines have capacity."""
    queue = state.queue
    if _may_be_a_burst(state, now):
        return
    if not state.is_noisy:
        most = _SCREENINGS_AT_ONCE["steady"]
    elif not queue.open_batches("verdict"):
        most = _SCREENINGS_AT_ONCE["noisy"]
    else:
        most = 0 if _is_short_of_time(state, now) else _SCREENINGS_AT_ONCE["beside a verdict"]
    free = max(most * machines - len(queue.open_batches("screening")), 0)
    # The passengers' removals come last: a submission that is left unjudged is the greater loss.
    wanted = sorted(_unscreened(state, _idle(state)), key=lambda change: bool(change.removes))
    if any(queue.changes[batch.changes[0]].removes for batch in queue.open_batches("verdict")):
        wanted = [change for change in wanted if not change.removes]  # They would need another look afterwards.
    for number, change in enumerate(wanted[:free]):
        yield _open(state, number, "screening", state.champion.snapshot, [change])


def _may_be_a_burst(state: RunState, now: float) -> bool:
    """Return whether screenings should wait a little, in case more submissions are about to arrive.

    Otherwise the first few of a burst would each get a close look, as if they were alone.
    """
    times = [change.submissions[0].time for change in state.queue.waiting.values() if change.submissions]
    return state.is_noisy and bool(times) and 0 <= now - min(times) < min(contest_pair_seconds(state), _BURST)


def needs_only_a_glance(state: RunState, change: Change) -> bool:
    """Return whether the change's screening should take as few runs as it can.

    When many changes wait, one verdict on all that look good tells more than as many runs spent on ranking them.
    """
    if not state.is_noisy or change.half or change.screening or _restores(state, change):
        return False
    return bool(change.removes) or sum(not other.removes for other in state.queue.waiting.values()) > _CROWD


def open_verdict(state: RunState, now: float, machines: int) -> Iterator[ev.BatchOpened | ev.BatchClosed]:
    """Open the next batch for a verdict, or close the first one to make way for more promising changes.

    There is at most one on each machine. The first is compared with the champion, and each later one with the snapshot
    of the one before it.
    """
    ahead = state.queue.open_batches("verdict")
    onto = ahead[-1].snapshot if ahead else state.champion.snapshot
    if onto is None or not (changes := _next_batch(state, now, onto, ahead)):
        return
    if not ahead or (len(ahead) < machines and _may_build_on(state, ahead, changes)):
        yield _open(state, 0, "verdict", onto, changes)
    elif _should_make_way(state, ahead[0], changes) and not _is_short_of_time(state, now):
        yield ev.BatchClosed(id=f"closed:{ahead[0].id}", batch=ahead[0].id, why="displaced")


def _next_batch(state: RunState, now: float, onto: str, ahead: Sequence[Batch]) -> list[Change]:
    """Choose the changes for the next verdict: the most promising one that is ready, and those that may join it."""
    queue, idle = state.queue, _idle(state)
    taken = [queue.changes[name] for batch in ahead for name in batch.changes]
    unscreened = {change.id for change in _unscreened(state, idle)}
    ready = [
        change
        for change in idle
        if change.id not in unscreened
        and not (ahead and (change.clashes_with == onto or any(map(change.is_related_to, taken))))
    ]
    if not ready or (_is_gathering(state, ready, unscreened) and not _is_short_of_time(state, now)):
        return []
    ready.sort(
        key=lambda change: (change.left_over, not _is_doubtful(change), _expected_gain(state, change)), reverse=True
    )
    first = ready[0]
    if _goes_alone(state, first):
        return [first]
    company = [change for change in ready if _may_join(state, first, change)]
    if not (first.half or first.removes or ahead):
        company += [change for change in queue.reserve.values() if not state.failure_of(change.snapshot)]
    batch: list[Change] = []
    for change in company:
        if len(batch) < MOST_IN_A_BATCH and not any(map(change.is_related_to, batch)):
            batch.append(change)
    return batch


def _idle(state: RunState) -> list[Change]:
    """Return the waiting changes that are in no open batch."""
    busy = {name for batch in state.queue.batches.values() for name in batch.changes}
    return [change for change in state.queue.waiting.values() if change.id not in busy]


def _unscreened(state: RunState, changes: Sequence[Change]) -> Iterator[Change]:
    """Yield the changes that need a screening now.

    A doubtful change gets another once the promising ones are through, when its own effect stands out more.
    """
    waiting = state.queue.waiting.values()
    promising = [change for change in waiting if change.screening and change.screening.outcome == "promising"]
    removals_to_glance_at = any(change.removes and not change.screening for change in waiting)
    removals_look_plenty = sum(_expected_gain(state, change) for change in promising if change.removes) >= _PLENTY
    others_first = promising or any(change.removes and (change.glanced or not change.screening) for change in waiting)
    for change in changes:
        if change.goes_alone:
            continue
        if change.screening is None:
            # On a steady score a verdict costs no more, so a change that has no rival needs no ranking.
            if state.is_noisy or change.removes or len(waiting) > 1:
                yield change
        elif change.removes and change.glanced:
            if not (removals_to_glance_at or removals_look_plenty):
                yield change
        elif _is_doubtful(change) and change.screening.against != state.champion.snapshot and not others_first:
            yield change


def _is_gathering(state: RunState, ready: Sequence[Change], unscreened: set[str]) -> bool:
    """Return whether these changes should wait for screenings that are still to come."""
    names = unscreened.union(*(batch.changes for batch in state.queue.open_batches("screening")))
    coming = [change for change in state.queue.waiting.values() if change.id in names]
    promising = [change for change in ready if not _is_doubtful(change)]
    if not promising:
        return bool(coming)
    if all(change.removes for change in promising):
        return any(change.removes for change in coming)
    # Only for what was queued before the first of these was ready, so that a stream of submissions starves none.
    since = min(change.screening.seq if change.screening else change.queued_at for change in promising)
    return any(change.queued_at < since and not change.removes for change in coming)


def _is_short_of_time(state: RunState, now: float) -> bool:
    """Return whether a verdict must begin now in order to end in time.

    What is ready then goes first, and screenings wait.
    """
    left = queue_closes(state) - now
    return state.is_noisy and state.started is not None and left < _LAST_CALL * contest_pair_seconds(state)


def _is_doubtful(change: Change) -> bool:
    return change.screening is not None and change.screening.outcome == "doubtful"


def _goes_alone(state: RunState, change: Change) -> bool:
    return bool(change.goes_alone or _restores(state, change) or _is_doubtful(change))


def _restores(state: RunState, change: Change) -> bool:
    """Return whether the change is the removal of a removal, which brings a passenger back."""
    return bool(change.removes and state.queue.changes[change.removes].removes)


def _may_join(state: RunState, one: Change, other: Change) -> bool:
    """Return whether two changes may share a batch.

    Removals are batched only with each other. Beside a large gain, one could take a true gain out of the champion
    unnoticed.
    """
    alike = one.half == other.half and bool(one.removes) == bool(other.removes)
    return alike and not (_goes_alone(state, one) or _goes_alone(state, other))


def _expected_gain(state: RunState, change: Change) -> float:
    """Return the gain to expect of the change, as a share of the champion's score."""
    if change.gain:
        return change.gain.value
    ours, theirs = state.dev_score(change.snapshot), state.dev_score(state.champion.snapshot)
    if ours is None or theirs is None:
        return 0.0
    return (ours - theirs if state.task.goal == "maximize" else theirs - ours) / (abs(theirs) or 1)


def _may_build_on(state: RunState, ahead: Sequence[Batch], changes: Sequence[Change]) -> bool:
    """Return whether it pays to work ahead: the batches before will probably win, and these changes add to them."""
    earlier = [state.queue.changes[name] for batch in ahead for name in batch.changes]
    return not (any(map(_is_doubtful, earlier)) or any(each.goes_alone for each in changes))


def _should_make_way(state: RunState, batch: Batch, newcomers: Sequence[Change]) -> bool:
    """Return whether the batch's verdict should be cancelled in favour of the newcomers.

    A small gain can occupy a machine for hundreds of pairs, when with the newcomers it would be proved in a few.
    """
    progress = state.progress.get(batch.job or "")
    riding = [state.queue.changes[name] for name in batch.changes]
    if not progress or progress.pairs_left <= USUAL_PAIRS or not state.verdicts_occupy_a_machine:
        return False
    if max(change.displaced for change in riding) >= MOST_DISPLACEMENTS or any(map(_is_doubtful, newcomers)):
        return False
    theirs, ours = (sum(_expected_gain(state, each) for each in changes) for changes in (newcomers, riding))
    return theirs > max(ours, 0) * (0.5 if _may_join(state, riding[0], newcomers[0]) else 1)


def _open(
    state: RunState, number: int, purpose: Literal["screening", "verdict"], onto: str, changes: Sequence[Change]
) -> ev.BatchOpened:
    parts = tuple(ev.Part(change.id, _base_of(state, change), change.snapshot) for change in changes)
    # The id names a change, so that after a crash in mid-decision no other batch can be taken for this one.
    name = f"batch:{state.queue.batches_opened + number}:{changes[0].id[-8:]}"
    return ev.BatchOpened(id=name, purpose=purpose, onto=onto, parts=parts)


def _base_of(state: RunState, change: Change) -> str:
    """Return the snapshot that the change's difference is taken from, when it is merged."""
    if not change.whole:
        return state.queue.back_to_landed(change.ancestors or [change.snapshot])[-1]
    if not state.plan.board:
        return state.champion.snapshot
    # Not the champion itself, whose other changes, such as a guest's, must stay.
    for champion in (state.champion, *reversed(state.former_champions)):
        for name in champion.changes:
            if state.queue.changes[name].whole:
                return state.queue.changes[name].snapshot
    return state.task.baseline
