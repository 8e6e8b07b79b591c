"""Chooses what the verifiers spend their time on: which changes are screened, and which are in the next verdict."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from evidence_board import events as ev
from evidence_board.state.deadlines import contest_pair_seconds, queue_closes
from evidence_board.state.merge_queue import Batch, Change
from evidence_board.state.run_state import RunState

MOST_IN_A_BATCH = 32
SHORTEST_VERDICT = 16
"""About this many pairs prove even the clearest gain, so a verdict that needs no more is left to finish."""
_LAST_CALL = 1.5 * SHORTEST_VERDICT
"""The queue is short of time when fewer than this many pairs still fit."""
_MUCH_MORE = 1.5
"""A gain that is this many times as large needs under half of the pairs, which repays starting again."""
_SCREENINGS_AT_ONCE = {"steady": 16, "noisy": 3, "beside a verdict": 1}
"""For each machine. Timed runs share its cores, so every screening slows a verdict down."""


def open_screenings(state: RunState, now: float, machines: int) -> Iterator[ev.BatchOpened]:
    """Open a screening for each change that needs one, as far as the machines have capacity."""
    queue = state.queue
    if not state.is_noisy:
        most = _SCREENINGS_AT_ONCE["steady"]
    elif not queue.open_batches("verdict"):
        most = _SCREENINGS_AT_ONCE["noisy"]
    else:
        most = 0 if _is_short_of_time(state, now) else _SCREENINGS_AT_ONCE["beside a verdict"]
    free = max(most * machines - len(queue.open_batches("screening")), 0)
    for number, change in enumerate(_to_screen(state)[:free]):
        yield _open(state, number, "screening", state.champion.snapshot, [change])


def open_verdict(state: RunState, now: float, machines: int) -> Iterator[ev.BatchOpened | ev.BatchClosed]:
    """Open the next batch for a verdict, or close the first one to make way for a larger gain.

    There is at most one on each machine. The first is compared with the champion, and each later one with the snapshot
    of the one before it.
    """
    ahead = state.queue.open_batches("verdict")
    onto = ahead[-1].snapshot if ahead else state.champion.snapshot
    if onto is None:
        return
    taken = _changes_in(state, ahead)
    ready = [change for change in _idle(state) if not _needs_a_screening(state, change)]
    apart = [each for each in ready if not (ahead and (each.clashes_with == onto or _is_related(each, taken)))]
    changes = [] if _is_gathering(state, now, apart) else _choose(state, apart)
    if changes and (not ahead or (len(ahead) < machines and _may_build_on(taken, changes))):
        yield _open(state, 0, "verdict", onto, changes)
    elif ahead and _holds_up_more(state, ahead[0], ready) and not _is_short_of_time(state, now):
        yield ev.BatchClosed(id=f"closed:{ahead[0].id}", batch=ahead[0].id, why="displaced")


def _choose(state: RunState, ready: Sequence[Change]) -> list[Change]:
    """Choose the changes for a verdict: the most promising one, and those that may join it."""
    ranked = sorted(
        _newest(state, ready, ready),
        key=lambda change: (change.left_over, not _is_doubtful(change), _expected_gain(state, change)),
        reverse=True,
    )
    batch = ranked[:1]
    for change in ranked[1:]:
        if len(batch) < MOST_IN_A_BATCH and _may_join(batch[0], change) and not _is_related(change, batch):
            batch.append(change)
    return batch


def _newest(state: RunState, changes: Sequence[Change], others: Iterable[Change]) -> list[Change]:
    """Leave out each change that one of the others contains. It gets its turn if that one fails, or looks worse."""
    built_on: dict[str, list[Change]] = {}
    for other in others:
        for snapshot in state.queue.back_to_landed(other.ancestors)[:-1]:
            built_on.setdefault(snapshot, []).append(other)

    def goes_first(later: Change, change: Change) -> bool:
        if later.queued_at < change.queued_at or (_is_doubtful(later) and not _is_doubtful(change)):
            return False
        if not (later.gain and change.gain):
            ours, theirs = state.dev_score(change.snapshot), state.dev_score(later.snapshot)
            return state.is_noisy or ours is None or theirs is None or not ev.is_better(ours, theirs, state.task.goal)
        return later.gain.value + later.gain.margin_of_error >= change.gain.value - change.gain.margin_of_error

    return [each for each in changes if not any(goes_first(later, each) for later in built_on.get(each.snapshot, ()))]


def _idle(state: RunState) -> list[Change]:
    """Return the waiting changes that are in no open batch."""
    busy = {name for batch in state.queue.batches.values() for name in batch.changes}
    return [change for change in state.queue.waiting.values() if change.id not in busy]


def _changes_in(state: RunState, batches: Iterable[Batch]) -> list[Change]:
    return [state.queue.changes[name] for batch in batches for name in batch.changes]


def _to_screen(state: RunState) -> list[Change]:
    wanted = [change for change in _idle(state) if _needs_a_screening(state, change)]
    return _newest(state, wanted, state.queue.waiting.values())


def _needs_a_screening(state: RunState, change: Change) -> bool:
    """On a steady score a verdict costs no more, so a change that has no rival needs no ranking."""
    return not (change.goes_alone or change.screening) and (state.is_noisy or len(state.queue.waiting) > 1)


def _is_gathering(state: RunState, now: float, ready: Sequence[Change]) -> bool:
    """Return whether these changes should wait for screenings that are still to come."""
    if not ready or _is_short_of_time(state, now):
        return False
    coming = [*_to_screen(state), *_changes_in(state, state.queue.open_batches("screening"))]
    if not (promising := [change for change in ready if not _is_doubtful(change)]):
        return bool(coming)
    # Only for what was queued before the first of these was ready, so that a stream of submissions starves none.
    since = min(change.screening.seq if change.screening else change.queued_at for change in promising)
    return any(change.queued_at < since for change in coming)


def _is_short_of_time(state: RunState, now: float) -> bool:
    """Return whether a verdict must begin now in order to end in time.

    What is ready then goes first, and screenings wait.
    """
    left = queue_closes(state) - now
    return state.is_noisy and state.started is not None and left < _LAST_CALL * contest_pair_seconds(state)


def _is_doubtful(change: Change) -> bool:
    return change.screening is not None and change.screening.outcome == "doubtful"


def _is_related(change: Change, others: Iterable[Change]) -> bool:
    return any(map(change.is_related_to, others))


def _may_join(one: Change, other: Change) -> bool:
    """One that may be a loss goes alone, or a larger gain would carry it into the champion."""
    return one.half == other.half and not any(each.goes_alone or _is_doubtful(each) for each in (one, other))


def _expected_gain(state: RunState, change: Change) -> float:
    """Return the gain to expect of the change, as a share of the champion's score."""
    if change.gain:
        return change.gain.value
    ours, theirs = state.dev_score(change.snapshot), state.dev_score(state.champion.snapshot)
    if ours is None or theirs is None:
        return 0.0
    return (ours - theirs if state.task.goal == "maximize" else theirs - ours) / (abs(theirs) or 1)


def _may_build_on(earlier: Sequence[Change], changes: Sequence[Change]) -> bool:
    """Return whether it pays to work ahead: the changes before will probably win, and these add to them."""
    return not (any(map(_is_doubtful, earlier)) or any(each.goes_alone for each in changes))


def _holds_up_more(state: RunState, batch: Batch, ready: Sequence[Change]) -> bool:
    """Return whether the batch's verdict is far from its end, and a batch chosen now would gain more.

    A small gain can occupy a machine for hundreds of pairs, when with a larger it would be proved in a few. The next
    batch always expects more than this one, so verdicts cannot displace each other for ever.
    """
    progress = state.progress.get(batch.job or "")
    if not (progress and progress.pairs_left > SHORTEST_VERDICT and state.verdicts_occupy_a_machine):
        return False
    riding = _changes_in(state, [batch])
    instead = _choose(state, [*riding, *(change for change in ready if change.clashes_with != batch.snapshot)])
    ours, theirs = (sum(_expected_gain(state, each) for each in changes) for changes in (riding, instead))
    largest = max((_expected_gain(state, each) for each in instead if each.id not in batch.changes), default=0.0)
    return largest > max(ours, 0) or (largest > 0 and theirs > _MUCH_MORE * ours > 0)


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
