"""Says what a way to measure is. The verifier knows each one only through this class."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from tasks.measure.reports import Reported

Metrics = dict[str, float]
PROFILE = "harness.toml"
"""Where the measure is a child run, the candidate writes its harness profile to this file in its output folder."""


class Observed(NamedTuple):
    """What the sandbox and the judge found in one run of the command."""

    wall_time: float
    cpu_time: float
    peak_memory: int
    judge_score: float | None
    start_up: float = 0.0
    """If calls were timed, the process took this many seconds to get ready for the first."""
    calls: tuple[float, ...] = ()
    driver: tuple[float, ...] = ()
    """By the command's own word, its driver took this much of each call."""
    reported: Mapping[str, Reported] = {}
    iterations: int = 0
    """For a suite's benchmark, if their number is fixed: those of all rounds together."""


class Measure(ABC):
    """A measure turns one run of the task's command on one case into a number."""

    is_a_time: ClassVar[bool] = False
    """A time is always noisy. Scores are scaled between machines."""
    needs_judge_score: ClassVar[bool] = False
    """The judge must print a score, and not only say whether the output is valid."""
    needs_exact_cpu_time: ClassVar[bool] = False
    """The sandbox then keeps the command from hiding the CPU time of its child processes."""
    times_calls: ClassVar[bool] = False
    """The command speaks the call protocol. Each file of a case is one call's input, and only the results count."""
    reads_a_report: ClassVar[bool] = False
    """The time is the command's own word. Its clock would go on between slices, so pairs are run in turns."""
    costs_money: ClassVar[bool] = False
    """Every run is paid for, so the verifier makes none that it can do without."""

    @abstractmethod
    def score(self, observed: Observed) -> float:
        """Return the score of one run whose output the judge has accepted."""

    def side_metrics(self, observed: Observed) -> Metrics:
        """Return what else the run has cost. A task can bound each of these under [limits]."""
        return {}

    async def after_command(self, case: str, source: str | None, output: Path) -> float:
        """Do any further work on the command's output before it is judged, and return the seconds that it took."""
        return 0.0

    def objection_to_baseline(self, runs: Sequence[Metrics]) -> str:
        """Return the reason, if these runs of the baseline show that a comparison with it would mean nothing."""
        return ""

    def objection_to_gain(self, ours: Sequence[Metrics], theirs: Sequence[Metrics]) -> str:
        """Return what was lost, if our runs got their better score by giving up something that must be kept."""
        return ""
