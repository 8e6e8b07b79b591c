"""Works out what a request costs, at the user's price or else at the published one."""

import genai_prices

from evidence_board.events import Model, Price, Tokens
from worker.llm.providers.registry import split_name

MOST_OUTPUT_TOKENS = 16_000
FEWEST_OUTPUT_TOKENS = 1000


def cost(model: Model, tokens: Tokens) -> float | None:
    """Return the cost of the tokens in dollars, or None if the price is unknown."""
    if price := model.price:
        sent = (
            tokens.input * price.input + tokens.cache_read * price.cache_read + tokens.cache_write * price.cache_write
        )
        return (sent + tokens.output * price.output) / 1e6
    provider, name = split_name(model.name)
    usage = genai_prices.Usage(
        input_tokens=tokens.input + tokens.cache_read + tokens.cache_write,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        output_tokens=tokens.output,
    )
    try:
        return float(genai_prices.calc_price(usage, name, provider_id=provider).total_price)
    except LookupError:
        return None


def worst_case(model: Model, sent: int, answered: int) -> float | None:
    """Return the most that this many tokens can cost, however the provider's cache treats them."""
    ways = (Tokens(sent, 0, 0, answered), Tokens(0, sent, 0, answered), Tokens(0, 0, sent, answered))
    return max((usd for tokens in ways if (usd := cost(model, tokens)) is not None), default=None)


def rates(model: Model) -> Price | None:
    """Return the price per million tokens that applies to a small request, or None if it is unknown."""
    each = [cost(model, Tokens(**{kind: 1000})) for kind in Price.__struct_fields__]
    return None if None in each else Price(*(1000 * (usd or 0.0) for usd in each))


def context_window(model: Model) -> int | None:
    provider, name = split_name(model.name)
    try:
        return genai_prices.calc_price(
            genai_prices.Usage(input_tokens=1), name, provider_id=provider
        ).model.context_window
    except LookupError:
        return None


def output_limit(model: Model, budget: float | None) -> int:
    """Return how many tokens a reply may have.

    A grant covers the longest possible reply, so a small budget gets shorter replies instead of none.
    """
    longest = cost(model, Tokens(output=MOST_OUTPUT_TOKENS))
    if not longest or budget is None:
        return MOST_OUTPUT_TOKENS
    return max(round(MOST_OUTPUT_TOKENS * min(budget / 4 / longest, 1)), FEWEST_OUTPUT_TOKENS)
