"""Measures evaluations a second on a trivial task: `python -m benchmarks.throughput [OPENEVOLVE_RUN]`.

Each contender runs the same two Python commands, on all cores, in turn. The argument is the path of `openevolve-run`,
installed in an environment of its own.
"""

import json
import os
import random
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import trivial
from tasks.fs.folders import scratch

ROUNDS = 3
SECONDS = 15
CORES = len(os.sched_getaffinity(0))
WARM_UP = 20
"""This many evaluations at the start of each round are not counted."""

# The bare pool runs this code, and OpenEvolve uses it as its evaluator.
EVALUATOR = """import json, os, shutil, subprocess, tempfile, time
def evaluate(program):
    with tempfile.TemporaryDirectory() as work:
        shutil.copy(program, work + "/solve.py")
        env = {{"PATH": {path!r}, "WAGGLE_STDOUT": work + "/out"}}
        with open(work + "/out", "wb") as out:
            subprocess.run({command!r}, shell=True, cwd=work, env=env, stdout=out, check=True)
        answer = subprocess.run({judge!r}, shell=True, cwd={judged!r}, env=env, capture_output=True, check=True)
    with open({times!r}, "a") as times:
        print(time.time(), file=times)
    return {{"combined_score": json.loads(answer.stdout)["score"]}}
"""


def evaluator(task: Path, folder: Path) -> str:
    commands = {"command": trivial.COMMAND, "judge": trivial.JUDGE, "judged": str(task / "judge")}
    return EVALUATOR.format(path=str(Path(sys.executable).parent), times=str(folder / "times"), **commands)


def noted(folder: Path) -> list[float]:
    """Return the times at which the evaluator finished each evaluation."""
    return sorted(map(float, (folder / "times").read_text().split()))


def variant() -> str:
    return trivial.SOLVE.replace("0.5", f"{random.random():.9f}")


def bare_pool(task: Path, folder: Path) -> list[float]:
    defined: dict[str, Callable[[Path], object]] = {}
    exec(evaluator(task, folder), defined)
    deadline = time.monotonic() + SECONDS

    def work(_: int) -> None:
        while time.monotonic() < deadline:
            defined["evaluate"](task / "workspace/solve.py")

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(work, range(CORES)))
    return noted(folder)


def tuners(task: Path, folder: Path) -> list[float]:
    with trivial.running(task, folder / "run", "--time", SECONDS):
        pass
    return trivial.evaluation_times(folder / "run")


def model_agents(task: Path, folder: Path) -> list[float]:
    with (
        trivial.scripted_model(
            lambda _: trivial.call("write", path="solve.py", content=variant(), then="evaluate")
        ) as url,
        trivial.running(task, folder / "run", "--time", SECONDS + 5, *trivial.model_flags(url)),
    ):
        pass
    return trivial.evaluation_times(folder / "run")


def openevolve(program: str, task: Path, folder: Path) -> list[float]:
    with trivial.scripted_model(lambda _: {"content": f"```python\n{variant()}```"}) as url:
        config = {
            "max_iterations": 300,
            "checkpoint_interval": 10**6,
            "log_level": "ERROR",
            "diff_based_evolution": False,
            "llm": {"api_base": url, "api_key": "none", "models": [{"name": "scripted"}]},
            "evaluator": {"parallel_evaluations": CORES, "cascade_evaluation": False},
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        (folder / "evaluator.py").write_text(evaluator(task, folder))
        command = [program, str(task / "workspace/solve.py"), "evaluator.py", "--config", "config.yaml", "-o", "out"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return noted(folder)


def main() -> None:
    contenders: dict[str, Callable[[Path, Path], list[float]]] = {
        "bare pool": bare_pool,
        "Waggle, tuners": tuners,
        "Waggle, scripted model": model_agents,
    }
    if sys.argv[1:]:
        contenders["OpenEvolve, scripted model"] = partial(openevolve, os.path.abspath(sys.argv[1]))
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, contend in contenders.items():
            with scratch() as folder:
                rates[name].append(trivial.rate(contend(trivial.make_task(folder / "task"), folder)[WARM_UP:]))
    for name, found in rates.items():
        ratios = [ours / bare for ours, bare in zip(found, rates["bare pool"], strict=True)]
        print(
            f"{name:<28}{median(found):6.1f} a second, {median(ratios):.2f}× ({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    main()
