"""Fits the swarm to its budget. Twenty agents with ten turns each find less than five agents with forty."""

from collections.abc import Mapping

from evidence_board.events import Model, Tokens
from evidence_board.state.board import counted
from waggle.config.models import group_models
from waggle.config.settings import Settings
from waggle.console import note, warn
from waggle.text.summary import show_dollars

TURNS = 40
"""An agent needs about this many turns to read the code, try a few ideas and submit."""
TOO_FEW_TURNS = 20
_SLOWEST_PACE = 30.0
"""Seconds a turn. In a long run each agent gets more turns, so that the budget lasts."""
_FASTEST_PACE = 3.0
"""Seconds a turn, below which a model seldom answers."""
_USUAL_TURN = Tokens(cache_read=25_000, cache_write=1500, output=600)
"""An assumption: the context begins at about 4,000 tokens, and the harness limits its growth."""
_LEADS_SHARE = 0.2


def alone_on_a_project(settings: Settings) -> Settings:
    """Make a project's speed the work of one agent, unless the user asks for anything that needs more.

    On three of four libraries one agent gained more than four, sooner and for less (docs/measurements.md).
    """
    wants_a_swarm = settings.group_model or settings.lead_model or settings.shift_effort or settings.no_board
    if not settings.model or wants_a_swarm or {"groups", "group_size"} & settings.model_fields_set:
        return settings
    note("Plan: one agent. Where the time is spread over many functions, --groups 2 --group-size 2 may gain more.")
    return settings.model_copy(update={"groups": 1, "group_size": 1})


def fit_to_budget(settings: Settings, models: Mapping[str, Model], budget: float | None) -> Settings:
    """Lower whichever of `groups` and `group_size` was not given, until each agent can afford its turns."""
    if not (settings.model and settings.group_size and budget):
        return settings
    usual, named, given = settings.model, group_models(settings), settings.model_fields_set
    agents_share = 1 - _LEADS_SHARE if settings.lead_model else 1

    def turns_each(size: tuple[int, int]) -> float:
        of_groups = [models[named.get(group, usual)] for group in range(1, size[0] + 1)]
        advice = _turn_cost(models[settings.advisor_model]) if settings.advisor_model else 0.0
        usd = size[1] * sum(_turn_cost(model) + advice for model in of_groups)
        return budget * agents_share / usd if usd else float("inf")

    fewest_groups = max([2 if settings.shift_effort else 1, *named])
    sizes = [
        (groups, group_size)
        for groups in ([settings.groups] if "groups" in given else range(fewest_groups, settings.groups + 1))
        for group_size in ([settings.group_size] if "group_size" in given else range(1, settings.group_size + 1))
    ]
    wanted = max(TURNS, settings.time / _SLOWEST_PACE)
    affordable = [size for size in sizes if turns_each(size) >= wanted]
    size = max(affordable, key=lambda size: (size[0] * size[1], size[0]), default=sizes[0])
    _tell(settings, size, turns_each(size), budget)
    return settings.model_copy(update={"groups": size[0], "group_size": size[1]})


def _turn_cost(model: Model) -> float:
    from worker.llm.prices import cost

    return cost(model, _USUAL_TURN) or 0.0


def _tell(settings: Settings, size: tuple[int, int], turns: float, budget: float) -> None:
    agents, chosen = size[0] * size[1], not {"groups", "group_size"} <= settings.model_fields_set
    if turns == float("inf"):
        return
    whom = f"each of {agents} agents" if agents > 1 else "the one agent"
    affords = f"{show_dollars(budget)} buys about {counted(round(turns), 'turn')} for {whom}"
    if chosen:
        note(f"Plan: {counted(size[0], 'group')} of {size[1]}. {affords}; --groups and --group-size change that.")
    if turns < TOO_FEW_TURNS:
        fewer = ", or run fewer agents" if agents > 1 else ""
        cure = f"give --budget {budget * TURNS / turns:.2f} for {TURNS} turns{fewer}"
        warn(f"{affords}, which is too few to find and submit a gain; {cure}")
    if chosen and settings.time < TOO_FEW_TURNS * _FASTEST_PACE:
        warn(f"a model seldom takes {TOO_FEW_TURNS} turns in so short a --time, so much of the budget may go unused")
