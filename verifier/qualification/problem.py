"""What a guard is given, and what it finds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from evidence_board.events import Failure
from tasks.fs.workspace_pool import Overlay
from verifier.execution.job_context import JobContext
from verifier.scoring.score import Score

Fatal = Literal[
    "baseline_fails",
    "cannot_measure",
    "hidden_path",
    "output_varies",
    "edits_do_not_run",
    "in_the_background",
    "dropped_variable",
    "unchecked",
    "only_fails",
    "no_test_ran",
    "fixed_time",
    "differs_from_its_tool",
]
"""After one of these, no measurement would mean anything."""
Doubt = Literal[
    "weak_trust",
    "nothing_held_out",
    "not_altered",
    "same_inputs",
    "score_varies",
    "no_output",
    "varying_files",
    "exit_status",
    "lax_judge",
    "dead_files",
    "too_short",
    "busy",
]


class Problem(NamedTuple):
    """Something that is wrong with a task. The `cure` speaks of task.toml; a command with flags gives its own."""

    kind: Fatal | Doubt
    cause: str
    cure: str = ""
    failure: Failure | None = None
    """How the baseline has failed, if it has."""

    def __str__(self) -> str:
        return "; ".join(filter(None, [self.cause, self.cure]))


class Refused(Exception):
    """A guard has found a fatal problem, so the later ones need not run."""

    def __init__(self, kind: Fatal, cause: str, cure: str = "") -> None:
        super().__init__(cause)
        self.problem = Problem(kind, cause, cure)


@dataclass
class Baseline:
    """A baseline that has passed its tests, and a few runs on the hidden cases."""

    context: JobContext
    built: Overlay
    runs: list[Score]
    seconds_before_its_code: float = 0.0
    """The command runs for at least this long before it needs an editable file."""
    altered: str = ""
    """The files and calls from which held-out cases have been made."""

    @property
    def tests(self) -> int | None:
        """Return how many tests have passed, or None if they could not be counted."""
        return self.context.prepared.baseline_tests

    @property
    def scores(self) -> list[float]:
        return [run.value for run in self.runs]
