"""What a request costs: at the user's price, or else at the published one."""

import genai_prices

from evidence_board.events import Model, Tokens
from worker.providers import split_name

MAX_OUTPUT_TOKENS = 16_000


def cost(model: Model, tokens: Tokens) -> float | None:
    """Dollars, or None if the price is unknown."""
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
    """The most that so many tokens can cost, however the provider's cache treats them."""
    ways = (Tokens(sent, 0, 0, answered), Tokens(0, sent, 0, answered), Tokens(0, 0, sent, answered))
    return max((usd for tokens in ways if (usd := cost(model, tokens)) is not None), default=None)
