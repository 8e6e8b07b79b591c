"""Turns the settings into a run's plan, and refuses what cannot work, before anything is started or written."""

import secrets
from pathlib import Path

import anyio
from msgspec.structs import replace

from evidence_board.events import Outsider, Plan
from tasks.environment import refuse_exposure
from tasks.knobs import find_knobs
from tasks.load import BUNDLED, Task
from tasks.sandbox.client import probe
from verifier.cases import deal
from waggle import nats_program
from waggle.errors import BadInput
from waggle.legacy import Legacy
from waggle.model_choice import choose_budget, choose_models, group_models, require_keys, side_models
from waggle.monitor.terminal import warn
from waggle.settings import Settings
from waggle.sizing import fit_to_budget
from worker.agents.directions import hand_out
from worker.harness.profiles import load_profile
from worker.outside.reach import find_reach

MAX_AGENTS = 2000


def make_plan(task: Task, settings: Settings, legacy: Legacy | None) -> Plan:
    if settings.agent_command:  # Each such agent costs an unknown sum.
        sizes = {"groups", "group_size"} - settings.model_fields_set
        settings = settings.model_copy(update=dict.fromkeys(sizes, 1))
    if settings.groups * settings.group_size > MAX_AGENTS:
        raise BadInput(f"a run has at most {MAX_AGENTS:,} agents; lower --groups or --group-size.")
    of_groups = group_models(settings)
    models = choose_models(settings, [settings.model, *of_groups.values(), *side_models(settings).values()])
    budget = choose_budget(list(models.values()), settings.budget) if models else None
    settings = fit_to_budget(settings, models, budget)
    model, outsider, harness = models.get(settings.model), _outsider(settings), load_profile(settings.harness)
    tuners = model is None and outsider is None and settings.group_size > 0
    if settings.groups == 1 and settings.shift_effort:
        raise BadInput("--shift-effort works between groups; give --groups 2 or more.")
    if tuners and not find_knobs(legacy.files if legacy else task.baseline):
        raise BadInput(
            "the task has no knobs and the run has no model, so no agent could change anything; give --model "
            "PROVIDER:NAME or --agent-command CMD, or mark a value in an editable file, as in "
            "`TILE = 8  # tune: 4..256`."
        )
    plan = Plan(
        directions=hand_out(settings.groups, task.spec.directions, tuners),
        group_size=settings.group_size,
        seed=secrets.randbits(32) if settings.seed is None else settings.seed,
        time=settings.time,
        grace=settings.grace,
        max_evaluations=settings.max_evaluations,
        target=settings.target,
        budget=budget,
        model=model,
        group_models={group: models[name] for group, name in of_groups.items()},
        reducer_model=models.get(settings.reducer_model),
        advisor_model=models.get(settings.advisor_model),
        lead_model=models.get(settings.lead_model),
        lead_every=settings.lead_every,
        archive=settings.archive,
        shift_effort=settings.shift_effort,
        harness=harness if model else None,
        sandbox=settings.sandbox,
        outsider=outsider,
        inheritance=legacy.inheritance if legacy else None,
    )
    return _without_a_board(plan) if settings.no_board else plan


def _without_a_board(plan: Plan) -> Plan:
    """The same agents, with the same directions and models."""
    if plan.lead_model or plan.archive or plan.shift_effort or not plan.group_size:
        raise BadInput("a lead, --archive, --shift-effort and guests all need the board; leave out --no-board.")
    former = [group for group in range(1, len(plan.directions) + 1) for _ in range(plan.group_size)]
    directions = tuple(plan.directions[group - 1] for group in former)
    models = {new: plan.group_models[old] for new, old in enumerate(former, start=1) if old in plan.group_models}
    return replace(plan, board=False, directions=directions, group_size=1, group_models=models)


def _outsider(settings: Settings) -> Outsider | None:
    env, folders, readable = settings.agent_env, settings.agent_folder, settings.agent_readable
    if settings.agent_command is None:
        if env or folders or readable:
            raise BadInput("--agent-env, --agent-folder and --agent-readable are for --agent-command; add that.")
        return None
    if settings.model:
        raise BadInput("the agents are either --model or --agent-command; give only one.")
    if settings.budget is not None and not settings.lead_model:
        raise BadInput("--budget cannot cover --agent-command, whose cost Waggle never sees; bound it with --time.")
    warn("the cost of --agent-command is unknown, and no budget covers it; it runs until --time or --max-evaluations")
    return Outsider(command=settings.agent_command, env=env, folders=folders, readable=readable)


def check_task(task: Task, folder: Path, run_folder: Path | None = None, local_agent: Outsider | None = None) -> None:
    deal(task, b"", "dev")
    # The bundled judges' code is public, and lies beside the interpreter's packages. Their cases are neither.
    hidden = {} if folder.resolve().is_relative_to(BUNDLED) else {"the judge": folder / "judge"}
    hidden |= {"the run folder": run_folder} if run_folder else {}
    refuse_exposure(task.spec.run, hidden)
    if local_agent:
        find_reach(local_agent, hidden)
    for part in (folder / "workspace", folder / "judge"):
        if run_folder and ".waggle" not in run_folder.parts and run_folder.resolve().is_relative_to(part.resolve()):
            raise BadInput(f"{run_folder} lies inside {part}, and would become part of it; choose another --out.")


def local_server(plan: Plan, settings: Settings) -> Path:
    """The program, if this machine can be the whole swarm. With `--nats`, keys and sandbox are the hosts' business."""
    require_keys(plan.models)
    choose_sandbox(settings.model_copy(update={"sandbox": plan.sandbox}), untrusted=plan.is_untrusted)
    return nats_program.find_or_fetch(settings.nats_server)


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
