"""Chooses the models of a run or a review, their prices, and the budget."""

import ipaddress
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar
from urllib.parse import urlsplit

from msgspec.structs import replace

from evidence_board.events import Model, Plan, Price
from evidence_board.state.run_state import RunState
from tasks.spec.toml_errors import nearest
from waggle.config.flags import FOR_EACH_MODEL, flag_name
from waggle.config.model_flags import ForEach
from waggle.config.settings import DEFAULT_BUDGET, Settings
from waggle.console import note, warn
from waggle.errors import BadInput
from worker.llm.credentials import KINDS, credentials_for, variable_of
from worker.llm.providers.registry import provider_of, split_name

T = TypeVar("T")

_FIRST_REQUEST = 8000
"""The size in bytes of an agent's first request, for the shortest of tasks."""
_ADDRESS_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "openai-responses": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
}
"""Where a provider's library looks for the server, without --base-url."""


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


def with_prices(plan: Plan, prices: ForEach[Price], hosts_are_here: bool) -> Plan:
    """Return a stored plan with the prices that it lacks, and with a budget if a price is known."""
    given = {name or plan.models[0].name: price for name, price in prices}

    def priced(model: Model) -> Model:
        return replace(model, price=model.price or given.get(model.name))

    roles = ("model", "reducer_model", "advisor_model", "lead_model")
    plan = replace(plan, **{role: priced(model) for role in roles if (model := getattr(plan, role))})
    plan = replace(plan, group_models={group: priced(model) for group, model in plan.group_models.items()})
    require_hosted_prices(plan.models, hosts_are_here)
    return replace(plan, budget=choose_budget(plan.models, plan.budget))


def require_hosted_prices(models: Iterable[Model], hosts_are_here: bool = True) -> None:
    """Refuse a model that may cost money, if no budget could hold it."""
    from worker.llm.prices import rates

    for model in models:
        if not (rates(model) or _is_on_this_machine(model, hosts_are_here)):
            raise BadInput(
                f"the price of {model.name} is not known, so no budget could hold it; "
                f"add --price {model.name}=IN,OUT, in dollars per million tokens (0,0 if it is free)."
            )


def _is_on_this_machine(model: Model, hosts_are_here: bool) -> bool:
    variable = _ADDRESS_VARIABLES.get(split_name(model.name)[0], "") if hosts_are_here else ""
    try:
        host = urlsplit(model.base_url or os.environ.get(variable, "")).hostname or ""
        return host in ("localhost", "0.0.0.0", "host.docker.internal") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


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
    return model, left and spent + left


def group_models(settings: Settings) -> dict[int, str]:
    """Return the model that `--group-model` names for each group that has one."""
    named = dict(settings.group_model)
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
    leads_outside_agents = settings.lead_model and (settings.has_outside_agents or not settings.group_size)
    needs_model: dict[str, object] = {f"--{role}-model": name for role, name in named.items()}
    if not leads_outside_agents:
        needs_model |= {"--lead-model": settings.lead_model}
        needs_model |= {flag_name(key): getattr(settings, key) for key in FOR_EACH_MODEL}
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
    if every_role:
        _refuse_unused(settings, names)
    prices = {name or first: price for name, price in settings.price}
    on_openai = [role for role, name in names.items() if split_name(name)[0].startswith("openai")]
    served = on_openai or [role for role, name in names.items() if split_name(name)[0] == split_name(first)[0]]

    def given(values: ForEach[T], role: str, by_default: Iterable[str] = names) -> list[T]:
        """Return the values that apply to the role, with the most particular last."""
        order = (None, names[role], role) if role in by_default else (names[role], role)
        return [value for each in order for whom, value in values if whom == each]

    urls = {role: _last(given(settings.base_url, role, served)) or (None, "") for role in names}
    servers = {role: (split_name(name)[0], urls[role][0]) for role, name in names.items()}
    beside_the_first = [role for role in names if servers[role] == next(iter(servers.values()))]
    hosted = [Model(name) for role, name in names.items() if not urls[role][0]]
    usual_keys = {variable for model in hosted for variable in provider_of(model).key_variables}
    models = {}
    for role, name in names.items():
        (url, query), headers = urls[role], given(settings.header, role, beside_the_first)
        models[role] = Model(
            name,
            url,
            prices.get(name),
            role,
            needs=_hand_over_secrets(role, {"HEADERS": "\n".join(headers), "QUERY": query}, every_role or bool(url)),
            beside=beside_the_first[0] if url and role in beside_the_first[1:] else "",
            own_key_only=bool(url) and not usual_keys.isdisjoint(provider_of(Model(name)).key_variables),
            effort=_last(given(settings.effort, role)),
            max_reply=_last(given(settings.max_reply, role)),
            timeout=_last(given(settings.model_timeout, role)),
        )
    return models


def _refuse_unused(settings: Settings, names: Mapping[str, str]) -> None:
    for key in ("price", *FOR_EACH_MODEL):
        known = [*names.values()] if key == "price" else [*names, *names.values()]
        for whom, _ in getattr(settings, key):
            if whom and whom not in known:
                raise BadInput(f"{flag_name(key)} names {whom}, which this run does not use; {nearest(whom, known)}")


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
    return bool(settings.header) or any(url.query for _, url in settings.base_url)


def show_prices(models: Iterable[Model]) -> None:
    from worker.llm.prices import describe

    for name, text in {model.name: describe(model) for model in models}.items():
        if text:
            note(f"Price of {name}: {text}.")


def choose_budget(models: list[Model], budget: float | None, flag: str = "--budget") -> float | None:
    """Return the budget to enforce, or None for local models with no price. Refuse one too small for a request."""
    from worker.llm.prices import FEWEST_OUTPUT_TOKENS, worst_case

    require_hosted_prices(models)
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
