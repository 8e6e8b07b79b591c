"""Proposes smaller forms of a script. Each is a deletion, so that those which keep a difference can be put together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from verifier.behaviour.calls.literals import Literal, Span, literals_in
from verifier.behaviour.calls.script import Script

_CHARACTER = re.compile(r"\\(?:x..|u....|U........|.)|.")
_MOST_CUTS = 90
_PARTS = (1, 2, 4, 8, 16, 32)


class Cut(NamedTuple):
    line: int
    start: int
    end: int


def cuts_of(script: Script) -> list[Cut]:
    """Return whole lines first, but never the last. Then come parts of literals, the longest first."""
    lines = [Cut(at, 0, len(line.code)) for at, line in enumerate(script[:-1])]
    parts = {
        Cut(at, *span)
        for at, line in enumerate(script)
        for literal in literals_in(line.code)
        for span in _runs(_pieces(literal, line.code), may_take_all=literal.kind != "int")
    }
    return [*lines, *sorted(parts, key=lambda cut: (cut.start - cut.end, cut))][: len(lines) + _MOST_CUTS]


def without(script: Script, cuts: Iterable[Cut]) -> Script:
    codes = [line.code for line in script]
    for cut in sorted(cuts, reverse=True):
        codes[cut.line] = codes[cut.line][: cut.start] + codes[cut.line][cut.end :]
    return tuple(line._replace(code=code) for line, code in zip(script, codes, strict=True) if code)


def apart(cuts: Sequence[Cut]) -> list[Cut]:
    """Return those of the cuts that overlap no earlier one."""
    kept: list[Cut] = []
    for cut in cuts:
        if all(cut.line != other.line or cut.end <= other.start or other.end <= cut.start for other in kept):
            kept.append(cut)
    return kept


def tidied(script: Script) -> Script:
    """Remove the comma that a cut has left at the end of a container."""

    def tidy(code: str) -> str:
        for each in sorted(literals_in(code), key=lambda each: -each.end):
            is_needed = each.kind == "tuple" and len(each.items) == 1
            if each.items and code[each.end - 3 : each.end - 1] == ", ":
                code = code[: each.end - 3 + is_needed] + code[each.end - 1 :]
        return code

    return tuple(line._replace(code=tidy(line.code)) for line in script)


def _pieces(literal: Literal, code: str) -> list[Span]:
    if literal.kind in ("str", "bytes"):
        start = literal.start + (2 if literal.kind == "bytes" else 1)
        return [found.span() for found in _CHARACTER.finditer(code, start, literal.end - 1)]
    if literal.kind == "int":
        return [(at, at + 1) for at in range(literal.start, literal.end)]
    if literal.is_a_record or not literal.items:
        return []
    starts = [literal.start + 1, *(code.index(",", end) + 2 for _, end in literal.items[:-1])]
    spans = list(zip(starts, [*starts[1:], literal.end - 1], strict=True))
    return spans[1:] if literal.kind == "set" else spans  # An empty one would be a dict.


def _runs(pieces: list[Span], may_take_all: bool) -> Iterator[Span]:
    for size in {-(-len(pieces) // parts) for parts in _PARTS} - {0}:
        for first in range(0, len(pieces), size) if may_take_all or size < len(pieces) else ():
            yield pieces[first][0], pieces[min(first + size, len(pieces)) - 1][1]
