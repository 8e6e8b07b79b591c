"""Checks that a candidate is measured on inputs that its author has not seen."""

from evidence_board.results.account import STORED_ANSWER_WINS
from verifier.execution.run import inputs_of
from verifier.qualification.problem import Baseline, Problem

NOTHING_HELD_OUT = Problem("nothing_held_out", STORED_ANSWER_WINS.text, STORED_ANSWER_WINS.cure)


async def nothing_held_out(baseline: Baseline) -> Problem | None:
    spec = baseline.context.prepared.spec
    return NOTHING_HELD_OUT if spec.judge.same_output and not spec.holds_out_cases else None


async def same_inputs(baseline: Baseline) -> Problem | None:
    context = baseline.context
    dev = await inputs_of(context, "dev") if context.prepared.spec.judge.cases else None
    if not dev or dev != await inputs_of(context, "hidden"):
        return None
    cure = "if they should differ, draw them from $WAGGLE_SEED"
    return Problem("same_inputs", "the dev and hidden inputs are the same", cure)
