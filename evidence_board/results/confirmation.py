"""Works out what the verdicts claim for the champion, and whether the sealed cases bear that out."""

from typing import NamedTuple

from evidence_board import events as ev
from evidence_board.results.account import Caveat
from evidence_board.state.board import counted
from evidence_board.state.run_state import RunState

CARRIES_OVER = 0.5
"""A gain carries over if at least this share of it is left on the sealed cases."""


class Doubt(NamedTuple):
    """Why the champion's gain is not confirmed."""

    answer: ev.Confirmation
    caveat: Caveat


def claimed_gain(state: RunState) -> ev.Gain | None:
    """Return the champion's gain over the baseline, according to the verdicts.

    Timings of different moments cannot be compared, so noisy gains are chained from one verdict to the next.
    """
    start = state.baseline.score if state.baseline else None
    if not start or state.champion.score is None or not state.promotions:
        return None
    sign = 1 if state.task.goal == "maximize" else -1
    steps = [verdict.gain for verdict in winning_verdicts(state)]
    if all(step is None or step.low is None for step in steps):
        return ev.Gain(value=sign * (state.champion.score - start) / abs(start))
    ends = [start] * 3
    for step in steps:
        if step is None:
            return None
        shares = [step.value if share is None else share for share in (step.value, step.low, step.high)]
        ends = [score + sign * share * abs(score) for score, share in zip(ends, shares, strict=True)]
    value, low, high = (sign * (score - start) / abs(start) for score in ends)
    return ev.Gain(value=value, low=low, high=high)


def least_claimed(state: RunState) -> float:
    """Return the lower bound of the claimed gain.

    A won verdict vouches for the margin, even if its interval does not.
    """
    gain, margin = claimed_gain(state), state.baseline.margin if state.baseline else 0.0
    return max(_lower_bound(gain), margin) if gain else margin


def winning_verdicts(state: RunState) -> list[ev.Verified]:
    return [each.verdict for each in (*state.former_champions, state.champion) if each.verdict]


def doubt(state: RunState) -> Doubt | None:
    """Return why the champion should not be handed over as it is, or None if there is no such reason."""
    if state.promotions and (failure := state.failure_of(state.champion.snapshot)):
        return _failed("the champion has failed", failure)
    for snapshot in state.champion.snapshot, state.delivered.trimmed if state.delivered else "":
        if (behaviour := state.behaviour_of(snapshot)) and behaviour.refusals:
            cure = "`waggle resume RUN` takes that change out"
            differs = Caveat("unconfirmed", "it does not behave as the baseline does", behaviour.refusals[0].name, cure)
            return Doubt("failed", differs)
    if not (splits := state.sealed.splits if state.sealed else {}):
        if not state.promotions:
            return None
        if state.sealed:
            cause = state.sealed.reason
        elif state.finished:
            cause = "the run ended first"
        else:
            cause = "the run has not ended"
        return _failed("the champion has no sealed score, so its gain is not confirmed", cause)
    for name, split in sorted(splits.items(), reverse=True):
        if split.baseline is None or split.champion is None:
            return _failed(f"the gain is not confirmed on the {name} cases", split.reason)
    if not state.promotions:
        return None
    if how := splits["sealed"].reason:
        return Doubt("does_not_carry_over", Caveat("unconfirmed", "on the sealed cases, the champion loses score", how))
    return _after_more_pairs(state) if state.remeasured else _at_the_seal(state, splits)


def _at_the_seal(state: RunState, splits: dict[str, ev.Comparison]) -> Doubt | None:
    sealed, gain = splits["sealed"], splits["sealed"].gain
    assert sealed.champion is not None and sealed.baseline is not None
    unproved = not ev.is_better(sealed.champion, sealed.baseline, state.task.goal) or (
        gain is not None and gain.low is not None and gain.low <= 0
    )
    if unproved and gain and gain.high is not None and gain.high > CARRIES_OVER * least_claimed(state):
        return _too_few(state, sealed.runs)
    if unproved:
        return _lost("the sealed cases do not show that the champion beats the baseline")
    for name in ("dev", "hidden"):
        other = splits[name].gain if name in splits else None
        if gain and other and (gain.high or gain.value) < CARRIES_OVER * _lower_bound(other):
            return _lost(f"on the sealed cases it is less than half of that on the {name} cases")
    return None


def _after_more_pairs(state: RunState) -> Doubt | None:
    latest = state.remeasured[-1]
    match latest.answer:
        case "failed":
            return _failed("the champion failed when the sealed cases were run again", latest.reason)
        case "does_not_carry_over":
            return _lost("on the sealed cases it is less than half of what the verdicts saw")
        case "too_few_runs":
            return _too_few(state, len(state.remeasured), "more ")
    return None


def _too_few(state: RunState, pairs: int, more: str = "") -> Doubt:
    cure = "" if state.plan.measuring_costs_money else "`waggle confirm RUN` measures more"
    text = f"there were too few runs to tell, in {counted(pairs, more + 'sealed pair')}"
    return Doubt("too_few_runs", Caveat("unconfirmed", text, cure=cure))


def _failed(what: str, cause: str) -> Doubt:
    return Doubt("failed", Caveat("unconfirmed", what, cause))


def _lost(how: str) -> Doubt:
    return Doubt("does_not_carry_over", Caveat("unconfirmed", f"the gain does not carry over: {how}"))


def _lower_bound(gain: ev.Gain) -> float:
    return gain.value if gain.low is None else gain.low
