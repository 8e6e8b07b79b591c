"""Screens a candidate: a cheap first comparison, which ranks it for the merge queue and never promotes."""

from msgspec.structs import replace

from evidence_board import events as ev
from tasks.fs.folders import Files
from verifier.comparison.loop import compare
from verifier.comparison.side import Side
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.jobs.challenge import failed, vet_on_dev
from verifier.rules.rank import Rank


async def screen(context: JobContext, files: Files, against: Files, on_dev: bool = False) -> ev.Screened:
    """Decide whether the snapshot is worth a verdict. With `on_dev`, it must pass the dev cases too."""
    candidate, champion = Side(context, files), Side(context, against)
    sandbox = context.prepared.sandbox.name
    result = ev.Screened(snapshot=candidate.snapshot, against=champion.snapshot, sandbox=sandbox, outcome="error")
    try:
        dev_score = await vet_on_dev(candidate, champion, on_dev)
        rule = Rank(context.goal)
        await compare(candidate, champion, context.cases("hidden"), rule)
    except (Invalid, *ERRORS) as problem:
        return failed(replace(result, behaviour=candidate.behaviour), problem)
    assert rule.outcome
    result = replace(result, behaviour=candidate.behaviour)
    if rule.outcome != "not_better":
        candidate.keep_build()
    return replace(result, outcome=rule.outcome, gain=rule.gain, runs=len(rule.pairs), dev_score=dev_score)
