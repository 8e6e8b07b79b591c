"""Turns the settings into a run's plan, and refuses what cannot work, before anything is started or written."""

import secrets
from pathlib import Path

import anyio

from evidence_board.events import Model, Plan
from tasks.environment import refuse_exposure
from tasks.knobs import find_knobs
from tasks.load import BUNDLED, Task
from tasks.sandbox.client import probe
from verifier.cases import deal
from waggle.errors import BadInput
from waggle.monitor.terminal import warn
from waggle.settings import Settings, parse_price
from worker.agents.directions import hand_out
from worker.providers import key_for

DEFAULT_BUDGET = 5.0
MAX_AGENTS = 2000


def make_plan(task: Task, settings: Settings) -> Plan:
    if settings.groups * settings.group_size > MAX_AGENTS:
        raise BadInput(f"a run has at most {MAX_AGENTS:,} agents; lower --groups or --group-size.")
    model = _model(settings)
    if model is None and not find_knobs(task.baseline):
        raise BadInput(
            "the task has no knobs and the run has no model, so no agent could change anything; give --model "
            "PROVIDER:NAME, or mark a value in an editable file, as in `TILE = 8  # tune: 4..256`."
        )
    return Plan(
        directions=hand_out(settings.groups, task.spec.directions, to_tuners=model is None),
        group_size=settings.group_size,
        seed=secrets.randbits(32) if settings.seed is None else settings.seed,
        time=settings.time,
        max_evaluations=settings.max_evaluations,
        target=settings.target,
        budget=_budget(model, settings.budget) if model else None,
        model=model,
        sandbox=settings.sandbox,
    )


def check_task(task: Task, folder: Path, run_folder: Path | None = None) -> None:
    deal(task, b"", "dev")
    # The bundled judges' code is public, and lies beside the interpreter's packages. Their cases are neither.
    hidden = {} if folder.resolve().is_relative_to(BUNDLED) else {"the judge": folder / "judge"}
    refuse_exposure(task.spec.run, hidden | ({"the run folder": run_folder} if run_folder else {}))
    for part in (folder / "workspace", folder / "judge"):
        if run_folder and ".waggle" not in run_folder.parts and run_folder.resolve().is_relative_to(part.resolve()):
            raise BadInput(f"{run_folder} lies inside {part}, and would become part of it; choose another --out.")


def choose_sandbox(settings: Settings, untrusted: bool) -> int | None:
    """The Landlock version to confine with, if any."""
    if settings.sandbox == "none":
        warn("--sandbox none: commands run with all of your rights, and a cheat could reach the judge")
        return None
    offer = anyio.run(probe)
    if offer.landlock_abi is None and untrusted:
        raise BadInput(
            f"this machine offers no sandbox for a model's code: {offer.detail}. Use a machine that does, "
            "run tuners (no --model), or, in a throw-away machine, accept the risk with --sandbox none."
        )
    if offer.landlock_abi is None:
        warn(f"this machine offers no sandbox ({offer.detail}), so the task's commands run unconfined")
    return offer.landlock_abi


def _model(settings: Settings) -> Model | None:
    if settings.model is None:
        if settings.base_url:
            raise BadInput("--base-url needs a model; add --model openai:NAME, with the name that the server uses.")
        return None
    prices = dict(map(parse_price, settings.price))
    model = Model(settings.model, settings.base_url, prices.get(settings.model) or prices.get(None))
    if settings.nats is None:  # Otherwise the keys are with the hosts.
        try:
            key_for(model)
        except LookupError as problem:
            raise BadInput(str(problem)) from None
    return model


def _budget(model: Model, budget: float | None) -> float | None:
    from worker.prices import MAX_OUTPUT_TOKENS, worst_case

    smallest = worst_case(model, 10_000, MAX_OUTPUT_TOKENS)
    if smallest is None:
        if budget is not None:
            raise BadInput(f"--budget needs the price of {model.name}, which is not known; add --price IN,OUT.")
        warn(f"the price of {model.name} is not known, so there is no budget; --price IN,OUT gives it one")
        return None
    if budget is None:
        warn(f"no --budget was given, so the run spends at most ${DEFAULT_BUDGET:g}")
        budget = DEFAULT_BUDGET
    if smallest > budget:
        raise BadInput(f"one request to {model.name} can cost ${smallest:.2f}, more than the budget; raise --budget.")
    return budget
