"""Calls each tool's evaluator as that tool does, and turns its result into a judge's answer."""

from __future__ import annotations

import importlib
import json
import numbers
import runpy
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import libraries
from .stages import Stages, parts

Answer = dict[str, Any]
_MOST_METRICS = 32


def evaluate(settings: dict[str, Any], example: Path, codebase: Path) -> Answer:
    """Run the evaluator, which is in `example`, on the program, which is in `codebase`."""
    libraries.install()
    evaluator = example / settings["evaluator"]
    sys.path.insert(0, str(evaluator.parent))
    run = {"OpenEvolve": _openevolve, "ShinkaEvolve": _shinka, "CORAL": _coral}[settings["tool"]]
    answer = run(settings, evaluator, codebase)
    if settings.get("zero_fails") and answer.get("score") == 0:
        why = f"the evaluator gave 0, its score for a failure. {answer.get('feedback', '')}"
        return {"invalid": why.strip()}
    return answer


def _openevolve(settings: dict[str, Any], evaluator: Path, codebase: Path) -> Answer:
    module, program = importlib.import_module(evaluator.stem), str(codebase / settings["program"])
    stages = Stages(module, program)
    found, artifacts = (
        stages.cascade(settings["thresholds"]) if settings["cascade"] else parts(module.evaluate(program))
    )
    answer = _openevolve_answer(settings, found, artifacts)
    if settings.get("every_stage"):
        answer["later"] = [_openevolve_answer(settings, *result).get("score") for result in stages.run_the_rest()]
    return answer


def _openevolve_answer(settings: dict[str, Any], found: dict[str, Any], artifacts: dict[str, Any]) -> Answer:
    texts = {**artifacts, **{name: value for name, value in found.items() if isinstance(value, str)}}
    feedback = "\n".join(f"{name}: {text}" for name, text in texts.items())
    metrics = _numbers(found)
    scored = [value for name, value in metrics.items() if name not in settings["features"]] or list(metrics.values())
    if isinstance(found.get("error"), str) or found.get("timeout") is True or not scored:
        return {"invalid": feedback or "the evaluator reports a failure"}
    score = float(found["combined_score"]) if "combined_score" in found else sum(scored) / len(scored)
    return {"score": score, "metrics": metrics, "feedback": feedback}


def _shinka(settings: dict[str, Any], evaluator: Path, codebase: Path) -> Answer:
    with tempfile.TemporaryDirectory() as results:
        sys.argv = [str(evaluator), "--program_path", str(codebase / settings["program"]), "--results_dir", results]
        try:
            runpy.run_path(str(evaluator), run_name="__main__")
        except SystemExit:
            if not Path(results, "correct.json").exists():
                raise
        found, verdict = (json.loads(Path(results, f"{name}.json").read_text()) for name in ("metrics", "correct"))
    if not verdict["correct"]:
        return {"invalid": verdict.get("error") or "the evaluator finds the program incorrect"}
    public, feedback = found.get("public") or {}, found.get("text_feedback") or ""
    return {"score": found.get("combined_score"), "metrics": _numbers(public), "feedback": feedback}


def _coral(settings: dict[str, Any], evaluator: Path, codebase: Path) -> Answer:
    module, _, name = settings["entrypoint"].partition(":")
    sys.path.insert(0, str(evaluator.parents[module.count(".")]))
    config = SimpleNamespace(args=settings["args"], timeout=settings["timeout"], direction=settings["goal"])
    grader = getattr(importlib.import_module(module), name)(config)
    grader.codebase_path, grader.private_dir = str(codebase), str(evaluator.parents[settings["evaluator"].count("/")])
    result = grader.evaluate()
    if not isinstance(result, libraries.ScoreBundle):
        return {"score": float(result)}
    feedback = "\n".join(filter(None, [*(score.explanation for score in result.scores.values()), result.feedback]))
    if result.aggregated is None:
        return {"invalid": feedback or "the grader gave no score"}
    return {"score": float(result.aggregated), "feedback": feedback if result.is_public else ""}


def _numbers(found: dict[str, Any]) -> dict[str, float]:
    pairs = [each for each in found.items() if isinstance(each[1], numbers.Real) and not isinstance(each[1], bool)]
    return {name: float(value) for name, value in pairs[:_MOST_METRICS]}
