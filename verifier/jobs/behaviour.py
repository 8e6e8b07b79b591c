"""Compares a snapshot's behaviour with the baseline's, for an agent, or for a champion that has more to meet."""

from contextlib import suppress

from evidence_board import events as ev
from tasks.fs.folders import Files
from verifier.comparison.side import Side
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, BehavesDifferently, Invalid, clip


async def compare_with_baseline(context: JobContext, files: Files) -> ev.Compared:
    side = Side(context, files)
    failure: ev.Failure | None = None
    reason = ""
    try:
        await side.behave()
    except BehavesDifferently as problem:
        failure, reason = problem.failure, clip(problem)
    except (Invalid, *ERRORS) as problem:
        reason = clip(problem)
    else:
        side.keep_build()
    sandbox = context.prepared.sandbox.name
    return ev.Compared(
        snapshot=side.snapshot, sandbox=sandbox, failure=failure, reason=reason, behaviour=side.behaviour
    )


async def refusal_of(context: JobContext, files: Files) -> BehavesDifferently | None:
    """Try the known witnesses on a snapshot that is about to be handed over."""
    if context.prepared.witnesses:
        with suppress(Invalid):  # If it does not build, the job's own work says so.
            try:
                await Side(context, files).meet_witnesses()
            except BehavesDifferently as refusal:
                return refusal
    return None
