"""Has the task's judge look at an output, and reads its answer."""

import json
import math
import shlex
import sys
from dataclasses import dataclass, field

from tasks.same_output.compare import Tolerance, in_text
from verifier.execution.cases import Case
from verifier.execution.commands import run_trusted
from verifier.execution.job_context import JobContext
from verifier.execution.run import RunOutput, input_of
from verifier.faults import Invalid, OutputDiffers, Unjudged, clip

MAX_METRICS = 32
JUDGE_ATTEMPTS = 3


@dataclass(frozen=True)
class Judgement:
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    feedback: str = ""


async def judge(context: JobContext, case: Case, ours: RunOutput, baseline: RunOutput, retry: bool = True) -> Judgement:
    """Return the judge's answer. Raise `Invalid` if the output is wrong, and `Unjudged` if the judge itself fails."""
    prepared, rules = context.prepared, context.prepared.spec.judge
    if rules.same_output and ours.digest == baseline.digest:
        return Judgement()
    if rules.same_output and not (rules.is_lenient or context.measure.times_calls):
        if found := in_text(ours.stdout.read_bytes(), baseline.stdout.read_bytes(), Tolerance()):
            raise OutputDiffers(found)
        await _ask(context, case, ours, baseline, retry)  # It finds the place, in a process of its own.
        raise OutputDiffers("the files that it writes differ")
    if not (rules.same_output or context.measure.times_calls):
        return await _ask(context, case, ours, baseline, retry)
    # A verdict sees the same output many times, and comparing it can take far longer than the calls did.
    return await prepared.lately((case, ours.digest), lambda: _ask(context, case, ours, baseline, retry))


async def _ask(context: JobContext, case: Case, ours: RunOutput, baseline: RunOutput, retry: bool) -> Judgement:
    rules = context.prepared.spec.judge
    tolerance = json.dumps(Tolerance(rules.tolerance, rules.absolute_tolerance, rules.ignore_lines))
    command = rules.command or shlex.join(["exec", sys.executable, "-I", "-m", "tasks.same_output", tolerance])
    paths = {
        "WAGGLE_INPUT": await input_of(context, case),
        "WAGGLE_OUTPUT": ours.output,
        "WAGGLE_STDOUT": ours.stdout,
        "WAGGLE_WALL_TIME": ours.end.wall_time,
        "WAGGLE_BASELINE_OUTPUT": baseline.output,
        "WAGGLE_BASELINE_STDOUT": baseline.stdout,
    }
    gives_score = context.measure.needs_judge_score
    for _ in range(JUDGE_ATTEMPTS if retry else 1):
        shown = ""
        try:
            printed, shown = await run_trusted(
                context, "the judge", command, case, paths, context.noisy and gives_score
            )
            return read_judgement(printed, gives_score, compares=not rules.command)
        except Unjudged as problem:
            failure = f"{problem}{shown}"
    raise Unjudged(failure)


def read_judgement(printed: str, needs_score: bool, compares: bool = False) -> Judgement:
    """Parse the JSON object on the last line that the judge printed. One that `compares` is Waggle's own."""
    last = printed.strip().rpartition("\n")[2].lstrip("\ufeff")
    try:
        answer = json.loads(last)
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict):
        raise Unjudged('the judge\'s last line is not a JSON object such as {"score": 1.5} or {"invalid": "why"}')
    answer = {key.lower(): value for key, value in answer.items()}
    if answer.get("invalid") not in (None, False):
        why = str(answer["invalid"])
        raise OutputDiffers(why) if compares else Invalid("rejected", f"the judge says: {why}")
    score = _number(answer.get("score"))
    if needs_score and score is None:
        raise Invalid("rejected", f"the judge gave no finite number as the score: {last[:200]}")
    metrics = answer.get("metrics") or {}
    if not isinstance(metrics, dict) or len(metrics) > MAX_METRICS:
        raise Unjudged(f'the judge\'s "metrics" must be an object with at most {MAX_METRICS} numbers')
    numbers = {clip(name)[:100]: number for name, value in metrics.items() if (number := _number(value)) is not None}
    return Judgement(score, numbers, clip(answer.get("feedback") or ""))


def _number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    try:
        return float(value) if math.isfinite(value) else None
    except OverflowError:
        return None
