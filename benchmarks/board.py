"""Measures whether the board helps tuners: `python -m benchmarks.board FOLDER [TASK...]`. It resumes if interrupted.

Each task is a `waggle compare` in FOLDER. Optuna alone then gets the same cases, with no swarm and no verdicts: its
result is the point with the best dev score, measured on the sealed cases like a champion.
"""

import subprocess
import sys
from pathlib import Path

import anyio
import msgspec
import optuna

from evidence_board import events as ev
from evidence_board.results.summary import gain_on
from tasks.fs.knobs import find_knobs, set_knobs
from tasks.sandbox.base import Sandbox
from tasks.spec.load import Task, find_task, load_task
from verifier.execution.job_context import open_task
from verifier.jobs.baseline import verify_baseline
from verifier.jobs.evaluation import evaluate
from verifier.jobs.seal import seal
from waggle.compare.folder import ComparisonFolder, Trial
from waggle.compare.render import show_pairs
from waggle.compare.results import TrialResult, make_table, read_outcome
from waggle.config.settings import Settings
from waggle.launch import preflight
from worker.agents.tuner.search import distribution

SEED, REPEATS, EVALUATIONS = 2000, 10, 30
ARMS = {"swarm": "", "no-board": "--no-board", "one-agent": "--groups 1 --group-size 1"}


async def optuna_alone(task: Task, trial: Trial, secret: bytes, sandbox: Sandbox) -> TrialResult:
    knobs, goal = find_knobs(task.baseline), task.spec.metric.goal
    space = {knob.name: distribution(knob) for knob in knobs}
    study = optuna.create_study(direction=goal, sampler=optuna.samplers.TPESampler(seed=SEED + trial.repeat))
    async with open_task(task, secret, sandbox) as context:
        await verify_baseline(context)
        for _ in range(EVALUATIONS):
            asked = study.ask(space)
            score = (await evaluate(context, set_knobs(task.baseline, knobs, asked.params))).score
            study.tell(asked, score, optuna.trial.TrialState.FAIL if score is None else None)
        sealed: ev.Sealed = await seal(context, set_knobs(task.baseline, knobs, study.best_params))
    result = sealed.splits["sealed"]
    return TrialResult(
        task=trial.task, arm="optuna", repeat=trial.repeat, score=result.champion, gain=gain_on(result, goal)
    )


def measure(folder: Path, name: str) -> None:
    comparison = ComparisonFolder(folder / name)
    arguments = [name, *(f"--arm={arm}={flags}" for arm, flags in ARMS.items())]
    arguments += [f"--repeats={REPEATS}", f"--seed={SEED}", f"--max-evaluations={EVALUATIONS}"]
    command = [sys.executable, "-m", "waggle", "compare", f"--out={comparison.path}"]
    subprocess.run(command if comparison.file.exists() else command + arguments, stdout=subprocess.DEVNULL, check=True)
    trials = list(comparison.trials(comparison.design()))
    runs = [outcome for trial in trials if (outcome := read_outcome(trial))]
    task, sandbox = load_task(find_task(name)), preflight.choose_sandbox(Settings(), untrusted=False)
    for trial in (trial for trial in trials if trial.arm == "swarm"):
        kept = trial.folder.path.with_name(f"optuna-{trial.repeat}.json")
        if not kept.exists():
            secret = comparison.secret_of(trial).read_bytes()
            kept.write_bytes(msgspec.json.encode(anyio.run(optuna_alone, task, trial, secret, sandbox)))
        runs.append(msgspec.json.decode(kept.read_bytes(), type=TrialResult))
    table = make_table([*ARMS, "optuna"], runs)
    print(
        name, *(f"  {arm}: {of.gain:.3%}, {of.failed} of {of.runs} failed" for arm, of in table.arms.items()), sep="\n"
    )
    print(*show_pairs(table, "swarm"), sep="\n", flush=True)


if __name__ == "__main__":
    for each in sys.argv[2:] or ("circles", "kernel", "tsp", "matmul"):
        measure(Path(sys.argv[1]).absolute(), each)
