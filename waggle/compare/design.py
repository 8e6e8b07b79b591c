"""Turns the flags of `waggle compare` into a design, and refuses an arm that cannot run before any run starts."""

import contextlib
import io
import os
import re
import secrets
import shlex
from collections.abc import Callable, Sequence

from msgspec.structs import astuple, replace

from evidence_board import snapshots
from evidence_board.events import Plan, Price
from tasks.errors import TaskError
from tasks.spec.load import BUNDLED, Task, find_task, load_task
from waggle.compare.folder import Design
from waggle.config.flags import flag_name
from waggle.config.model_flags import ForEach
from waggle.config.models import holds_secrets
from waggle.config.plan import make_plan
from waggle.config.settings import DEFAULT_BUDGET, Settings, read_settings
from waggle.config.warm_start import read_earlier_run
from waggle.console import warn
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.runs.locate import find_folder

Parse = Callable[[list[str]], dict[str, object]]
"""Turns the arguments of `waggle run` into their values, by parameter name."""

MAX_RUNS = 10_000
_THE_SAME_FOR_ALL = ("out", "seed", "time", "max_evaluations", "target", "budget", "json", "secret", "inputs")


def read_arms(written: Sequence[str]) -> dict[str, list[str]]:
    """Parse each `--arm NAME='FLAGS'` into its name and its list of flags."""
    arms = {}
    for text in written:
        name, _, flags = text.partition("=")
        if not re.fullmatch(r"\w[\w+-]{0,39}", name, re.ASCII) or name in arms:
            raise BadInput(f"--arm {text}: write NAME='FLAGS', with a new name of letters, digits, + and -.")
        try:
            arms[name] = shlex.split(flags)
        except ValueError as problem:
            raise BadInput(f"--arm {name} is not a shell line ({problem}); correct its quotes.") from None
    return arms


def swarm_preset(model: str | None, stronger: str | None, prices: ForEach[Price]) -> dict[str, list[str]]:
    """Return the three arms of `--preset swarm`."""
    if not (model and stronger):
        raise BadInput("--preset swarm needs --model for the swarms' agents, and a stronger --lead-model.")
    priced = {name or model: ",".join(map(str, astuple(price))) for name, price in prices}

    def flags(**models: str) -> list[str]:
        words = [word for flag, name in models.items() for word in (flag_name(flag), name)]
        return words + [f"--price={name}={priced[name]}" for name in priced if name in models.values()]

    return {
        "one-agent": [*flags(model=stronger), "--groups", "1", "--group-size", "1", "--harness", "plain"],
        "plain-swarm": [*flags(model=model, lead_model=stronger), "--harness", "plain"],
        "efficient-swarm": [*flags(model=model, lead_model=stronger), "--harness", "efficiency"],
    }


def make_design(
    names: Sequence[str], arms: dict[str, list[str]], shared: list[str], repeats: int, settings: Settings, parse: Parse
) -> Design:
    if len(arms) < 2 or not names:
        raise BadInput("a comparison needs a task and two arms, as in: TASK --arm swarm= --arm alone='--no-board'.")
    if not 0 < repeats * len(names) * len(arms) <= MAX_RUNS:
        raise BadInput(f"a comparison has between 1 and {MAX_RUNS:,} runs; change --repeats.")
    folders = {re.sub(r"[^\w-]", "_", folder.name): folder for folder in (find_task(name).resolve() for name in names)}
    if len(folders) < len(names):
        raise BadInput("two of the tasks have folders of the same name; name each once, or rename one.")
    tasks = {label: load_task(folder) for label, folder in folders.items()}
    design = Design(
        tasks={
            label: folder.name if folder.is_relative_to(BUNDLED) else str(folder) for label, folder in folders.items()
        },
        fingerprints={label: fingerprint(task) for label, task in tasks.items()},
        arms=arms,
        shared=shared,
        repeats=repeats,
        seed=secrets.randbits(32) if settings.seed is None else settings.seed,
        budget=settings.budget,
        cwd=os.getcwd(),
    )
    if any(plan.budget for plan in _plans(design, tasks, parse)) and design.budget is None:
        warn(f"no --budget was given, so the comparison spends at most ${DEFAULT_BUDGET:g}")
        design = replace(design, budget=DEFAULT_BUDGET)
        _plans(design, tasks, parse)
    return design


def _plans(design: Design, tasks: dict[str, Task], parse: Parse) -> list[Plan]:
    """Make the plan of each arm on each task, which raises BadInput for an arm that cannot run."""
    plans = []
    for arm, flags in design.arms.items():
        try:
            given = parse(["TASK", *flags])
            if fixed := [name for name in _THE_SAME_FOR_ALL if given[name]]:
                raise BadInput(f"{flag_name(fixed[0])} must be the same for all arms; leave it out.")
            given = parse(["TASK", *flags_of(design, arm)])
            settings = read_settings(**{name: value for name, value in given.items() if value != ()})
            if holds_secrets(settings):
                raise BadInput(
                    "a comparison stores its flags, and a header or a query may hold a key; "
                    "put them in WAGGLE_AGENTS_HEADERS and WAGGLE_AGENTS_QUERY instead."
                )
            for label, task in tasks.items():
                with contextlib.redirect_stderr(io.StringIO()):  # Each run gives its own warnings.
                    earlier = given["earlier"]
                    earlier_run = read_earlier_run(find_folder(str(earlier)), task) if earlier else None
                    plans.append(make_plan(task, settings, earlier_run))
                    preflight.check_task(task, find_task(design.tasks[label]))
                    if settings.access is None:
                        preflight.check_machine_and_find_server(plans[-1], settings)
        except (BadInput, TaskError) as problem:
            raise BadInput(f"arm {arm}: {problem}") from None
    return plans


def flags_of(design: Design, arm: str) -> list[str]:
    """Return the flags of one run of the arm, with its share of the budget if a budget can cover it."""
    named = {word.partition("=")[0] for word in design.arms[arm]}
    covered = design.budget and (not named & {"--agent", "--agent-command"} or "--lead-model" in named)
    flags = [*design.shared, *design.arms[arm]]
    if covered:
        flags.append(f"--budget={design.budget_each!r}")
    return flags


def fingerprint(task: Task) -> str:
    """Return a hash of the whole task, which shows whether it changed during a comparison."""
    parts = [
        task.spec.model_dump_json(exclude_defaults=True),
        *(snapshots.pack(f)[0] for f in (task.workspace, task.judge)),
    ]
    return snapshots.name_of(" ".join(parts).encode())
