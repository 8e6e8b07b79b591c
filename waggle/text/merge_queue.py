"""Describes the merge queue: what waits, what is being measured, and when the run will end."""

from collections import Counter

from evidence_board.events import Progressed
from evidence_board.state import deadlines
from evidence_board.state.board import counted, show_gain
from evidence_board.state.merge_queue import Change
from evidence_board.state.run_state import RunState
from tasks.units import show_duration
from verifier.api import size_for

_STAGES = ("in a verdict", "being screened", "screened", "waiting")
_PAIRS_TO_SCREEN, _PAIRS_TO_PROVE, _PAIRS_BESIDE_THE_SEAL = 2, 30, 14
"""Guesses, used only to estimate when the run will end."""
_PAIRS_TO_TRIM = 60
"""Trimming takes about this many pairs for each promotion, and as many for its proof."""


def stages(state: RunState) -> list[tuple[Change, str]]:
    """Return each waiting change with its stage, the most advanced first."""
    batches = state.queue.batches.values()
    busy = {
        name: "being screened" if batch.opened.purpose == "screening" else "in a verdict"
        for batch in batches
        for name in batch.changes
    }
    found = [
        (change, busy.get(change.id) or ("screened" if change.screening else "waiting"))
        for change in state.queue.waiting.values()
    ]
    return sorted(found, key=lambda each: _STAGES.index(each[1]))


def show_queue(state: RunState) -> str:
    found = [] if state.queue_is_closed else stages(state)
    return ", ".join(f"{count} {stage}" for stage, count in Counter(stage for _, stage in found).items())


def show_estimate(change: Change) -> str:
    """Format the change's estimated gain with its 95% interval, which is wide after a single run."""
    if not (gain := change.gain):
        return ""
    return f"{gain.value:+.0%} ± {gain.margin_of_error:.0%}" if gain.margin_of_error else show_gain(gain)


def show_progress(progress: Progressed) -> str:
    gain = f", gain {show_gain(progress.gain)}" if progress.gain else ""
    timing = progress.timing
    pause = f"; other commands pause for it, because {timing.why}" if timing and timing.why else ""
    return f"{counted(progress.pairs, 'pair')}{gain}, about {_roughly(progress.seconds_left)} left{pause}"


def show_under_way(state: RunState) -> list[str]:
    """Return a line for each verdict or seal that has reported its progress."""
    lines = []
    for job, progress in state.progress.items():
        batch = state.queue.batches.get(state.jobs[job].batch)
        if batch:
            what = f"verdict on {counted(len(batch.changes), 'change')}"
        elif state.sealing:
            what = "seal"
        elif state.delivering:
            what = "verdict on the trimmed patch"
        else:
            what = "verdict"
        lines.append(f"{what}: {show_progress(progress)}")
    return lines


def expected_end(state: RunState, now: float) -> float:
    """Estimate when the run will end, assuming that the agents still at work use all of the time."""
    pair, left = deadlines.pair_seconds(state), sum(each.seconds_left for each in state.progress.values())
    if state.sealing and state.progress:
        return now + left + _PAIRS_BESIDE_THE_SEAL * pair
    counts = Counter(stage for _, stage in stages(state))
    unscreened = counts["waiting"] + counts["being screened"]
    verdicts = 0
    if unscreened or counts["screened"]:
        verdicts += 1
    if counts["in a verdict"] and not state.progress:
        verdicts += 1
    pairs = unscreened * _PAIRS_TO_SCREEN + verdicts * _PAIRS_TO_PROVE if state.is_noisy else counts.total()
    drained = min(now + left + pairs * deadlines.contest_pair_seconds(state), deadlines.queue_closes(state))
    all_done = state.members_ordered and all(
        agent.stopped for agent in state.agents.values() if agent.works_on_the_task
    )
    searched = now if state.stopping or all_done else state.clock_began + deadlines.search_time(state)
    size = size_for(state)
    seal = min(size.pairs * pair, size.seconds) + _PAIRS_BESIDE_THE_SEAL * pair if state.is_noisy else 4 * pair
    return min(max(drained, searched, now) + _trimming(state, now) + seal, deadlines.latest_end(state) or float("inf"))


def _trimming(state: RunState, now: float) -> float:
    if state.sealing or state.user_stop or not state.promotions:
        return 0
    pairs = (len(state.former_champions) + 1) * (_PAIRS_TO_TRIM if state.is_noisy else _PAIRS_TO_SCREEN)
    most = deadlines.time_for_trimming(state)
    expected = min(pairs * deadlines.contest_pair_seconds(state), most)
    spent = now - state.delivering.time if state.delivering else 0
    return max(expected - spent, min(expected, most - spent) / 4)


def show_end(state: RunState, now: float) -> str:
    if not (latest := deadlines.latest_end(state)):
        return ""
    return f"ends in about {_roughly(expected_end(state, now) - now)}, and in {_roughly(latest - now)} at the latest"


def _roughly(seconds: float) -> str:
    return show_duration(max(round(seconds), 1))
