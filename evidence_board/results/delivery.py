"""Says what a run hands over: the trimmed snapshot if the sealed cases confirm it, and otherwise the champion whole."""

from statistics import fmean
from typing import NamedTuple

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.results.account import Caveat
from evidence_board.results.confirmation import CARRIES_OVER
from evidence_board.state.run_state import RunState

_MORE_TIME = "`waggle resume --trim-time 10m RUN` trims it again"
_UNDONE: dict[ev.Unfinished, str] = {
    "dividing": "the submissions do not merge to exactly the champion, so none was weighed, and one may gain nothing",
    "weighing": "not every submission was weighed, so the patch may hold one that gains nothing",
    "proving": "the champion is delivered whole, and may hold edits that gain nothing",
    "ordering": "not every commit was set apart and measured by itself",
}


class Delivery(NamedTuple):
    steps: tuple[ev.Step, ...]
    trimming: ev.Delivered | None
    """The result that the steps come from. Without it, they are the run's promotions."""
    caveat: Caveat | None = None
    """It says that trimming has failed, or was cut short."""

    @property
    def snapshot(self) -> str:
        return self.steps[-1].snapshot


def delivery_of(state: RunState) -> Delivery | None:
    """Return what is handed over, or None if nothing was promoted."""
    if not state.promotions:
        return None
    whole, result = whole_champion(state), state.delivered
    if result is None:
        return whole._replace(caveat=_never_trimmed(state))
    if why := result.reason or (_doubt(state, result) if result.trimmed else ""):
        return whole._replace(caveat=_untrimmed("trimming it failed", why))
    undone = ", and ".join(_UNDONE[each] for each in result.unfinished)
    is_in_one_piece = "dividing" in result.unfinished
    cure = "" if is_in_one_piece else _MORE_TIME
    caveat = Caveat("trimming_cut_short", f"trimming was cut short: {undone}", cure=cure) if undone else None
    if not result.steps:
        return whole._replace(caveat=caveat)
    # The promotions were each proved, so they are better commits than one that holds them all.
    is_unordered = is_in_one_piece or "ordering" in result.unfinished
    is_finer = is_unordered and not result.trimmed and len(whole.steps) > len(result.steps)
    return Delivery(whole.steps if is_finer else result.steps, result, caveat)


def _never_trimmed(state: RunState) -> Caveat | None:
    if not state.plan.trims:
        return None
    if state.user_stop or not state.sealing:
        return _untrimmed("the run was stopped before it was trimmed")
    return _untrimmed(
        "trimming it was cut short" if state.delivering else "no time was left to trim it", cure=_MORE_TIME
    )


def _untrimmed(because: str, quoted: str = "", cure: str = "") -> Caveat:
    return Caveat("untrimmed", f"{_UNDONE['proving']}, because {because}", quoted, cure)


def whole_champion(state: RunState) -> Delivery:
    champions = (*state.former_champions[1:], state.champion)
    steps = (
        ev.Step(snapshot=each.snapshot, changes=each.changes, gain=each.verdict.gain if each.verdict else None)
        for each in champions
    )
    return Delivery(tuple(steps), None)


def sealed_comparison(state: RunState, delivery: Delivery | None = None) -> ev.Comparison | None:
    """Return how the delivery, or else the champion, did on the sealed cases.

    Once `waggle confirm` has an answer, its pairs give the champion's figures.
    """
    if not state.sealed:
        return None
    if delivery and delivery.snapshot != state.champion.snapshot:
        return state.sealed.delivery
    sealed = state.sealed.splits.get("sealed")
    pairs = [(each.baseline, each.champion) for each in state.remeasured if each.answer != "failed"]
    if sealed is None or not pairs or state.remeasured[-1].answer not in ("confirmed", "does_not_carry_over"):
        return sealed
    baseline, champion = map(fmean, zip(*pairs, strict=True))
    last = state.remeasured[-1]
    return replace(sealed, baseline=baseline, champion=champion, gain=last.gain, runs=len(pairs), timing=last.timing)


def _doubt(state: RunState, result: ev.Delivered) -> str:
    sealed = state.sealed.delivery if state.sealed else None
    if sealed is None or sealed.champion is None or sealed.baseline is None:
        return f"the trimmed patch has no sealed score{f': {sealed.reason}' if sealed else ''}"
    gain, claimed = sealed.gain, result.verdict.gain if result.verdict else None
    is_better = ev.is_better(sealed.champion, sealed.baseline, state.task.goal)
    if not is_better or (gain and gain.low is not None and gain.low <= 0):
        return "the sealed cases do not show that the trimmed patch beats the baseline"
    if gain and claimed and (gain.high or gain.value) < CARRIES_OVER * (claimed.low or claimed.value):
        return "less than half of the trimmed patch's gain is left on the sealed cases"
    return ""
