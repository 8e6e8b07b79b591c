"""Rebuilds, from an agent's transcripts, what was sent to its model and what the model answered."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evidence_board import events as ev
from evidence_board.disk.run_folder import Objects
from evidence_board.transcripts import Item, Reply, Result, Turn, read_turn
from waggle.text.summary import show_dollars


class Exchange(NamedTuple):
    """An exchange is one model request, with its bill and the whole context that it sent."""

    bill: ev.GrantSettled
    turn: Turn | None
    """This is None if the request failed."""
    sent: list[Item]


def exchanges(events: Iterable[ev.Event], objects: Objects, agent: str) -> Iterator[Exchange]:
    contexts: dict[str, list[Item]] = {}
    for event in events:
        if isinstance(event, ev.GrantSettled) and event.author == agent:
            turn = read_turn(objects.get_files(event.transcript)) if event.transcript else None
            sent = [*contexts.get(turn.thread, [])[: turn.kept], *turn.sent] if turn else []
            if turn and turn.purpose not in ("compaction", "reducer"):
                contexts[turn.thread] = sent
            yield Exchange(event, turn, sent)


def as_json(exchange: Exchange) -> dict[str, object]:
    """Return one of the `turns` that `--json` prints. Keys may be added, but never changed."""
    bill, turn, sent = exchange
    return {
        "seq": bill.seq,
        "purpose": bill.purpose,
        "model": bill.model,
        "tokens": bill.tokens,
        "cost_usd": bill.usd,
        "error": bill.error or None,
        "thread": turn.thread if turn else None,
        "cut_by": bill.cut_by or None,
        "tools": json.loads(turn.tools) if turn and turn.tools else None,
        "sent": sent,
        "reply": turn.reply if turn else None,
    }


def show_exchange(number: int, exchange: Exchange) -> str:
    bill, turn, _ = exchange
    cost = "cost unknown" if bill.usd is None else show_dollars(bill.usd)
    usage = f"{bill.tokens.sent:,} tokens in, {bill.tokens.output:,} out, {cost}"
    lines = [f"Turn {number}, event {bill.seq}: {bill.purpose}, {bill.model}; {usage}"]
    if turn is None:
        return "\n".join([*lines, *_block("The request failed", bill.error), ""])
    if bill.cut_by:
        lines += _block("The reply was stopped and dropped by the rule", bill.cut_by)
    if turn.tools:
        lines += _block("Tools", "\n".join(json.dumps(tool) for tool in json.loads(turn.tools)))
    if turn.kept:
        lines.append(f"  Sent again: the first {turn.kept} messages of its previous turn")
    for item in turn.sent:
        lines += _item("Sent", item)
    return "\n".join([*lines, *_item("Answered", turn.reply), ""])


def _item(verb: str, item: Item) -> list[str]:
    if not isinstance(item, Reply):
        kind = f"result of {item.call.name}" if isinstance(item, Result) else type(item).__name__.lower()
        return _block(f"{verb}, {kind}", item.text)
    parts = [("thinking", item.thinking), ("reply", item.text)]
    parts = [part for part in parts if part[1]] + [(f"call of {call.name}", call.arguments) for call in item.calls]
    return [line for kind, text in parts or [("reply", "")] for line in _block(f"{verb}, {kind}", text)]


def _block(title: str, text: str) -> list[str]:
    """Return a title and its text. The text gets a margin, so that none of it can pass for a title."""
    return [f"  {' '.join(title.split())}:", *(f"    | {line}".rstrip() for line in text.split("\n"))]
