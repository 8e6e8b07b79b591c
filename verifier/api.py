"""The one door into the verifier. The command imports nothing else of it."""

from verifier.analysis.hot_spots import summarize
from verifier.execution.cases import Split, cases_of, files_of
from verifier.faults import ERRORS, MACHINE_ERRORS, Invalid
from verifier.jobs.hidden_paths import hint
from verifier.jobs.profile import NoProfile, Taken
from verifier.jobs.seal import MOST_PAID_RUNS
from verifier.service.child_runs import PROFILE
from verifier.tryout import Tryout, profile_baseline, try_out

__all__ = [
    "ERRORS",
    "MACHINE_ERRORS",
    "MOST_PAID_RUNS",
    "PROFILE",
    "Invalid",
    "NoProfile",
    "Split",
    "Taken",
    "Tryout",
    "cases_of",
    "files_of",
    "hint",
    "profile_baseline",
    "summarize",
    "try_out",
]
