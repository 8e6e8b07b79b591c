"""Works out what a request costs, at the user's price or else at the published one."""

import genai_prices
from genai_prices.types import PriceCalculation

from evidence_board.events import Model, Price, Tokens
from worker.llm.providers.registry import provider_of, split_name

FEWEST_OUTPUT_TOKENS = 1000
_WRITING_FOR_AN_HOUR = 2 / 1.25
"""A cache entry that lasts an hour costs this many times as much as one that lasts five minutes."""


def cost(model: Model, tokens: Tokens, cached_for_an_hour: bool = False) -> float | None:
    """Return the cost of the tokens in dollars, or None if the price is unknown."""
    if price := model.price:
        writing = price.cache_write * (_WRITING_FOR_AN_HOUR if cached_for_an_hour else 1)
        sent = tokens.input * price.input + tokens.cache_read * price.cache_read + tokens.cache_write * writing
        return (sent + tokens.output * price.output) / 1e6
    usage = genai_prices.Usage(
        input_tokens=tokens.sent,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        output_tokens=tokens.output,
        **({"cache_write_1h_tokens": tokens.cache_write} if cached_for_an_hour else {}),
    )
    published = _published(model, usage)
    return float(published.total_price) if published else None


def worst_case(model: Model, sent: int, answered: int, cached_for_an_hour: bool = False) -> float | None:
    """Return the most that this many tokens can cost, however the provider's cache treats them."""
    ways = (Tokens(sent, 0, 0, answered), Tokens(0, sent, 0, answered), Tokens(0, 0, sent, answered))
    return max((usd for tokens in ways if (usd := cost(model, tokens, cached_for_an_hour)) is not None), default=None)


def rates(model: Model) -> Price | None:
    """Return the price per million tokens that applies to a small request, or None if it is unknown."""
    each = [cost(model, Tokens(**{kind: 1000})) for kind in Price.__struct_fields__]
    return None if None in each else Price(*(1000 * (usd or 0.0) for usd in each))


def describe(model: Model) -> str:
    """Return the price in words, as it was read or looked up, or nothing if it is unknown."""
    if not (price := rates(model)):
        return ""
    has_a_cache = not price.input == price.cache_read == price.cache_write
    cache = f" (cache: ${price.cache_read:g} to read, ${price.cache_write:g} to write)" if has_a_cache else ""
    source = "as given" if model.price else "as published"
    return f"${price.input:g} in and ${price.output:g} out{cache} for a million tokens, {source}"


def context_window(model: Model) -> int | None:
    published = _published(model, genai_prices.Usage(input_tokens=1))
    return published.model.context_window if published else None


def _published(model: Model, usage: genai_prices.Usage) -> PriceCalculation | None:
    provider, name = split_name(model.name)
    try:
        return genai_prices.calc_price(usage, name, provider_id=provider_of(model).price_list or provider)
    except LookupError:
        return None
