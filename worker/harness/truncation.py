"""Cuts the middle out of a context. Compaction does it with a summary; after an overflow, every profile does."""

from collections.abc import Sequence

from evidence_board.transcripts import Item, Reply, User
from worker.harness.context import Context, as_text
from worker.harness.mechanism import Services
from worker.llm.tokens import tokens_in
from worker.runtime.observations import HANDLE

_HANDLES = 12


def start_of_tail(context: Context, tokens: float) -> int:
    """Return the index at which the last whole turns that fit in this many tokens begin."""
    start, size = len(context.items), 0
    for place in range(len(context.items) - 1, context.head - 1, -1):
        size += tokens_in(context.items[place])
        if size > tokens:
            break
        if isinstance(context.items[place], Reply | User):
            start = place
    return start


def without_middle(
    context: Context, services: Services, tail: int, summary: str, kept: Sequence[Item] = ()
) -> list[Item]:
    """Return the items with those between the head and `tail` replaced by one message.

    That message holds a handle for the removed turns, the summary and the agent's facts. The turns that are `kept`
    follow it.
    """
    middle = as_text(context.items[context.head : tail])
    handles = list(dict.fromkeys(match[0] for match in HANDLE.finditer(middle)))[-_HANDLES:]
    handle = context.observations.put(middle, made_of=(item.text for item in context.items[context.head : tail]))
    some = " Those that show what you are working on follow." if kept else ""
    parts = [f"[Your earlier turns are in {handle}.{some}]", summary, services.facts()]
    if handles:
        parts.append(f"Evidence: {' '.join(handles)}")
    return [*context.items[: context.head], User("\n\n".join(filter(None, parts))), *kept, *context.items[tail:]]


def cut_to_fit(context: Context, services: Services) -> bool:
    """Shorten a context that has proved too long, and lower its window. Return False if nothing is left to cut."""
    before = context.tokens
    tail = start_of_tail(context, tokens_in(*context.items[context.head :]) / 3)
    if len(context.items) <= context.head:
        return False
    items = without_middle(context, services, tail, "")
    if tokens_in(*items) >= tokens_in(*context.items):
        return False
    context.items = items
    context.window = min(context.window, round(before * 0.9))
    return True
