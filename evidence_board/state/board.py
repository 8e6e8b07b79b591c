"""A board's entries, and the words in which agents and people read them. No entry holds anything of a hidden case."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from evidence_board.events import AgainstChampion, Evaluated, Gain, Knobs, Screened, Trust, Verified

Grade = Literal["claimed", "measured", "verified"]
Kind = Literal["finding", "dead_end", "note", "evaluation", "verdict", "promotion", "move", "hint", "direction"]

SHORT_ID = 12
LONGEST_HINT = 1000
_ORDERS = ("hint", "direction")
_LINE = 500
_DIGEST = 4000


class Entry(Struct, frozen=True, kw_only=True, gc=False):
    id: str
    seq: int
    """When it reached this board."""
    group: int
    """Where it was made."""
    author: str
    grade: Grade
    kind: Kind
    text: str = ""
    """What the system says."""
    claim: str = ""
    """What its author says, which is never more than claimed."""
    snapshot: str | None = None
    score: float | None = None
    """On the dev cases."""
    knobs: Knobs = {}
    relayed: bool = False
    why: str = ""
    """The lead's reason to relay it."""


def describe_evaluation(result: Evaluated) -> str:
    if result.outcome == "valid":
        return f"dev score {result.score:.8g}"
    if result.outcome == "error":
        return "error in the judge or the machine, not in the candidate"
    return f"invalid: {result.reason}"


def describe_verdict(verdict: Verified | Screened) -> str:
    """What an agent may know of a verdict or a screening."""
    if verdict.outcome == "invalid":
        where = f": {verdict.reason}" if is_safe_to_quote(verdict) else " on a hidden case"
        return f"invalid ({verdict.failure}){where}"
    if verdict.outcome == "error":
        return "error in the judge or the machine, not in the candidate; it may be submitted again"
    trust = show_trust(verdict.trust) if isinstance(verdict, Verified) else ""
    return f"{verdict.outcome} against champion {verdict.against[:SHORT_ID]}{trust}"


def is_safe_to_quote(failed: AgainstChampion) -> bool:
    """Builds and checks see no case, and agents know the dev cases."""
    return failed.failed_on_dev or failed.failure in ("snapshot", "build", "check")


def show_gain(gain: Gain | None) -> str:
    if gain is None:
        return ""
    digits = 1 if abs(gain.value) >= 0.01 else 3
    interval = f" (95% interval {gain.low:+.{digits}%} to {gain.high:+.{digits}%})" if gain.low is not None else ""
    return f"{gain.value:+.{digits}%}{interval}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def show_trust(trust: Trust) -> str:
    return " (weaker trust)" if trust == "weak" else ""


def show_knobs(knobs: Knobs) -> str:
    return " ".join([f"{name}={value}" for name, value in knobs.items()])


def show(entry: Entry, width: int = _LINE) -> str:
    """One line, whatever the text holds, so that no agent can forge an entry of a higher grade."""
    width += LONGEST_HINT if entry.kind in _ORDERS else 0
    origin = f", relayed from group {entry.group}" if entry.relayed else ""
    parts = [f"snapshot {entry.snapshot[:SHORT_ID]}" if entry.snapshot else "", entry.text]
    parts.append(show_knobs(entry.knobs))
    parts.append(f"its author says: {entry.claim}" if entry.claim else "")
    body = " ".join("; ".join(filter(None, parts)).split())
    body = body if len(body) <= width else body[: width - 1] + "…"
    why = f" (the lead's reason: {' '.join(entry.why.split())})" if entry.why else ""
    return f"[{entry.grade}] {entry.kind} by {entry.author}{origin}: {body}{why}"


def digest(entries: Sequence[Entry], size: int = _DIGEST, numbered: bool = False) -> str:
    """The entries that matter most, newest first among equals, shown in their order and within `size` characters."""

    def weight(entry: Entry) -> int:
        if entry.kind in (*_ORDERS, "promotion", "move") or entry.why:
            return 3 if entry.kind in _ORDERS else 2
        return int(entry.relayed or entry.kind not in ("evaluation", "verdict"))

    chosen: dict[int, str] = {}
    for index in sorted(range(len(entries)), key=lambda index: (weight(entries[index]), index), reverse=True):
        line = f"#{entries[index].seq} " * numbered + show(entries[index])
        size -= len(line) + 1
        if size < 0:
            break
        chosen[index] = line
    lines = [chosen[index] for index in sorted(chosen)]
    if more := len(entries) - len(chosen):
        lines.append(f"({more} more on board://)")
    return "\n".join(lines)
