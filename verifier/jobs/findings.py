"""Carries what was found while a task was made into the run that the same process starts, so nothing is done twice.

Findings travel in memory and then in the run's private store. None is ever read from a task's or a project's folder.
"""

import hashlib

from msgspec import Struct

from evidence_board.events import Baselined, Profile
from tasks.spec.load import Task
from verifier.analysis.hot_spots import as_flame
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.profile import Taken
from verifier.scoring.machine_speed import this_machine
from verifier.scoring.score import baseline_score


class Findings(Struct, frozen=True):
    subject: str
    """They hold only where `subject_of` gives this."""
    baseline: Baselined
    profile: Profile | None = None
    flame: bytes = b""


def subject_of(task: Task, secret: bytes, sandbox: str) -> str:
    """Return a hash of the task, its cases, the sandbox and this machine."""
    digest = hashlib.sha256(repr((task.spec.model_dump_json(), secret, sandbox, this_machine())).encode())
    for files in (task.workspace, task.judge):
        listed = [(name, hashlib.sha256(text).digest(), runs) for name, (text, runs) in sorted(files.items())]
        digest.update(ascii(listed).encode())
    return digest.hexdigest()


def findings_of(task: Task, secret: bytes, baseline: Baselined, taken: Taken | None) -> Findings:
    subject = subject_of(task, secret, baseline.sandbox)
    return Findings(subject, baseline, taken.profile, as_flame(taken.stacks)) if taken else Findings(subject, baseline)


async def adopt_baseline(context: JobContext, found: Baselined) -> Baselined:
    """Return the earlier result, once the baseline has been built and run here, as any later job needs it to be."""
    try:
        await baseline_score(context, "dev")
    except (Invalid, *ERRORS):
        return await verify_baseline(context)  # It finds out why.
    context.prepared.baseline_tests = found.checks.tests if found.checks else None
    context.prepared.check_seconds = found.outlook.seconds.get("check", 0.0) if found.outlook else 0.0
    return found
