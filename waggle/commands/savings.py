"""Implements `waggle savings`, which estimates what each harness profile would have cost on recorded runs."""

from collections.abc import Sequence
from pathlib import Path

import anyio
from msgspec import Struct
from msgspec.structs import replace

from evidence_board.events import Harness, Model, Price, Saving, Tokens
from waggle.config.model_flags import parse_price
from waggle.console import show, show_json
from waggle.errors import BadInput
from waggle.savings.conversation import Conversation
from waggle.savings.replay import replay
from waggle.savings.traces import read_trace
from worker.harness.context import USUAL_PRICE
from worker.harness.pipeline import MECHANISMS
from worker.harness.profiles import PLAIN, PROFILES, load_profile
from worker.llm.prices import cost

CAVEAT = (
    "A replay holds the actions fixed, so it cannot show the effect on quality. For the same reason Action Fusion and "
    "Hashline get no credit; Hashline's anchors are charged."
)
_PARTS = {
    "output": "output",
    "prefix": "the fixed prefix",
    "results": "tools' results",
    "replies": "replies, sent again",
    "news": "the board's news",
    "messages": "other messages",
}


class Replayed(Struct, frozen=True, kw_only=True):
    """One profile's entry in what `--json` prints. Keys may be added, but never changed."""

    requests: int
    tokens: Tokens
    cost_usd: float
    summaries: int
    recalls: int
    mechanisms: dict[str, Saving]
    """For each mechanism, how much more the profile would cost without it."""
    parts_usd: dict[str, float]
    """The cost, split into `output` and the kinds of input."""
    idle_usd: float


def savings(paths: Sequence[Path], harnesses: Sequence[str], price_text: str | None, json: bool) -> None:
    try:
        price = parse_price(price_text)[1] if price_text else USUAL_PRICE
    except ValueError as problem:
        raise BadInput(f'--price is "{price_text}"; {problem}.') from None
    profiles = {"plain": PLAIN} | {name: load_profile(name) for name in harnesses or PROFILES}
    conversations = [conversation for path in paths for conversation in read_trace(path)]
    results = {name: anyio.run(_measure, conversations, profile, price) for name, profile in profiles.items()}
    billed = sum(step.billed_input for conversation in conversations for step in conversation.steps)
    if json:
        show_json({"profiles": results, "price": price, "billed_input": billed, "note": CAVEAT})
    else:
        show(_table(results, price, billed))


async def _measure(conversations: Sequence[Conversation], profile: Harness, price: Price) -> Replayed:
    def dollars(tokens: Tokens) -> float:
        return cost(Model("", price=price), tokens) or 0.0

    bill, mechanisms = await replay(conversations, profile, price), {}
    for name in (mechanism.name for mechanism in MECHANISMS if getattr(profile, mechanism.name)):
        without = (await replay(conversations, replace(profile, **{name: False}), price)).tokens
        mechanisms[name] = Saving(without.total - bill.tokens.total, dollars(without) - dollars(bill.tokens))
    return Replayed(
        requests=bill.requests,
        tokens=bill.tokens,
        cost_usd=dollars(bill.tokens),
        summaries=bill.summaries,
        recalls=bill.recalls,
        mechanisms=mechanisms,
        parts_usd={part: bill.parts[part] for part in _PARTS},
        idle_usd=bill.idle_usd,
    )


def _table(results: dict[str, Replayed], price: Price, billed: int) -> str:
    plain, width = results["plain"], max(map(len, results)) + 2
    lines = [f"{'profile':<{width}}requests  summaries  recalls       tokens   saved      cost   saved"]
    for name, each in results.items():
        tokens_saved = 1 - each.tokens.total / plain.tokens.total
        cost_saved = 1 - each.cost_usd / plain.cost_usd if plain.cost_usd else 0
        lines.append(
            f"{name:<{width}}{each.requests:>8,}{each.summaries:>11,}{each.recalls:>9,}{each.tokens.total:>13,}"
            f"{tokens_saved:>8.1%}{f'${each.cost_usd:.2f}':>10}{cost_saved:>8.1%}"
        )
    lines += _where_it_goes(results, price)
    for name, each in results.items():
        if each.mechanisms:
            lines.append(f"\nWhat each mechanism saves in {name}, given the others:")
        lines += [
            f"  {part:<29}{saved.tokens:>13,} tokens{saved.usd:>9.2f} dollars"
            for part, saved in each.mechanisms.items()
        ]
    lines.append(
        f"\nPer million tokens: ${price.cache_read:g} to read the cache, ${price.cache_write:g} to write it, "
        f"${price.output:g} for output."
    )
    if billed:
        lines.append(
            f"The traces were billed {billed:,} input tokens; plain comes to {plain.tokens.sent / billed:.1%} of that."
        )
    return "\n".join([*lines, "A recall is an extra request, for dropped text that a later action used.", CAVEAT])


def _where_it_goes(results: dict[str, Replayed], price: Price) -> list[str]:
    rows = {title: [each.parts_usd[part] for each in results.values()] for part, title in _PARTS.items()}
    rows["Of all that, cache writes"] = [each.tokens.cache_write * price.cache_write / 1e6 for each in results.values()]
    rows["and turns with no call"] = [each.idle_usd for each in results.values()]
    widths = [max(len(name) + 2, 10) for name in results]
    lines = ["\nWhere the dollars go:".ljust(30) + "".join(map(str.rjust, results, widths))]
    for title, sums in rows.items():
        lines.append(f"  {title:<27}" + "".join(map(str.rjust, (f"{usd:.2f}" for usd in sums), widths)))
    return lines
