"""Says how high each snapshot stands on the chart.

Noisy scores of different moments cannot be compared: a machine's speed drifts by more than most gains. So a level is
chained from the baseline, through comparisons in which both sides ran together. For a time, it is the speed-up.
"""

import math
import re

from evidence_board import events as ev
from evidence_board.state.run_state import RunState
from waggle.text.speed import show_factor, show_time
from waggle.text.summary import show_score

_DEV_SCORE = re.compile(r"dev score (\d+(?:\.\d+)?(?:e-\d\d)?)$")


def is_a_time(state: RunState) -> bool:
    return bool(state.baseline and state.baseline.machine) and state.task.goal == "minimize"


def show_with_unit(state: RunState, score: float | None, noisy: bool) -> str:
    return show_time(score) if score is not None and is_a_time(state) else show_score(score, noisy)


def with_units(state: RunState, text: str) -> str:
    """Put a unit on the times in one of Waggle's own entries of a board."""
    return _DEV_SCORE.sub(lambda found: f"dev time {show_time(float(found[1]))}", text) if is_a_time(state) else text


def show_interval(gain: ev.Gain | None) -> str:
    if gain is None or gain.low is None or gain.high is None:
        return ""
    return f"95% interval {show_factor(gain.low)} to {show_factor(gain.high)}"


def speed_up(gain: ev.Gain | None) -> float | None:
    return 1 / (1 - gain.value) if gain and gain.value < 1 else None


class Levels:
    def __init__(self) -> None:
        self._of: dict[str, float] = {}
        self._proved: set[str] = set()

    def of(self, snapshot: str) -> float | None:
        return self._of.get(snapshot)

    def of_champion(self, state: RunState) -> float | None:
        """It follows from the winning verdicts alone, so a promotion is always a step for the better."""
        champion = state.champion
        if champion.verdict:
            measured = self._measured(state, champion.verdict)
            level = self._of.get(champion.verdict.against) if measured is None else measured
        else:
            level = 1.0 if is_a_time(state) else champion.score
        if level is not None:
            self._of[champion.snapshot] = level
            self._proved.add(champion.snapshot)
        return level

    def add(self, state: RunState, result: ev.Evaluated | ev.Screened | ev.Verified) -> float | None:
        """Return the level that this result shows, or None if it has no score or is a time that no pair places."""
        level = self._measured(state, result)
        is_comparable = is_a_time(state) or isinstance(result, ev.Verified)
        if level is not None and is_comparable and result.snapshot not in self._proved:
            self._of[result.snapshot] = level
        return level

    def _measured(self, state: RunState, result: ev.Evaluated | ev.Screened | ev.Verified) -> float | None:
        other = self._of.get(result.against or "")
        if is_a_time(state):
            factor = speed_up(result.gain)
            return other * factor if other and factor and math.isfinite(other * factor) else None
        if isinstance(result, ev.Screened) or result.score is None:
            return None
        if isinstance(result, ev.Verified) and result.runs > 1 and other is not None and result.reference is not None:
            return other + result.score - result.reference
        return result.score
