"""Rebuilds, from an agent's transcripts, what was sent to its model and what the model answered."""

import json
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evidence_board import events as ev
from evidence_board.disk.run_folder import Objects
from evidence_board.transcripts import Call, Item, Reply, Result, Turn, read_turn
from waggle.text.summary import show_dollars
from worker.llm.arguments import arguments_of, strings_in


class Exchange(NamedTuple):
    """An exchange is one model request, with its bill and the whole context that it sent."""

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


def show_briefly(turns: Iterable[Exchange]) -> Iterator[str]:
    """Yield one line for each turn: its tokens and cost, its calls, and how the last of them came out."""
    listed = [exchange._replace(sent=[]) for exchange in turns]
    # A call's result is in the transcript of the next turn.
    arose = (item for each in listed if each.turn for item in each.turn.arose)
    results = {item.call.id: item.text for item in arose if isinstance(item, Result)}
    for number, (bill, turn, _) in enumerate(listed, start=1):
        if turn is None:
            did = f"the request failed: {_clip(bill.error, 90)}"
        elif calls := turn.reply.calls:
            did = _clip("; ".join(map(_show_call, calls)), 70)
            did += f" → {_outcome(results[calls[-1].id])}" if calls[-1].id in results else ""
        else:
            did = f"said: {_clip(turn.reply.text, 90)}"
        purpose = "" if bill.purpose == "agent" else f"({bill.purpose}) "
        cost = "" if bill.usd is None else f" {show_dollars(bill.usd):>8}"
        yield f"{number:>4} {bill.tokens.sent:>8,} in {bill.tokens.output:>6,} out{cost}  {purpose}{did}"


def _show_call(call: Call) -> str:
    then = arguments_of(call).get("then")
    return f"{call.name} {_clip(next(strings_in(call), ''), 40)}".strip() + (f", then {then}" if then else "")


def _outcome(result: str) -> str:
    """Return the line that says most: a score or a verdict, or else the first one, or how a command ended."""
    lines = result.rpartition("\nThen:\n")[2].strip().split("\n")
    telling = [line for line in lines if line.startswith(("Snapshot ", "[the command "))]
    if not telling and not lines[0].startswith("Error") and len(lines) > 3:
        return f"{len(lines)} lines"
    return _clip((telling or lines[:1])[-1], 70)


def _clip(text: str, size: int) -> str:
    line = " ".join(text.split())
    return line if len(line) <= size else line[: size - 1] + "…"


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
