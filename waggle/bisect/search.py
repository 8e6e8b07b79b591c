"""Decides which commits to compare. It does no I/O: all that it knows comes from a `Bench`.

Estimates only steer it. A commit is named after a proof of its own against its parent, on fresh pairs, so however the
search has come to it, a wrong name has no more chance than that proof's error rate.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct
from msgspec.structs import replace

from evidence_board.events import Gain
from waggle.bisect.history import Commit

SURVEY = 12
"""The main line is first cut into this many stretches. A loss goes unseen if a gain as large is in the same one."""
_FEW = 8
"""Between two commits that fail, up to this many are tried. Of more, all are taken to fail."""
_CLEARLY = 1.5
"""If a stretch has lost this many times the least that counts, and neither half shows it, the worse is searched."""


class Proved(Struct, frozen=True):
    outcome: Literal["faster", "slower", "same", "cannot_tell"]
    gain: Gain
    pairs: int
    output_changed: bool = False


class Grown(Struct, frozen=True):
    """A function whose own time has grown, by this share of the whole time before."""

    function: str
    path: str
    share: float


class Slowdown(Struct, frozen=True):
    before: Commit
    commits: tuple[Commit, ...]
    """One, unless those before the last cannot be run. Then the loss lies somewhere among them."""
    proved: Proved
    inside: tuple["Slowdown", ...] = ()
    """For a merge, what was proved of its branch's commits."""
    functions: tuple[Grown, ...] = ()
    edits: tuple[str, ...] = ()

    @property
    def is_explained_inside(self) -> bool:
        """Return whether its branch's commits hold at least half of the loss. Otherwise the merge itself does."""
        return sum(each.proved.gain.value for each in self.inside) <= self.proved.gain.value / 2

    @property
    def narrowest(self) -> list["Slowdown"]:
        inner = [each for one in self.inside for each in one.narrowest]
        return inner if self.is_explained_inside else [self, *inner]


class Doubt(Struct, frozen=True):
    """A stretch that may hold a loss, though no commit of it was proved slower."""

    old: Commit
    new: Commit
    gain: Gain | None
    why: Literal["spread", "unproved", "out_of_time"]


class OutOfTime(Exception):
    pass


class Bench(Protocol):
    """Each of the first three may raise `OutOfTime`, and gives the same answer whenever it is asked again."""

    async def runs(self, commit: Commit) -> bool: ...

    async def estimate(self, old: Commit, new: Commit) -> Gain: ...

    async def prove(self, old: Commit, new: Commit) -> Proved: ...

    def branches_of(self, merge: Commit) -> list[list[Commit]]: ...

    def only_catches_up(self, commit: Commit, merge: Commit) -> bool: ...


class Stretch(NamedTuple):
    """From one place in a line to a later one."""

    start: int
    end: int
    gain: Gain | None = None
    """None until it has been measured."""
    is_suspect: bool = False


@dataclass
class Found:
    stretches: list[Stretch] = field(default_factory=list)
    """They follow each other, and none was cut further."""
    slowdowns: list[Slowdown] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)


def has_changed(gain: Gain, within: float) -> bool:
    return abs(gain.value) >= within / 2 and abs(gain.value) + gain.margin_of_error >= within


async def search(line: Sequence[Commit], bench: Bench, within: float, cuts: int = SURVEY) -> Found:
    """Find the commits of the line that lose `within` or more. If the time runs out, what is left is in doubt."""
    return await _Search(line, bench, within).run(cuts)


class _Search:
    def __init__(self, line: Sequence[Commit], bench: Bench, within: float) -> None:
        self._line, self._bench, self._within = line, bench, within
        self._found, self._open = Found(), [Stretch(0, len(line) - 1)]

    async def run(self, cuts: int) -> Found:
        found, line = self._found, self._line
        with suppress(OutOfTime):
            await self._survey(cuts)
            while self._open:
                # Gains are searched too, since one can hide a smaller loss. They come last.
                stretch = min(self._open, key=lambda each: each.gain.value if each.gain else -1)
                parts = await self._look_into(stretch)
                self._open.remove(stretch)
                self._open += parts
        found.doubts += [Doubt(line[each.start], line[each.end], each.gain, "out_of_time") for each in self._open]
        found.stretches = sorted([*found.stretches, *self._open], key=lambda each: each.start)
        place = {commit.hash: number for number, commit in enumerate(line)}
        found.slowdowns.sort(key=lambda each: place[each.before.hash])
        found.doubts.sort(key=lambda each: place.get(each.old.hash, len(line)))
        return found

    async def _survey(self, cuts: int) -> None:
        """Measure from each working commit of a grid to the next, so that few need be built at a time."""
        last, start = len(self._line) - 1, 0
        for end in sorted({round(last * number / cuts) for number in range(1, cuts + 1)} - {0}):
            if end == last or await self._bench.runs(self._line[end]):
                stretch = await self._measured(start, end)
                self._open[-1:] = [*self._unless_settled([stretch]), *([Stretch(end, last)] if end < last else [])]
                start = end

    async def _look_into(self, stretch: Stretch) -> list[Stretch]:
        """Return the parts that need a closer look."""
        assert stretch.gain
        start, end, loss = stretch.start, stretch.end, -stretch.gain.value
        if (middle := await self._working_between(start, end)) is None:
            self._found.stretches.append(await self._proved(stretch) if loss > 0 else stretch)
            return []
        halves = [await self._measured(start, middle), await self._measured(middle, end)]
        worse = min(halves, key=lambda half: half.gain.value if half.gain else 0)
        if loss >= self._within and not any(
            self._is_open(half) and half.gain and half.gain.value < 0 for half in halves
        ):
            if loss >= _CLEARLY * self._within:
                halves[halves.index(worse)] = worse._replace(is_suspect=True)
            if stretch.gain.high is not None and -stretch.gain.high >= self._within:
                self._found.doubts.append(Doubt(self._line[start], self._line[end], stretch.gain, "spread"))
        return self._unless_settled(halves)

    async def _measured(self, start: int, end: int) -> Stretch:
        return Stretch(start, end, await self._bench.estimate(self._line[start], self._line[end]))

    def _is_open(self, stretch: Stretch) -> bool:
        return stretch.gain is None or stretch.is_suspect or has_changed(stretch.gain, self._within)

    def _unless_settled(self, stretches: list[Stretch]) -> list[Stretch]:
        self._found.stretches += [each for each in stretches if not self._is_open(each)]
        return list(filter(self._is_open, stretches))

    async def _working_between(self, start: int, end: int) -> int | None:
        """Return a commit that runs, near the middle. Around those that fail, look for where that begins and ends."""
        failing: list[int] = []
        while gaps := _worth_trying(start, failing, end):
            low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
            if await self._bench.runs(self._line[middle := (low + high) // 2]):
                return middle
            failing = sorted([*failing, middle])
        return None

    async def _proved(self, stretch: Stretch) -> Stretch:
        old, *commits = self._line[stretch.start : stretch.end + 1]
        proved = await self._bench.prove(old, commits[-1])
        if proved.outcome == "slower":
            slowdown = Slowdown(old, tuple(commits), proved)
            self._found.slowdowns.append(slowdown if commits[1:] else await self._with_its_branches(slowdown))
            spreads = [each for each in self._found.doubts if each.why == "spread" and self._explains(stretch, each)]
            self._found.doubts = [each for each in self._found.doubts if each not in spreads]
        elif proved.outcome == "cannot_tell":
            self._found.doubts.append(Doubt(old, commits[-1], proved.gain, "unproved"))
        return stretch._replace(gain=proved.gain)

    def _explains(self, stretch: Stretch, doubt: Doubt) -> bool:
        """Return whether the stretch lies in the doubt's, and holds most of its loss."""
        before, after = self._line[: stretch.start + 1], self._line[stretch.end :]
        has_most = bool(stretch.gain and doubt.gain and stretch.gain.value < doubt.gain.value / 2)
        return has_most and doubt.old in before and doubt.new in after

    async def _with_its_branches(self, slowdown: Slowdown) -> Slowdown:
        (merge,), inside = slowdown.commits, list[Slowdown]()
        for branch in self._bench.branches_of(merge):
            try:
                ends = [await self._bench.runs(commit) for commit in (branch[0], branch[-1])]
            except OutOfTime:
                self._found.doubts.append(Doubt(branch[0], branch[-1], None, "out_of_time"))
                continue
            found = await search(branch, self._bench, self._within, cuts=1) if all(ends) else Found()
            inside += [each for each in found.slowdowns if not self._bench.only_catches_up(each.commits[-1], merge)]
            self._found.doubts += [each for each in found.doubts if each.why == "out_of_time"]
        return replace(slowdown, inside=tuple(inside))


def _worth_trying(start: int, failing: list[int], end: int) -> list[tuple[int, int]]:
    gaps = [(low, high) for low, high in pairwise([start, *failing, end]) if high - low > 1]
    at_the_ends = [(low, high) for low, high in gaps if low == start or high == end]
    return at_the_ends or (gaps if sum(high - low - 1 for low, high in gaps) <= _FEW else [])
