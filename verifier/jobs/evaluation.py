"""Evaluates a snapshot on the dev cases, to give an agent feedback. An evaluation never promotes."""

from contextlib import suppress
from functools import partial

from evidence_board import events as ev
from tasks.fs.folders import Files
from verifier import statistics
from verifier.comparison.loop import compare
from verifier.comparison.side import Side
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid, ReferenceFailed, clip
from verifier.rules.fixed_number import FixedNumber
from verifier.rules.rule import FEWEST_FOR_AN_INTERVAL
from verifier.scoring.score import Score, score_within_limits

_MOST_PAIRS = 12
_WORTH_SECONDS = 3.0
"""An agent is waiting, so beyond the fewest pairs, more are added only until they have run for this long."""


async def evaluate(context: JobContext, files: Files, start: Files | None = None) -> ev.Evaluated:
    """Score the snapshot on the dev cases. Given `start`, which the agent began from, run the two in a few pairs."""
    candidate = Side(context, files, needs_tests=False)
    result = partial(ev.Evaluated, snapshot=candidate.snapshot, sandbox=context.prepared.sandbox.name)
    runs: list[Score] = []
    try:
        if start is not None:
            rule = FixedNumber(
                context.goal, _MOST_PAIRS, fewest=FEWEST_FOR_AN_INTERVAL, busy_seconds=_WORTH_SECONDS, is_a_hint=True
            )
            reference = Side(context, start)
            with suppress(ReferenceFailed):  # An agent may start from a snapshot that does not work.
                runs = (await compare(candidate, reference, context.cases("dev"), rule)).ours
                result = partial(result, against=reference.snapshot, gain=rule.gain, runs=len(rule.pairs))
        runs = runs or [await score_within_limits(context, await candidate.build(), "dev")]
    except Invalid as problem:
        return result(outcome="invalid", failure=problem.failure, reason=clip(problem))
    except ERRORS as problem:
        return result(outcome="error", reason=clip(problem))
    value = statistics.mean([run.value for run in runs])
    return result(outcome="valid", score=value, metrics=runs[-1].metrics, feedback=runs[-1].feedback)
