"""Has the task's judge look at an output, and reads its answer."""

import json
import math
from dataclasses import dataclass, field

from verifier.execution.cases import Case
from verifier.execution.commands import run_trusted
from verifier.execution.job_context import JobContext
from verifier.execution.run import RunOutput, difference, input_of
from verifier.faults import Invalid, Unjudged, clip

MAX_METRICS = 32
JUDGE_ATTEMPTS = 3


@dataclass(frozen=True)
class Judgement:
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    feedback: str = ""


async def judge(context: JobContext, case: Case, ours: RunOutput, baseline: RunOutput, retry: bool = True) -> Judgement:
    """Return the judge's answer. Raise `Invalid` if the output is wrong, and `Unjudged` if the judge itself fails."""
    command = context.prepared.spec.judge.command
    if command is None:
        if ours.digest != baseline.digest:
            raise Invalid(
                "rejected", f"it does not print and write what the baseline does: {difference(ours, baseline)}"
            )
        return Judgement()
    paths = {
        "WAGGLE_INPUT": await input_of(context, case),
        "WAGGLE_OUTPUT": ours.output,
        "WAGGLE_STDOUT": ours.stdout,
        "WAGGLE_BASELINE_OUTPUT": baseline.output,
    }
    gives_score = context.measure.needs_judge_score
    for _ in range(JUDGE_ATTEMPTS if retry else 1):
        shown = ""
        try:
            printed, shown = await run_trusted(
                context, "the judge", command, case, paths, context.noisy and gives_score
            )
            return read_judgement(printed, gives_score)
        except Unjudged as problem:
            failure = f"{problem}{shown}"
    raise Unjudged(failure)


def read_judgement(printed: str, needs_score: bool) -> Judgement:
    """Parse the JSON object on the last line that the judge printed."""
    last = printed.strip().rpartition("\n")[2].lstrip("\ufeff")
    try:
        answer = json.loads(last)
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict):
        raise Unjudged('the judge\'s last line is not a JSON object such as {"score": 1.5} or {"invalid": "why"}')
    answer = {key.lower(): value for key, value in answer.items()}
    if answer.get("invalid") not in (None, False):
        raise Invalid("rejected", f"the judge says: {answer['invalid']}")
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
