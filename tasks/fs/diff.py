"""Finds the lines that two texts share, with the patience diff.

Lines that occur once on each side anchor the match, so a blank line or a brace never pairs two unrelated blocks. And
where difflib's own matching takes quadratic time on a large file, this takes about as long as sorting it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher
from itertools import pairwise
from typing import TypeVar

from tasks.fs.folders import Files

Line = TypeVar("Line", bound=str | bytes)

_DEEPEST = 16
"""The gaps between anchors are searched for anchors of their own, this many levels down. Each level may read every
line again, so without a limit a crafted file would take quadratic time."""


class LineMatcher(SequenceMatcher[Line]):
    """difflib's `get_opcodes` and `get_grouped_opcodes`, over the matches of the patience diff."""

    def __init__(self, old: Sequence[Line], new: Sequence[Line]) -> None:
        super().__init__(a=old[:0], b=new[:0])
        self._blocks: list[Match] = []
        for here, there in matching_lines(old, new):
            last = self._blocks[-1] if self._blocks else None
            if last and (last.a + last.size, last.b + last.size) == (here, there):
                self._blocks[-1] = Match(last.a, last.b, last.size + 1)
            else:
                self._blocks.append(Match(here, there, 1))
        self._blocks.append(Match(len(old), len(new), 0))

    def get_matching_blocks(self) -> list[Match]:
        return self._blocks


def unified_diff(old: Sequence[str], new: Sequence[str], old_name: str, new_name: str) -> Iterator[str]:
    """Yield the lines of a unified diff. Only those that come from the texts have line ends, if they had them."""
    for number, hunk in enumerate(LineMatcher(old, new).get_grouped_opcodes()):
        if number == 0:
            yield from (f"--- {old_name}", f"+++ {new_name}")
        (_, start, _, new_start, _), (_, _, end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{start + 1},{end - start} +{new_start + 1},{new_end - new_start} @@"
        for kind, start, end, new_start, new_end in hunk:
            if kind == "equal":
                yield from (f" {line}" for line in old[start:end])
            else:
                yield from (f"-{line}" for line in old[start:end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def matching_lines(old: Sequence[Line], new: Sequence[Line], depth: int = 0) -> Iterator[tuple[int, int]]:
    """Yield the old and the new position of each line that has stayed, in order."""
    if not old or not new or depth > _DEEPEST:
        return
    anchors: list[tuple[int, int]] = _anchors(old, new) or _common_ends(old, new)
    if not anchors:
        return
    for (here, there), (next_here, next_there) in pairwise([(-1, -1), *anchors, (len(old), len(new))]):
        gap = matching_lines(old[here + 1 : next_here], new[there + 1 : next_there], depth + 1)
        yield from ((here + 1 + ours, there + 1 + theirs) for ours, theirs in gap)
        if next_here < len(old):
            yield next_here, next_there


def _common_ends(old: Sequence[Line], new: Sequence[Line]) -> list[tuple[int, int]]:
    """Return the positions of the lines with which both begin, or else of those with which both end."""
    most = min(len(old), len(new))
    if first := next((count for count in range(most) if old[count] != new[count]), most):
        return [(place, place) for place in range(first)]
    last = next((count for count in range(most) if old[-1 - count] != new[-1 - count]), most)
    return [(len(old) - back, len(new) - back) for back in range(last, 0, -1)]


def _anchors(old: Sequence[Line], new: Sequence[Line]) -> list[tuple[int, int]]:
    """Return the positions of as many lines as possible that occur once on each side, and in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: place for place, line in enumerate(old) if in_old[line] == in_new[line] == 1}
    pairs = {places[line]: place for place, line in enumerate(new) if line in places}
    return [(place, pairs[place]) for place in _longest_rising(list(pairs))]


def _longest_rising(numbers: list[int]) -> list[int]:
    """Return a longest increasing subsequence of distinct numbers."""
    ends: list[int] = []  # For each length, the lowest number with which such a subsequence ends.
    before: dict[int, int | None] = {}
    for number in numbers:
        length = bisect_left(ends, number)
        before[number] = ends[length - 1] if length else None
        ends[length : length + 1] = [number]
    found = ends[-1:]
    while found and (earlier := before[found[-1]]) is not None:
        found.append(earlier)
    return found[::-1]


def changed_lines(before: Files, after: Files) -> dict[str, set[int]]:
    """Return the numbers of the lines in Python files that are new or different."""
    changed = {}
    for name, (content, _) in after.items():
        if name.endswith(".py") and content != (old := before.get(name, (b"", False))[0]):
            opcodes = LineMatcher(old.splitlines(), content.splitlines()).get_opcodes()
            changed[name] = {n + 1 for kind, _, _, start, end in opcodes if kind != "equal" for n in range(start, end)}
    return {name: lines for name, lines in changed.items() if lines}
