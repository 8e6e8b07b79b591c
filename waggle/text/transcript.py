"""What an agent was sent and what it answered, put together again from its transcripts."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evidence_board import events as ev
from evidence_board.disk.run_folder import Objects
from evidence_board.transcripts import Item, Reply, Result, Turn, read_turn
from waggle.text.summary import show_dollars


class Exchange(NamedTuple):
    bill: ev.GrantSettled
    turn: Turn | None
    """None if the request failed."""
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
    """One of the `turns` that `--json` prints. Keys may be added, but never changed."""
    bill, turn, sent = exchange
    return {
        "seq": bill.seq,
        "purpose": bill.purpose,
        "model": bill.model,
        "tokens": bill.tokens,
        "cost_usd": bill.usd,
        "error": bill.error or None,
        "thread": turn and turn.thread,
        "cut_by": bill.cut_by or None,
        "tools": json.loads(turn.tools) if turn and turn.tools else None,
        "sent": sent,
        "reply": turn and turn.reply,
    }


def show_exchange(number: int, exchange: Exchange) -> str:
    bill, turn, _ = exchange
    cost = "cost unknown" if bill.usd is None else show_dollars(bill.usd)
    usage = f"{bill.tokens.sent:,} tokens in, {bill.tokens.output:,} out, {cost}"
    lines = [f"Turn {number}, event {bill.seq}: {bill.purpose}, {bill.model}; {usage}"]
    if turn is None:
        return "\n".join([*lines, *_block("The request failed", bill.error), ""])
    lines += _block("The reply was stopped and dropped by the rule", bill.cut_by) if bill.cut_by else []
    lines += _block("Tools", "\n".join(json.dumps(tool) for tool in json.loads(turn.tools))) if turn.tools else []
    lines += [f"  Sent again: the first {turn.kept} messages of its previous turn"] if turn.kept else []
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
    """With a margin, so that no text can pass for a title."""
    return [f"  {' '.join(title.split())}:", *(f"    | {line}".rstrip() for line in text.split("\n"))]
