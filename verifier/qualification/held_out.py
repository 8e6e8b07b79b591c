"""Checks that a candidate is measured on inputs that its author has not seen."""

import os
from functools import partial

from evidence_board.concurrency import map_concurrently
from evidence_board.results.account import STORED_ANSWER_WINS
from verifier.execution.run import inputs_of
from verifier.held_out.make import HeldOut, held_out, some_of
from verifier.qualification.problem import Baseline, Problem

NOTHING_HELD_OUT = Problem("nothing_held_out", STORED_ANSWER_WINS.text, STORED_ANSWER_WINS.cure)


async def nothing_held_out(baseline: Baseline) -> Problem | None:
    made = (await _made(baseline)).values()
    baseline.altered = some_of(name for each in made for name in each.altered)
    return NOTHING_HELD_OUT if made and not baseline.altered else None


async def not_altered(baseline: Baseline) -> Problem | None:
    made = await _made(baseline)
    if not (gaps := {name: each.gap for name, each in made.items() if each.gap}):
        return None
    where = f" for {some_of(gaps)}" if baseline.context.prepared.spec.judge.benchmarks else ""
    is_partly = any(each.case for each in made.values())
    what = "a stored answer could still win" if is_partly else "no held-out case can be made"
    return Problem("not_altered", f"{what}{where}, because {next(iter(gaps.values()))}")


async def same_inputs(baseline: Baseline) -> Problem | None:
    context = baseline.context
    dev = await inputs_of(context, "dev") if context.prepared.spec.judge.cases else None
    if not dev or dev != await inputs_of(context, "hidden"):
        return None
    cure = "if they should differ, draw them from $WAGGLE_SEED"
    return Problem("same_inputs", "the dev and hidden inputs are the same", cure)


async def _made(baseline: Baseline) -> dict[str, HeldOut]:
    context, spec = baseline.context, baseline.context.prepared.spec
    cases = context.cases("hidden") if spec.judge.same_output and not spec.holds_out_cases else []
    # Everyone waits for this, and each benchmark takes a dozen runs. Those that need the machine still take turns.
    made = await map_concurrently(partial(held_out, context), cases, len(os.sched_getaffinity(0)))
    return {case.name: each for case, each in zip(cases, made, strict=True)}
