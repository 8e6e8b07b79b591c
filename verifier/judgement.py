"""Reads the judge's last line."""

import json
import math
from dataclasses import dataclass, field

from verifier.faults import Invalid, Unjudged, clip

MAX_METRICS = 32


@dataclass(frozen=True)
class Judgement:
    score: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)
    feedback: str = ""


def read_judgement(printed: str, needs_score: bool) -> Judgement:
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
