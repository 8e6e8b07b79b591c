"""Builds the task `harness` for a run with a model: the baseline is the run's profile, and the cases are tasks."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from evidence_board.events import ChildRuns, Plan
from evidence_board.secrecy.variables import Variables, read_variables
from tasks.fs.folders import Files
from tasks.spec.load import BUNDLED, Task, load_spec, load_task
from tasks.spec.task_toml import Spec
from verifier.api import MOST_PAID_RUNS, PROFILE, Split, cases_of, files_of
from waggle.config.flags import flag_name
from waggle.config.models import choose_budget
from waggle.config.settings import Settings
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.scaffold.inputs import HARNESS, find_inputs
from worker.harness.profiles import load_profile, write_profile

USUAL_TASKS = ("circles", "kernel", "tsp")
CHILD_TIME = 900.0

_BEFORE_THE_END: dict[Split, int] = {"dev": 2, "hidden": 9}
"""Each case needs this many child runs before the seal: for the baseline, one evaluation and the shortest verdict."""


def parent_task(source: Path, inputs: str | None, settings: Settings, run_folder: Path) -> Task | None:
    """Return the task whose cases are other tasks, or None if this run needs no child runs."""
    folders = _find_case_tasks(source, inputs, settings)
    return _make_task(folders, settings, run_folder) if folders else None


def _find_case_tasks(source: Path, inputs: str | None, settings: Settings) -> list[Path]:
    found = []
    if source.resolve() == HARNESS and (inputs or settings.model):
        found = find_inputs(inputs, Path()) if inputs else [BUNDLED / name for name in USUAL_TASKS]
    tasks = [path for path in found if (path / "task.toml").is_file()]
    if tasks and (other := next((path for path in found if path not in tasks), None)):
        raise BadInput(f"--inputs names tasks, and also {other}, which is none; name either tasks or recordings.")
    if tasks and not settings.model:
        raise BadInput("--inputs names tasks, and runs on them need a model; add --model, or name recordings.")
    if not tasks and (given := sorted(settings.model_fields_set & {"case_budget", "case_evaluations"})):
        flag = flag_name(given[0])
        raise BadInput(f"{flag} is for `waggle run harness --model`, with tasks as its cases; leave it out.")
    return tasks


def _make_task(folders: list[Path], settings: Settings, run_folder: Path) -> Task:
    """The cases' judges and variables are kept outside `inputs`, because agents can read the dev inputs."""
    own = HARNESS / "with-model"
    judge = {"score.py": ((own / "score.py").read_bytes(), False)}
    names = [folder.name for folder in folders]
    for number, folder in enumerate(folders):
        task, name = load_task(folder), folder.name if names.count(folder.name) == 1 else f"{number}-{folder.name}"
        preflight.check_task(task, folder, run_folder)
        judge[f"inputs/{name}/task.json"] = task.spec.with_env({}).model_dump_json().encode(), False
        if task.spec.run.env:
            judge[f"variables/{name}"] = msgspec.json.encode(Variables(task.spec.run.env)), False
        judge |= {**_under(f"inputs/{name}/workspace", task.workspace), **_under(f"judges/{name}", task.judge)}
    return Task(load_spec(own), {PROFILE: (write_profile(load_profile(settings.harness)).encode(), False)}, judge)


def task_of(parent: Task, case: str) -> Task:
    """Unpack the task that one case of the parent task stands for."""
    spec = Spec.model_validate_json(parent.judge[f"{case}/task.json"][0])
    if variables := parent.judge.get(case.replace("inputs", "variables", 1)):
        spec = spec.with_env(read_variables(variables[0]))
    return Task(spec, files_of(parent, f"{case}/workspace"), files_of(parent, case.replace("inputs", "judges", 1)))


def with_child_runs(plan: Plan, task: Task, settings: Settings) -> Plan:
    """Add the limits of child runs to the plan, and refuse a budget that is too small for them."""

    def cost(split: Split, runs: int) -> float:
        return len(cases_of(task, b"", split)) * runs * settings.case_budget

    assert plan.model
    choose_budget([plan.model], settings.case_budget, "--case-budget")
    reserve = cost("sealed", MOST_PAID_RUNS)
    least = reserve + sum(cost(split, runs) for split, runs in _BEFORE_THE_END.items())
    if (plan.budget or 0) < least:
        raise BadInput(
            f"child runs of up to ${settings.case_budget:g} need ${least:.2f} for the baseline, one revision and the "
            "sealed cases, and a search several times that; raise --budget, or lower --case-budget."
        )
    budget, evaluations = settings.case_budget, settings.case_evaluations
    return replace(
        plan, child_runs=ChildRuns(budget=budget, max_evaluations=evaluations, time=CHILD_TIME, reserve=reserve)
    )


def _under(folder: str, files: Files) -> Files:
    return {f"{folder}/{path}": file for path, file in files.items()}
