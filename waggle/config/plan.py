"""Turns the settings into a run's plan, and refuses a combination that cannot work."""

import secrets

from msgspec.structs import replace

from evidence_board.events import MODEL_AGENTS, AnalysisKind, Plan
from tasks.fs.folders import Files
from tasks.spec.load import Task
from waggle.config.models import (
    auxiliary_models,
    choose_budget,
    choose_models,
    group_models,
    require_hosted_prices,
    show_prices,
)
from waggle.config.outside_agents import choose_outside_agent, with_few_agents
from waggle.config.settings import MAX_AGENTS, Settings
from waggle.config.swarm_size import alone_on_a_project, fit_to_budget
from waggle.config.warm_start import EarlierRun
from waggle.errors import BadInput
from worker.agents.registry import find_kind
from worker.harness.profiles import load_profile

_LEAST_TRIM_TIME = 300.0
_BREAKERS_SHARE = 0.05
"""Of the usual budget, that pays a large model to read a long patch and write a page."""


def make_plan(task: Task, settings: Settings, earlier_run: EarlierRun | None) -> Plan:
    outside_agent = choose_outside_agent(settings)
    if outside_agent:
        settings = with_few_agents(settings)
    if settings.groups * settings.group_size > MAX_AGENTS:
        raise BadInput(f"a run has at most {MAX_AGENTS:,} agents; lower --groups or --group-size.")
    of_groups = group_models(settings)
    roles = {"agents": settings.model} | {f"group{group}": name for group, name in of_groups.items()}
    models = choose_models(settings, roles | auxiliary_models(settings))
    show_prices(models.values())
    require_hosted_prices(models.values(), hosts_are_here=not settings.access)
    budget = choose_budget(list(models.values()), settings.budget) if models else None
    if task.spec.judge.same_output:
        settings = alone_on_a_project(settings)
    settings = fit_to_budget(settings, {model.name: model for model in models.values()}, budget)
    model = models.get("agents")
    harness = load_profile(settings.harness)
    if settings.groups == 1 and settings.shift_effort:
        raise BadInput("--shift-effort works between groups; give --groups 2 or more.")
    plan = Plan(
        directions=(),
        group_size=settings.group_size,
        seed=secrets.randbits(32) if settings.seed is None else settings.seed,
        time=settings.time,
        grace=settings.grace,
        max_evaluations=settings.max_evaluations,
        target=settings.target,
        wins_back=since.lost / (1 + since.lost) if (since := task.spec.since) else None,
        budget=budget,
        model=model,
        group_models={group: models[f"group{group}"] for group in of_groups},
        reducer_model=models.get("reducer"),
        advisor_model=models.get("advisor"),
        lead_model=models.get("lead"),
        lead_every=settings.lead_every,
        archive=settings.archive,
        shift_effort=settings.shift_effort,
        harness=harness if model else None,
        sandbox=settings.sandbox,
        outside_agent=outside_agent,
        warm_start=earlier_run.warm_start if earlier_run else None,
    )
    plan = _with_agent_kind(plan, task, settings, earlier_run.files if earlier_run else task.baseline)
    plan = _with_trimming(plan, settings)
    if (plan.model or plan.lead_model) and "behaviour" in plan.analyses and _has_python(task):
        plan = replace(plan, breaker_share=_BREAKERS_SHARE)
    if settings.no_board:
        return _without_a_board(plan)
    # A run with no agents of its own is for guests.
    has_several = settings.groups * settings.group_size > 1 and not plan.has_tuners
    return replace(plan, lists_ideas=has_several or not plan.group_size)


def _with_agent_kind(plan: Plan, task: Task, settings: Settings, files: Files) -> Plan:
    kind = find_kind(settings.agent_kind or plan.agents.name)
    if plan.group_size and (objection := kind.objection(plan, files)):
        raise BadInput(objection)
    # A run with no agents of its own is for guests, which read directions as a model does.
    reader = kind if plan.group_size else find_kind(MODEL_AGENTS.name)
    directions = reader.hand_out_directions(settings.groups, task.spec.directions)
    if settings.tuners and kind.traits.searches_knobs and plan.group_size:
        raise BadInput("--tuners adds tuners to agents of another kind; add --model, or leave it out.")
    analyses = () if kind.traits.searches_knobs and plan.group_size else _analyses(task)
    return replace(plan, agent_traits=kind.traits, directions=directions, analyses=analyses, tuners=settings.tuners)


def _with_trimming(plan: Plan, settings: Settings) -> Plan:
    """Tuners change only the values that were marked for them, so their patch needs no trimming."""
    if settings.worth and settings.trim_time == 0:
        raise BadInput("--worth needs time to weigh the changes; leave out --trim-time 0.")
    is_tidy = plan.has_tuners and plan.group_size and not (plan.warm_start or settings.worth)
    usual = time_to_weigh(plan) if settings.worth else (0 if is_tidy else None)
    return replace(plan, trim_time=usual if settings.trim_time is None else settings.trim_time, worth=settings.worth)


def time_to_weigh(plan: Plan) -> float:
    """Whoever gives --worth wants every submission weighed, even if the run then ends later than planned."""
    return max(plan.time / 2, _LEAST_TRIM_TIME)


def _analyses(task: Task) -> tuple[AnalysisKind, ...]:
    """Coverage tells something only where code is held to what it did before, by tests or by its output."""
    spec = task.spec
    is_traced = (spec.run.check or spec.judge.same_output) and _has_python(task)
    kinds: dict[AnalysisKind, object] = {
        "profile": spec.can_be_profiled,
        "coverage": is_traced,
        "behaviour": spec.judge.same_output,
    }
    return tuple(kind for kind, wanted in kinds.items() if wanted)


def _has_python(task: Task) -> bool:
    return any(name.endswith(".py") for name in task.baseline)


def _without_a_board(plan: Plan) -> Plan:
    """Put each agent in a group of its own, with the direction and the model that it would have had."""
    if plan.lead_model or plan.archive or plan.shift_effort or plan.tuners or not plan.group_size:
        raise BadInput(
            "a lead, --archive, --shift-effort, --tuners and guests all need the board; leave out --no-board."
        )
    former = [group for group in range(1, len(plan.directions) + 1) for _ in range(plan.group_size)]
    directions = tuple(plan.directions[group - 1] for group in former)
    models = {new: plan.group_models[old] for new, old in enumerate(former, start=1) if old in plan.group_models}
    return replace(plan, board=False, directions=directions, group_size=1, group_models=models)
