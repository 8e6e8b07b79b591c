"""Imitates the few names that evaluators import from their tools, so that the tools need not be installed."""

from __future__ import annotations

import json
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .standin import load_program


@dataclass
class EvaluationResult:
    metrics: dict[str, Any]
    artifacts: dict[str, Any] = field(default_factory=dict)


def run_shinka_eval(
    program_path: str,
    results_dir: str,
    experiment_fn_name: str,
    num_runs: int,
    get_experiment_kwargs: Any = None,
    aggregate_metrics_fn: Any = None,
    validate_fn: Any = None,
    *_: Any,
    **__: Any,
) -> tuple[dict[str, Any], bool, str | None]:
    """Imitate ShinkaEvolve's function of this name, without plots, early stopping or parallel runs."""
    results: list[Any] = []
    seconds: list[float] = []
    faults: list[str] = []
    try:
        experiment = getattr(load_program(Path(program_path)), experiment_fn_name)
        for number in range(num_runs):
            named = get_experiment_kwargs(number) if get_experiment_kwargs else {"seed": number + 1}
            began = time.perf_counter()
            results.append(experiment(**named))
            seconds.append(time.perf_counter() - began)
            valid, why = validate_fn(results[-1]) if validate_fn else (True, None)
            if not valid:
                faults.append(why or "a result is not valid")
        metrics = {**aggregate_metrics_fn(results), "execution_time_mean": statistics.mean(seconds)}
    except Exception as problem:
        metrics, faults = {"combined_score": 0.0}, [f"{type(problem).__name__}: {problem}"]
    metrics.pop("extra_data", None)
    fault = faults[0] if faults else None
    for name, content in (("metrics", metrics), ("correct", {"correct": not faults, "error": fault})):
        Path(results_dir, f"{name}.json").write_text(json.dumps(content, default=_plain))
    return metrics, not faults, fault


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


@dataclass
class Score:
    value: float | None
    name: str
    explanation: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass
class ScoreBundle:
    scores: dict[str, Score]
    aggregated: float | None = None
    is_public: bool = True
    feedback: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)


class TaskGrader:
    """Imitates the base class of CORAL's graders."""

    codebase_path: str
    private_dir: str
    tune = False

    def __init__(self, config: SimpleNamespace) -> None:
        self.config = config
        self.args = config.args
        self.timeout = config.timeout

    @property
    def eval_logs_dir(self) -> Path:
        return Path(tempfile.gettempdir())

    def get_python_command(self) -> list[str]:
        return [sys.executable]

    def run_program(self, filename: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, str(Path(self.codebase_path, filename)), *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=self.codebase_path, timeout=self.timeout)

    def run_script(self, script: str, timeout: int = 300) -> subprocess.CompletedProcess[str]:
        return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=timeout)

    def run_script_json(self, script: str, timeout: int = 300) -> Any:
        done = self.run_script(script, timeout)
        start = ("\n" + done.stdout).rfind("\n{")
        if done.returncode or start < 0:
            raise RuntimeError(done.stderr[-2000:] or "the script printed no JSON object")
        return json.JSONDecoder().raw_decode(done.stdout[start:])[0]

    def read_eval_path(self, name: str) -> Path:
        return Path(self.private_dir, "eval", name)

    def read_eval(self, name: str) -> str:
        return self.read_eval_path(name).read_text()

    def score(
        self, value: float | None, explanation: str = "", feedback: str | None = None, metadata: Any = None
    ) -> ScoreBundle:
        return ScoreBundle({"eval": Score(value, "eval", explanation)}, value, feedback=feedback)

    bundle = score

    def fail(self, explanation: str = "", feedback: str | None = None) -> ScoreBundle:
        return self.score(None, explanation, feedback)


def install() -> None:
    """Register the imitations in `sys.modules`, under the tools' own module names."""
    offered: dict[str, list[Any]] = {
        "openevolve": [],
        "openevolve.evaluation_result": [EvaluationResult],
        "shinka": [],
        "shinka.core": [run_shinka_eval],
        "shinka.core.wrap_eval": [run_shinka_eval],
        "coral": [],
        "coral.grader": [TaskGrader],
        "coral.grader.task_grader": [TaskGrader],
        "coral.types": [Score, ScoreBundle],
    }
    for name, members in offered.items():
        module = sys.modules[name] = ModuleType(name)
        vars(module).update({member.__name__: member for member in members}, __path__=[])
        parent, _, last = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], last, module)
