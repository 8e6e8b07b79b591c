"""Which models a run or a review uses, at what prices, and under what budget."""

from evidence_board.events import Model, Plan
from evidence_board.state.run_state import RunState
from tasks.spec.toml_errors import nearest
from waggle.config.settings import Settings, parse_group_model, parse_price
from waggle.console import warn
from waggle.errors import BadInput
from worker.llm.providers.registry import key_for, split_name

DEFAULT_BUDGET = 5.0
_FIRST_REQUEST = 8000
"""Bytes, with the shortest of tasks."""


def require_keys(models: list[Model]) -> None:
    for model in models:
        try:
            key_for(model)
        except LookupError as problem:
            raise BadInput(str(problem)) from None


def require_prices(plan: Plan) -> None:
    if plan.models:
        choose_budget(plan.models, plan.budget)


def choose_reviewer(settings: Settings, state: RunState) -> tuple[Model, float | None]:
    """The reviewers' model, and the run's total budget."""
    if settings.model is None:
        raise BadInput("a review needs a model; give --model PROVIDER:NAME.")
    model, spent = choose_models(settings, [settings.model])[settings.model], state.ledger.committed_usd
    require_keys([model])
    total = settings.budget or state.plan.budget
    if total is not None and total <= spent:
        raise BadInput(f"the run has already spent ${spent:.2f}; give a higher --budget, as a total.")
    left = choose_budget([model], total and total - spent)
    return model, total or (left and spent + left)


def group_models(settings: Settings) -> dict[int, str]:
    named = dict(map(parse_group_model, settings.group_model))
    if strangers := sorted(named.keys() - range(1, settings.groups + 1)):
        raise BadInput(f"--group-model names group {strangers[0]}, and the groups are 1 to {settings.groups}.")
    if named and settings.model is None:
        raise BadInput("--group-model needs a model for the other groups; add --model PROVIDER:NAME.")
    return named


def side_models(settings: Settings) -> dict[str, str | None]:
    """By flag. Each is of use only beside agents that can read."""
    named = {"--reducer-model": settings.reducer_model, "--advisor-model": settings.advisor_model}
    leads_outside_agents = settings.lead_model and (settings.agent_command or not settings.group_size)
    needy = named | (
        {} if leads_outside_agents else {"--lead-model": settings.lead_model, "--base-url": settings.base_url}
    )
    if settings.model is None and (flag := next(filter(needy.get, needy), None)):
        raise BadInput(f"{flag} needs a model for the agents; add --model PROVIDER:NAME.")
    return named | {"--lead-model": settings.lead_model}


def choose_models(settings: Settings, wanted: list[str | None]) -> dict[str | None, Model]:
    if not (names := list(dict.fromkeys(filter(None, wanted)))):
        return {}
    prices = {name or names[0]: price for name, price in map(parse_price, settings.price)}
    if strangers := sorted(prices.keys() - set(names)):
        raise BadInput(f"--price names {strangers[0]}, which this run does not use; {nearest(strangers[0], names)}")
    providers = [split_name(name)[0] for name in names]
    served = "openai" if "openai" in providers else providers[0]
    return {
        name: Model(name, settings.base_url if provider == served else None, prices.get(name))
        for name, provider in zip(names, providers, strict=True)
    }


def choose_budget(models: list[Model], budget: float | None, flag: str = "--budget") -> float | None:
    from worker.llm.prices import FEWEST_OUTPUT_TOKENS, worst_case

    smallest = {model.name: worst_case(model, _FIRST_REQUEST, FEWEST_OUTPUT_TOKENS) for model in models}
    if unpriced := [name for name, usd in smallest.items() if usd is None]:
        cure = f"add --price {unpriced[0]}=IN,OUT (0,0 if it is free)"
        if budget is not None or len(unpriced) < len(smallest):
            raise BadInput(f"a budget needs the price of {unpriced[0]}, which is not known; {cure}.")
        warn(f"the price of {unpriced[0]} is not known, so there is no budget; for one, {cure}")
        return None
    if budget is None:
        warn(f"no --budget was given, so the run spends at most ${DEFAULT_BUDGET:g}")
        budget = DEFAULT_BUDGET
    if (usd := smallest[models[0].name] or 0.0) > budget:
        raise BadInput(f"one request to {models[0].name} can cost ${usd:.2f}, more than the budget; raise {flag}.")
    return budget
