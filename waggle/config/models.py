"""Chooses the models of a run or a review, their prices, and the budget."""

from evidence_board.events import Model, Plan
from evidence_board.state.run_state import RunState
from tasks.spec.toml_errors import nearest
from waggle.config.settings import Settings, parse_group_model, parse_price
from waggle.console import warn
from waggle.errors import BadInput
from worker.llm.providers.registry import key_for, split_name

DEFAULT_BUDGET = 5.0
_FIRST_REQUEST = 8000
"""This is the size in bytes of an agent's first request, for the shortest of tasks."""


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
    """Return the reviewers' model and the run's total budget, which is None if the model's price is unknown."""
    if settings.model is None:
        raise BadInput("a review needs a model; give --model PROVIDER:NAME.")
    model, spent = choose_models(settings, [settings.model])[settings.model], state.ledger.committed_usd
    require_keys([model])
    total = settings.budget or state.plan.budget
    if total is not None and total <= spent:
        raise BadInput(f"the run has already spent ${spent:.2f}; give a higher --budget, as a total.")
    if total:
        choose_budget([model], total - spent)
        return model, total
    left = choose_budget([model], total)
    if not left:
        return model, left
    return model, spent + left


def group_models(settings: Settings) -> dict[int, str]:
    """Return the model that `--group-model` names for each group that has one."""
    named = dict(map(parse_group_model, settings.group_model))
    if unknown := sorted(named.keys() - range(1, settings.groups + 1)):
        raise BadInput(f"--group-model names group {unknown[0]}, and the groups are 1 to {settings.groups}.")
    if named and settings.model is None:
        raise BadInput("--group-model needs a model for the other groups; add --model PROVIDER:NAME.")
    return named


def auxiliary_models(settings: Settings) -> dict[str, str | None]:
    """Return the reducer, advisor and lead models, keyed by flag.

    They help only agents that can read text, so they are refused in a run of tuners.
    """
    named = {"--reducer-model": settings.reducer_model, "--advisor-model": settings.advisor_model}
    leads_outside_agents = settings.lead_model and (settings.agent_command or not settings.group_size)
    needs_model = dict(named)
    if not leads_outside_agents:
        needs_model |= {"--lead-model": settings.lead_model, "--base-url": settings.base_url}
    if settings.model is None and (flag := next(filter(needs_model.get, needs_model), None)):
        raise BadInput(f"{flag} needs a model for the agents; add --model PROVIDER:NAME.")
    return named | {"--lead-model": settings.lead_model}


def choose_models(settings: Settings, wanted: list[str | None]) -> dict[str | None, Model]:
    """Return a `Model` for each name in `wanted`, with the price and base URL that the settings give it."""
    if not (names := list(dict.fromkeys(filter(None, wanted)))):
        return {}
    prices = {name or names[0]: price for name, price in map(parse_price, settings.price)}
    if unknown := sorted(prices.keys() - set(names)):
        raise BadInput(f"--price names {unknown[0]}, which this run does not use; {nearest(unknown[0], names)}")
    providers = [split_name(name)[0] for name in names]
    served = "openai" if "openai" in providers else providers[0]
    return {
        name: Model(name, settings.base_url if provider == served else None, prices.get(name))
        for name, provider in zip(names, providers, strict=True)
    }


def choose_budget(models: list[Model], budget: float | None, flag: str = "--budget") -> float | None:
    """Return the budget to enforce, or None if no price is known. Refuse one too small for a single request."""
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
