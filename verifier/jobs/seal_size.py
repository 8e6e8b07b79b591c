"""Works out how many pairs a seal runs, and how long it may take."""

from typing import NamedTuple

from evidence_board import events as ev
from evidence_board.results.confirmation import least_claimed, winning_verdicts
from evidence_board.state import deadlines
from evidence_board.state.run_state import RunState
from tasks.spec.task_toml import Spec
from verifier import statistics
from verifier.execution.cases import SPLITS

FEWEST_PAIRS = 6
"""Even if one side wins them all, fewer pairs could be luck more than once in 40."""
MOST_PAID_RUNS = 3 + 2 * FEWEST_PAIRS
"""If runs cost money, a sealed case takes at most this many: three to see that the score varies, and then the pairs."""
_NARROW_PAIRS = 30
"""A gain that needs few pairs still gets up to this many, if they are quick, for a narrow interval."""
_SPARE_SECONDS = 60


class SealSize(NamedTuple):
    """How many pairs to run on a split, if the score is noisy."""

    pairs: int = FEWEST_PAIRS
    seconds: float = 12.0
    """Fewer pairs are run if they would take longer than this."""
    spare_seconds: float = 12.0
    """More pairs are run, for a narrow interval, if they fit in this."""

    def count(self, pair_seconds: float) -> int:
        narrow = min(round(self.spare_seconds / pair_seconds), _NARROW_PAIRS)
        return max(min(self.pairs, round(self.seconds / pair_seconds)), narrow, FEWEST_PAIRS)


BESIDE_THE_SEALED = SealSize(spare_seconds=3.0)
"""The dev and hidden cases only show whether the gain carries over, so they get less."""


def size_for(state: RunState) -> SealSize:
    """Return enough pairs to confirm the gain that the run claims, within the limits on pairs and time."""
    needed = statistics.pairs_to_confirm(least_claimed(state), winning_verdicts(state))
    seconds = deadlines.time_for_sealed_pairs(state, state.sealing.time if state.sealing else state.last_time)
    return SealSize(int(min(max(needed, FEWEST_PAIRS), deadlines.MOST_SEALED_PAIRS)), seconds)


def least_seal_seconds(spec: Spec, outlook: ev.Outlook, noisy: bool) -> float:
    """Return how long a seal with the fewest pairs takes on a machine that is half as fast and has nothing built.

    Unless time is the score, a champion may well use all of the time that it is allowed.
    """
    seconds = outlook.seconds
    baseline = 2 * seconds["command"]
    champion = baseline if spec.metric.measure.is_a_time else spec.run.timeout
    runs = (len(SPLITS) if spec.holds_out_cases else 1) * (2 + FEWEST_PAIRS if noisy else 2) * outlook.cases
    once = seconds.get("setup", 0) + 2 * seconds.get("build", 0) + len(SPLITS) * outlook.cases * seconds.get("cases", 0)
    return round(_SPARE_SECONDS + 2 * once + runs * (champion + baseline + 4 * seconds.get("judge", 0)))
