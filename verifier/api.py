"""The one door into the verifier. The command imports nothing else of it, but the service that it starts.

There are two operations for measuring, both on a task that `open_task` has laid out:

- `qualify(context)` returns the task's problems: everything that is checked before a measurement is believed.
- `compare(candidate, reference, cases, rule)` runs two sides until the rule has its answer.

`verify_baseline` and `verify` are a run's own first job and its verdict, which are built from those two.
"""

from tasks.measure.base import PROFILE
from verifier.analysis.hot_spots import summarize
from verifier.comparison.carry_over import Carried, carry_over
from verifier.comparison.loop import Comparison, Earlier, compare, vet
from verifier.comparison.reported import beside_the_clock, unreported_loss, unshown_saving
from verifier.comparison.side import Revision, Side
from verifier.delivery.edits import Edits, edits_between
from verifier.delivery.sources import Source, Sources
from verifier.execution.build_caches import sharing_build_caches
from verifier.execution.cases import SPLITS, Case, Split, cases_of, files_of
from verifier.execution.job_context import ACTIVITY, JobContext, ToolRun, open_task
from verifier.faults import (
    ERRORS,
    MACHINE_ERRORS,
    BehavesDifferently,
    Invalid,
    OutputDiffers,
    ReferenceFailed,
    SetupFailed,
    Unjudged,
    clip,
)
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.findings import Findings, findings_of
from verifier.jobs.profile import NoProfile, Taken
from verifier.jobs.seal_size import MOST_PAID_RUNS, size_for
from verifier.jobs.verdict import verify
from verifier.needed_files import needed_files
from verifier.qualification.checks import checks_of
from verifier.qualification.hidden_paths import hint
from verifier.qualification.live_edits import MORE_WATCHES
from verifier.qualification.problem import Problem, Refused
from verifier.qualification.qualify import explain, qualify
from verifier.qualification.tests_ran import files_with_tests
from verifier.qualification.variables import require_variables
from verifier.rules.carries_over import CarriesOver
from verifier.rules.difference import Difference, Differences
from verifier.rules.estimate import Estimate
from verifier.rules.fixed_number import FixedNumber
from verifier.rules.time_limit import TimeLimit
from verifier.scoring.machine_speed import describe_machine
from verifier.scoring.score import Score
from verifier.shell import Shell, open_shell
from verifier.statistics import Pair, pairs_to_confirm, share_of_a_rate
from verifier.tryout import Tryout, profile_baseline, try_out

__all__ = [
    "ACTIVITY",
    "ERRORS",
    "MACHINE_ERRORS",
    "MORE_WATCHES",
    "MOST_PAID_RUNS",
    "PROFILE",
    "SPLITS",
    "BehavesDifferently",
    "Carried",
    "CarriesOver",
    "Case",
    "Comparison",
    "Difference",
    "Differences",
    "Earlier",
    "Edits",
    "Estimate",
    "Findings",
    "FixedNumber",
    "Invalid",
    "JobContext",
    "NoProfile",
    "OutputDiffers",
    "Pair",
    "Problem",
    "ReferenceFailed",
    "Refused",
    "Revision",
    "Score",
    "SetupFailed",
    "Shell",
    "Side",
    "Source",
    "Sources",
    "Split",
    "Taken",
    "TimeLimit",
    "ToolRun",
    "Tryout",
    "Unjudged",
    "beside_the_clock",
    "carry_over",
    "cases_of",
    "checks_of",
    "clip",
    "compare",
    "describe_machine",
    "edits_between",
    "explain",
    "files_of",
    "files_with_tests",
    "findings_of",
    "hint",
    "needed_files",
    "open_shell",
    "open_task",
    "pairs_to_confirm",
    "profile_baseline",
    "qualify",
    "require_variables",
    "share_of_a_rate",
    "sharing_build_caches",
    "size_for",
    "summarize",
    "try_out",
    "unreported_loss",
    "unshown_saving",
    "verify",
    "verify_baseline",
    "vet",
]  # fmt: skip
