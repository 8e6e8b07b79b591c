"""Defines a board's entries, and how they are shown to agents and people. No entry holds anything of a hidden case."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from evidence_board.events import (
    AgainstChampion,
    Evaluated,
    Event,
    Gain,
    Knobs,
    Result,
    Screened,
    SharedFiles,
    Trust,
    Verified,
)

Grade = Literal["claimed", "measured", "verified"]
Kind = Literal[
    "finding", "dead_end", "note", "evaluation", "verdict", "promotion", "move", "hint", "direction", "witness"
]

SHORT_ID = 12
LONGEST_HINT = 1000
_INSTRUCTIONS = ("hint", "direction")
_LINE = 500
_DIGEST = 4000


class Entry(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    seq: int
    """The position in the log at which the entry reached this board."""
    group: int
    """The entry was made in this group."""
    author: str
    grade: Grade
    kind: Kind
    text: str = ""
    """Waggle wrote this text."""
    claim: str = ""
    """The author wrote this text, so it is only a claim, whatever the entry's grade."""
    snapshot: str | None = None
    score: float | None = None
    """The score on the dev cases."""
    knobs: Knobs = {}
    relayed: bool = False
    why: str = ""
    """The lead's reason for relaying the entry."""
    shared: SharedFiles | None = None


def entry_for(event: Event, group: int, grade: Grade, kind: Kind, text: str = "", claim: str = "") -> Entry:
    """Return the entry that an event puts on a group's board, under the event's id, position and author."""
    return Entry(
        id=event.id, seq=event.seq, group=group, author=event.author, grade=grade, kind=kind, text=text, claim=claim
    )


def describe_evaluation(result: Evaluated) -> str:
    if result.outcome == "valid":
        return f"dev score {result.score:.8g}"
    if result.outcome == "error":
        return "error in the judge or the machine, not in the candidate"
    return f"invalid: {result.reason}"


def describe_verdict(verdict: Verified | Screened) -> str:
    """Describe a verdict or a screening, with only what an agent may know of it."""
    if verdict.outcome == "invalid":
        where = f": {verdict.reason}" if is_safe_to_quote(verdict) else " on a hidden case"
        return f"invalid ({verdict.failure}){where}"
    if verdict.outcome == "error":
        return "error in the judge or the machine, not in the candidate; it may be submitted again"
    trust = show_trust(verdict.trust) if isinstance(verdict, Verified) else ""
    return f"{verdict.outcome} against champion {verdict.against[:SHORT_ID]}{trust}"


def is_safe_to_quote(failed: Result) -> bool:
    """Return whether an agent may read why it failed.

    Builds and checks see no case, agents know the dev cases, and no witness is made from any other.
    """
    if isinstance(failed, AgainstChampion) and (failed.failed_on_dev or failed.champion_failure == "behaviour"):
        return True
    return failed.failure in ("snapshot", "build", "check", "behaviour")


def show_gain(gain: Gain | None) -> str:
    if gain is None:
        return ""
    digits = 1 if abs(gain.value) >= 0.01 else 3
    interval = f" (95% interval {gain.low:+.{digits}%} to {gain.high:+.{digits}%})" if gain.low is not None else ""
    return f"{gain.value:+.{digits}%}{interval}"


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 job" or "2,000 jobs"."""
    ending = "" if number == 1 else "s"
    return f"{number:,} {noun}{ending}"


def show_trust(trust: Trust) -> str:
    return " (weaker trust)" if trust == "weak" else ""


def show_knobs(knobs: Knobs) -> str:
    return " ".join([f"{name}={value}" for name, value in knobs.items()])


def show(entry: Entry, width: int = _LINE) -> str:
    """Show an entry on one line, whatever its text holds, so that no agent can forge an entry of a higher grade."""
    if entry.kind in (*_INSTRUCTIONS, "witness"):
        width += LONGEST_HINT
    origin = f", relayed from group {entry.group}" if entry.relayed else ""
    parts = [f"snapshot {entry.snapshot[:SHORT_ID]}" if entry.snapshot else "", entry.text]
    parts.append(show_knobs(entry.knobs))
    if entry.shared:
        parts.append(f"`take` {entry.shared.name[:SHORT_ID]} for {', '.join(entry.shared.paths)[:200]}")
    if entry.claim:
        parts.append(f"its author says: {entry.claim}")
    body = " ".join("; ".join(filter(None, parts)).split())
    if len(body) > width:
        body = body[: width - 1] + "…"
    why = f" (the lead's reason: {' '.join(entry.why.split())})" if entry.why else ""
    return f"[{entry.grade}] {entry.kind} by {entry.author}{origin}: {body}{why}"


def digest(entries: Sequence[Entry], size: int = _DIGEST, numbered: bool = False) -> str:
    """Show the entries that matter most, in their original order and within `size` characters.

    Among entries that matter equally, the newest are chosen first.
    """

    def weight(entry: Entry) -> int:
        if entry.kind in _INSTRUCTIONS:
            return 3
        if entry.kind in ("promotion", "move", "witness") or entry.why or entry.shared:
            return 2
        if entry.relayed or entry.kind not in ("evaluation", "verdict"):
            return 1
        return 0

    chosen: dict[int, str] = {}
    for index in sorted(range(len(entries)), key=lambda index: (weight(entries[index]), index), reverse=True):
        line = show(entries[index])
        if numbered:
            line = f"#{entries[index].seq} {line}"
        size -= len(line) + 1
        if size < 0:
            break
        chosen[index] = line
    lines = [chosen[index] for index in sorted(chosen)]
    if more := len(entries) - len(chosen):
        lines.append(f"({more} more on board://)")
    return "\n".join(lines)
