"""Runs the stages of an OpenEvolve evaluator, and knows which of them a program has not reached."""

from __future__ import annotations

import numbers
from typing import Any

Result = tuple[dict[str, Any], dict[str, Any]]
"""An evaluator's metrics and artifacts."""
_NAMES = ("evaluate_stage1", "evaluate_stage2", "evaluate_stage3")


def parts(result: Any) -> Result:
    return getattr(result, "metrics", result), getattr(result, "artifacts", {})


class Stages:
    def __init__(self, evaluator: Any, program: str) -> None:
        self._program, self._reached = program, 0
        self._stages: list[Any] = []
        for name in _NAMES:
            if not hasattr(evaluator, name):
                break
            # The evaluator's own `evaluate` may call them too.
            self._stages.append(self._watched(getattr(evaluator, name), len(self._stages) + 1))
            setattr(evaluator, name, self._stages[-1])

    def _watched(self, stage: Any, number: int) -> Any:
        def run(*positional: Any, **named: Any) -> Any:
            self._reached = max(self._reached, number)
            return stage(*positional, **named)

        return run

    def cascade(self, thresholds: list[float]) -> Result:
        """Run one stage after the other, for as long as the results so far reach each threshold."""
        metrics: dict[str, Any] = {}
        artifacts: dict[str, Any] = {}
        for number, stage in enumerate(self._stages):
            found, more = parts(stage(self._program))
            metrics, artifacts = {**metrics, **found}, {**artifacts, **more}
            if number >= len(thresholds) or _level(metrics) < thresholds[number]:
                break
        return metrics, artifacts

    def run_the_rest(self) -> list[Result]:
        """Run the stages that the program did not reach. A better program will, so their calls must be known too."""
        return [parts(stage(self._program)) for stage in self._stages[self._reached :]] if self._reached else []


def _level(metrics: dict[str, Any]) -> float:
    if "combined_score" in metrics:
        return float(metrics["combined_score"])
    values = [float(value) for name, value in metrics.items() if name != "error" and isinstance(value, numbers.Real)]
    return sum(values) / len(values) if values else float("-inf")
