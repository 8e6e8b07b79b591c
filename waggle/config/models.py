"""Chooses the models of a run or a review, their prices, and the budget."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from evidence_board.events import Model, Plan
from evidence_board.state.run_state import RunState
from tasks.spec.toml_errors import nearest
from tasks.units import parse_duration
from waggle.config import model_flags
from waggle.config.settings import Settings
from waggle.console import note, warn
from waggle.errors import BadInput
from worker.llm.credentials import KINDS, credentials_for, variable_of
from worker.llm.providers.registry import split_name

T = TypeVar("T")

DEFAULT_BUDGET = 5.0
FOR_EACH_MODEL = ("base_url", "header", "effort", "max_reply", "model_timeout")
_FIRST_REQUEST = 8000
"""This is the size in bytes of an agent's first request, for the shortest of tasks."""


def require_keys(models: list[Model]) -> None:
    for model in models:
        try:
            credentials_for(model)
        except LookupError as problem:
            raise BadInput(str(problem)) from None


def warn_of_small_windows(models: list[Model]) -> None:
    """Ask the local servers for their context sizes, and say how to raise one that is too small."""
    if not any(model.base_url for model in models):
        return
    from worker.llm.local_servers import ENOUGH, window_of

    for model in {(model.name, model.base_url): model for model in models}.values():
        if (window := window_of(model, credentials_for(model))) and window.tokens < ENOUGH:
            warn(f"{window} for {model.name}, and an agent needs {ENOUGH:,} or more; {window.cure}")


def require_prices(plan: Plan) -> None:
    if plan.models:
        choose_budget(plan.models, plan.budget)


def choose_reviewer(settings: Settings, state: RunState) -> tuple[Model, float | None]:
    """Return the reviewers' model and the run's total budget, which is None if the model's price is unknown."""
    if settings.model is None:
        raise BadInput("a review needs a model; give --model PROVIDER:NAME.")
    model, spent = choose_one_model(settings), state.ledger.committed_usd
    require_keys([model])
    show_prices([model])
    total = settings.budget or state.plan.budget
    if total is not None and total <= spent:
        raise BadInput(f"the run has already spent up to ${spent:.2f}; give a higher --budget, as a total.")
    if total:
        choose_budget([model], total - spent)
        return model, total
    left = choose_budget([model], total)
    if not left:
        return model, left
    return model, spent + left


def group_models(settings: Settings) -> dict[int, str]:
    """Return the model that `--group-model` names for each group that has one."""
    named = dict(map(model_flags.parse_group_model, settings.group_model))
    if unknown := sorted(named.keys() - range(1, settings.groups + 1)):
        raise BadInput(f"--group-model names group {unknown[0]}, and the groups are 1 to {settings.groups}.")
    if named and settings.model is None:
        raise BadInput("--group-model needs a model for the other groups; add --model PROVIDER:NAME.")
    return named


def auxiliary_models(settings: Settings) -> dict[str, str | None]:
    """Return the reducer, advisor and lead models, keyed by role.

    They help only agents that can read text, so they are refused in a run of tuners.
    """
    named = {"reducer": settings.reducer_model, "advisor": settings.advisor_model}
    leads_outside_agents = settings.lead_model and (settings.agent_command or not settings.group_size)
    needs_model: dict[str, object] = {f"--{role}-model": name for role, name in named.items()}
    if not leads_outside_agents:
        needs_model |= {"--lead-model": settings.lead_model}
        needs_model |= {f"--{key.replace('_', '-')}": getattr(settings, key) for key in FOR_EACH_MODEL}
    if settings.model is None and (flag := next(filter(needs_model.get, needs_model), None)):
        raise BadInput(f"{flag} needs a model for the agents; add --model PROVIDER:NAME.")
    return named | {"lead": settings.lead_model}


def choose_models(settings: Settings, wanted: Mapping[str, str | None], every_role: bool = True) -> dict[str, Model]:
    """Return a `Model` for each role that `wanted` names a model for, with what the settings give it.

    Unless these are `every_role` of a run, a setting may be for a role or model that is not among them.
    """
    if not (names := {role: name for role, name in wanted.items() if name}):
        return {}
    first = next(iter(names.values()))
    prices = {name or first: price for name, price in map(model_flags.parse_price, settings.price)}
    if every_role and (unknown := sorted(prices.keys() - set(names.values()))):
        raise BadInput(
            f"--price names {unknown[0]}, which this run does not use; {nearest(unknown[0], names.values())}"
        )
    on_openai = [role for role, name in names.items() if split_name(name)[0].startswith("openai")]
    served = on_openai or [role for role, name in names.items() if split_name(name)[0] == split_name(first)[0]]

    def given(key: str, parse: Callable[[str], T], role: str, by_default: Iterable[str] = names) -> list[T]:
        """Return the values that apply to the role, with the most particular last."""
        values, known = model_flags.parse_each(getattr(settings, key), parse), [*names, *names.values()]
        if every_role and (unknown := [whom for whom, _ in values if whom and whom not in known]):
            flag = f"--{key.replace('_', '-')}"
            raise BadInput(f"{flag} names {unknown[0]}, which this run does not use; {nearest(unknown[0], known)}")
        order = (None, names[role], role) if role in by_default else (names[role], role)
        return [value for each in order for whom, value in values if whom == each]

    urls = {role: _last(given("base_url", model_flags.parse_url, role, served)) or (None, "") for role in names}
    servers = {role: (split_name(name)[0], urls[role][0]) for role, name in names.items()}
    beside_the_first = [role for role in names if servers[role] == next(iter(servers.values()))]
    models = {}
    for role, name in names.items():
        (url, query), headers = urls[role], given("header", model_flags.parse_header, role, beside_the_first)
        models[role] = Model(
            name,
            url,
            prices.get(name),
            role,
            needs=_hand_over_secrets(role, {"HEADERS": "\n".join(headers), "QUERY": query}, every_role or bool(url)),
            beside=beside_the_first[0] if url and role in beside_the_first[1:] else "",
            effort=_last(given("effort", model_flags.parse_effort, role)),
            max_reply=_last(given("max_reply", model_flags.parse_tokens, role)),
            timeout=_last(given("model_timeout", parse_duration, role)),
        )
    return models


def choose_one_model(settings: Settings) -> Model:
    """Return the model of `--model`, for a command that is no run."""
    return choose_models(settings, {"agents": settings.model}, every_role=False)["agents"]


def _last(values: Sequence[T]) -> T | None:
    return values[-1] if values else None


def _hand_over_secrets(role: str, secrets: Mapping[str, str], and_those_set: bool) -> tuple[str, ...]:
    """Put the secrets where the hosts that this process starts will find them, and return those variables.

    With `and_those_set`, also return the role's variables that the user has set.
    """
    os.environ.update({variable_of(role, kind): value for kind, value in secrets.items() if value})
    kinds = [kind for kind in KINDS if and_those_set or secrets.get(kind)]
    return tuple(name for kind in kinds if os.environ.get(name := variable_of(role, kind), "").strip())


def holds_secrets(settings: Settings) -> bool:
    """Return whether the settings have a header, or a query that may hold a key."""
    urls = model_flags.parse_each(settings.base_url, model_flags.parse_url)
    return bool(settings.header) or any(query for _, (_, query) in urls)


def show_prices(models: Iterable[Model]) -> None:
    from worker.llm.prices import describe

    for name, text in {model.name: describe(model) for model in models}.items():
        if text:
            note(f"Price of {name}: {text}.")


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
