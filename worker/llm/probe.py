"""Tries a model with a conversation of two turns, for `waggle doctor --model`, and says what works."""

import secrets
from collections.abc import AsyncIterator

from anyio import move_on_after, to_thread
from pydantic import ValidationError

from evidence_board import events as ev
from evidence_board.transcripts import Item, Reply, Result, System, User
from worker.llm import prices
from worker.llm.arguments import Arguments, show_faults
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply, ContextFull, FirstRequestRefused, Unreachable, cure_for
from worker.llm.local_servers import ENOUGH
from worker.llm.messages import definitions, reply_in, to_messages
from worker.llm.purse import Purse
from worker.llm.sender import FRAMING_TOKENS, Answer, Request
from worker.runtime.errors import Fatal, GiveUp

USUAL_BUDGET = 0.05
ESSENTIAL = ("key", "tools", "second-turn")
"""No run can work without these."""
_PATIENCE = 30.0
_ROOM = prices.FEWEST_OUTPUT_TOKENS
_FILLERS = (4200, 2100, 1100, 0)
"""The prompt is filled with this many digits of a token or two: the most that the budget and the context allow. A cache
takes only prompts from 1,024 tokens, or for some models 4,096."""
_DIGIT = " 7"

Finding = tuple[bool, str]


class Add(Arguments):
    """Add numbers."""

    numbers: list[int]


async def probe(model: ev.Model, budget: float) -> dict[str, Finding]:
    """Return whether each thing works, with the cure if it does not. What could not be tried is left out."""
    price, purse = prices.describe(model), Purse(budget, "trying it")
    findings = {"price": (bool(price), price or "not known, so no budget can hold; give --price IN,OUT (0,0 if free)")}
    try:
        client = await to_thread.run_sync(ModelClient, model, secrets.token_hex(4), budget)
        findings["context"] = _context(client)
        with move_on_after(seconds := model.timeout or _PATIENCE) as waiting:
            async for name, finding in _converse(client, purse):
                findings[name] = finding
        if waiting.cancelled_caught:
            why = f" ({purse.last_error})" if purse.last_error else ""
            findings["answer"] = False, f"none in {seconds:g} s; try later, or give a longer --model-timeout.{why}"
    except (Fatal, GiveUp, BadReply, ContextFull) as problem:
        said = str(problem) or "the model's context is too small even for this"
        if isinstance(problem, BadReply):
            said = f"{cure_for(said)}. ({said})"
        if "key" not in findings and isinstance(problem, FirstRequestRefused):
            findings["key"] = True, "not refused"
        is_about_the_test = isinstance(problem, GiveUp | Unreachable)
        failed = "answer" if is_about_the_test else next(name for name in ESSENTIAL if name not in findings)
        findings[failed] = False, said
    if price and purse.requests:
        findings["cost"] = True, f"this test cost at most ${purse.spent + purse.held:.4f}"
    return findings


def _context(client: ModelClient) -> Finding:
    if served := client.served_window:
        return served.tokens >= ENOUGH, str(served) if served.tokens >= ENOUGH else f"{served}, too few; {served.cure}"
    if published := prices.context_window(client.model):
        return True, f"{published:,} tokens, as published"
    return False, "not known, so it is found at the first overflow; a harness profile's context_window sets it"


async def _converse(client: ModelClient, purse: Purse) -> AsyncIterator[tuple[str, Finding]]:
    digits = next((count for count in _FILLERS if _fits(client, purse.budget, count * len(_DIGIT))), 0)
    items: list[Item] = [
        System(f"This is a test of the connection. Ignore these digits:{_DIGIT * digits}"),
        User("Call the tool `add` with the numbers 2 and 3. Then say the sum, and nothing else."),
    ]
    first = await _ask(client, purse, items, None)
    reply = reply_in(first.response)
    yield "key", (True, "accepted")
    whole = "the server does not stream, so --model-timeout must cover a whole reply"
    yield "streaming", (client.quirks.streams, "replies come as a stream" if client.quirks.streams else whole)
    counted = f"{first.bill.tokens.sent:,} tokens in and {first.bill.tokens.output:,} out"
    uncounted = "not reported, so costs are estimates; have the server or proxy send usage in its streams"
    yield "usage", (not first.bill.estimated, uncounted if first.bill.estimated else counted)
    yield "tools", _tools(reply, first)

    if reply.text or reply.calls:
        items.append(reply)
    second = await _ask(client, purse, [*items, *(Result(call, "5") for call in reply.calls), User("Go on.")], first)
    yield "second-turn", (True, "the history was accepted")
    if cached := second.bill.tokens.cache_read:
        yield "caching", (True, f"{cached:,} of {second.bill.tokens.sent:,} tokens came from the cache")
    elif digits < _FILLERS[0]:
        yield (
            "caching",
            (False, "none seen, but the prompt was short; a larger --budget or context allows a longer one"),
        )
    else:
        yield "caching", (False, "none seen, so each turn may pay for its whole history; a proxy may drop the marks")


def _fits(client: ModelClient, budget: float, size: int) -> bool:
    """Return whether both turns fit, if the first reply is as short as it should be."""
    worst = prices.worst_case(client.model, 2 * size + 3 * FRAMING_TOKENS, _ROOM + 200) or 0.0
    return worst <= budget and (not client.room.window or size + 2 * _ROOM < client.room.window)


async def _ask(client: ModelClient, purse: Purse, items: list[Item], earlier: Answer | None) -> Answer:
    originals = {item.id: earlier.response for item in items if isinstance(item, Reply) and earlier}
    messages, tools = to_messages(items, originals, None), definitions({"add": Add})
    most_room = client.model.max_reply or (None if client.model.effort else _ROOM)
    answer = await client.ask(Request(purse, "doctor", messages, tools, earlier, most_room=most_room))
    await purse.settle(answer.bill, {})
    return answer


def _tools(reply: Reply, answer: Answer) -> Finding:
    if not reply.calls and answer.response.finish_reason == "length":
        return False, f"it used its {answer.room:,} tokens with no call; give a larger --max-reply and --budget"
    if not reply.calls:
        cure = "choose a model that can, and on a local server turn its tool parser on"
        return False, f"it called no tool, and said {reply.text[:80]!r}; {cure}"
    try:
        Add.model_validate_json(reply.calls[0].arguments)
    except ValidationError as problem:
        return False, f"its call is malformed ({show_faults(problem)}); choose a stronger model"
    return True, "it called a tool"
