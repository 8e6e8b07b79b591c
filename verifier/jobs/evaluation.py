"""Evaluates a snapshot on the dev cases, to give an agent feedback. An evaluation never promotes."""

from contextlib import suppress
from functools import partial

from evidence_board import events as ev
from evidence_board import snapshots
from tasks.fs.folders import Files
from verifier import statistics
from verifier.execution.build import build
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid, clip
from verifier.scoring.pairing import Pairing, scorer_of
from verifier.scoring.score import Score, kept_build, score

_FEWEST_PAIRS, _MOST_PAIRS = 4, 12
_WORTH_SECONDS = 3.0
"""Between the fewest and the most pairs, a timed evaluation adds pairs until it has run for this many seconds."""


async def evaluate(context: JobContext, snapshot: Files, start: Files | None = None) -> ev.Evaluated:
    """Score the snapshot on the dev cases. Given `start`, which the agent began from, run the two in a few pairs."""
    result = partial(ev.Evaluated, snapshot=snapshots.pack(snapshot)[0], sandbox=context.prepared.sandbox.name)
    runs: list[Score] = []
    try:
        measure = scorer_of(context, await build(context, snapshot), "dev", runs)
        if start is not None:
            pairing = Pairing(context)
            with suppress(_StartFailed):
                while (count := len(pairing.pairs)) < _MOST_PAIRS and (
                    count < _FEWEST_PAIRS or pairing.busy_seconds < _WORTH_SECONDS
                ):
                    await pairing.add(measure, partial(_score_start, context, start))
                gain = statistics.gain(pairing.pairs, context.prepared.spec.metric.goal)
                result = partial(result, against=snapshots.pack(start)[0], gain=gain, runs=count)
        if not runs:
            await measure()
    except Invalid as problem:
        return result(outcome="invalid", failure=problem.failure, reason=clip(problem))
    except ERRORS as problem:
        return result(outcome="error", reason=clip(problem))
    value = statistics.mean([run.value for run in runs])
    return result(outcome="valid", score=value, metrics=runs[-1].metrics, feedback=runs[-1].feedback)


class _StartFailed(Exception):
    """An agent may start from a snapshot that does not work. Its evaluation then has no pairs."""


async def _score_start(context: JobContext, start: Files) -> float:
    try:
        return (await score(context, await kept_build(context, start), "dev")).value
    except Invalid:
        raise _StartFailed from None
