"""Reads what `waggle_hooks.watcher` noted in a run of Python, and makes true stacks of it and of py-spy's samples."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import takewhile
from typing import NamedTuple

from tasks.profilers.base import COLLECTING, WAITING, Frame, Stack, Stacks, frames_in, in_whole_samples

_NUMBER = r"(\d{1,12}(?:\.\d{1,20})?(?:e-\d\d)?)"
_STACK = re.compile(r"(\d+) stack (\d+) (.+)")
_SPENT = re.compile(rf"(\d+) (ran|collected) (\d+) {_NUMBER}")
_STRETCH = re.compile(rf"(\d+) (busy|idle) {_NUMBER} {_NUMBER}([ \d]*)")
_FOR_OTHERS = re.compile(
    r"/lib/python3[^/]*/(?:threading|queue|selectors|subprocess|concurrent/futures/thread"
    r"|multiprocessing/(?:connection|popen_fork|synchronize|resource_tracker))\.py$"
)
"""A thread in one of these files waits for another, or for its next piece of work."""
_INSTALLED = re.compile(r"/lib/python3|^<|/waggle_(?:calls|suites)/")
_STEP = 0.002
"""Waiting is looked at in steps of this many seconds."""
_MOST_STEPS = 500_000

Placed = tuple[str, Stack]
"""A stack, with the id of its process."""
Seconds = defaultdict[Placed, float]


class _Stretch(NamedTuple):
    start: float
    end: float
    stacks: tuple[Placed, ...] = ()


@dataclass
class Watched:
    drivers: frozenset[str]
    """In these processes, one of Waggle's drivers times only some calls."""
    old: set[str] = field(default_factory=set)
    ran: Seconds = field(default_factory=lambda: defaultdict(float))
    collected: Seconds = field(default_factory=lambda: defaultdict(float))
    busy: list[_Stretch] = field(default_factory=list)
    idle: list[_Stretch] = field(default_factory=list)

    def timed_part(self, process: str, stack: Stack) -> Stack:
        """Return what is timed of this stack, which may be nothing. Other threads and processes work for the calls."""
        if any("waggle_hooks" in frame.file for frame in stack):
            return ()
        if marks := [place for place, frame in enumerate(stack) if _is_the_mark(frame)]:
            return stack[marks[-1] + 1 :]
        is_the_driver = process in self.drivers and not (stack and stack[0].file.endswith("/threading.py"))
        return () if is_the_driver else stack


def _is_the_mark(frame: Frame) -> bool:
    return frame.function.endswith("timed_call") and frame.file.endswith("waggle_calls/profiled.py")


def read_watched(files: Mapping[str, str]) -> Watched:
    """The code that is profiled could have written these files, so they may hold anything."""
    watched = Watched(frozenset(files.get("drivers", "").split()))
    known: dict[tuple[str, str], Stack] = {}
    for line in files.get("watched", "").split("\n"):
        if found := _STACK.fullmatch(line):
            known[found[1], found[2]] = frames_in(found[3])
        elif (found := _SPENT.fullmatch(line)) and (stack := known.get((found[1], found[3]))):
            (watched.ran if found[2] == "ran" else watched.collected)[found[1], stack] += float(found[4])
        elif line.endswith(" old"):
            watched.old.add(line.split()[0])
        elif found := _STRETCH.fullmatch(line):
            stacks = tuple((found[1], known[found[1], each]) for each in found[5].split() if (found[1], each) in known)
            stretch = _Stretch(float(found[3]), float(found[4]), stacks)
            (watched.busy if found[2] == "busy" else watched.idle).append(stretch)
    return watched


def at_work(watched: Watched, samples: Iterable[tuple[Placed, int]]) -> Stacks:
    """Keep the timed samples. A thread that waits for another can seem to be running, as when py-spy wakes it."""
    stacks: Stacks = Counter()
    for placed, count in samples:
        if (stack := watched.timed_part(*placed)) and not _FOR_OTHERS.search(stack[-1].file):
            stacks[stack] += count
    return stacks


def collections(watched: Watched, rate: float) -> Counter[Frame]:
    """Return how many samples' worth of garbage collection began on each line."""
    return _by_line(watched, watched.collected, rate)


def unseen_waits(watched: Watched, rate: float) -> Counter[Frame]:
    """Return how many of py-spy's samples on each line were of a thread that only waited."""
    seconds: Seconds = defaultdict(float)
    for start, end, stacks in watched.idle:
        for placed in (each for each in stacks if each[0] in watched.old):
            seconds[placed] += max(end - start, 0)
    return _by_line(watched, seconds, rate)


def _by_line(watched: Watched, seconds: Seconds, rate: float) -> Counter[Frame]:
    lines = defaultdict[Frame, float](float)
    for placed, some in seconds.items():
        if stack := watched.timed_part(*placed):
            lines[stack[-1]] += some * rate
    return in_whole_samples(lines)


def without(stacks: Stacks, not_its_own: Counter[Frame]) -> Stacks:
    """Take so many samples from each line, such as those of a collection that its allocation happened to set off."""
    on_line = Counter[Frame]()
    for stack, count in stacks.items():
        on_line[stack[-1]] += count
    kept = {line: max(1 - not_its_own[line] / count, 0) for line, count in on_line.items()}
    return in_whole_samples({stack: count * kept[stack[-1]] for stack, count in stacks.items()})


def beside_the_lines(watched: Watched, rate: float, counts_waiting: bool) -> Stacks:
    """Return the samples of garbage collection and of waiting."""
    stacks: Stacks = Counter({(COLLECTING,): collections(watched, rate).total()})
    return stacks + (_waiting(watched, rate) if counts_waiting else Counter())


def _waiting(watched: Watched, rate: float) -> Stacks:
    """Only an instant at which no process is busy is spent waiting. A parent does not wait while its pool works."""
    edges = _edges(watched.busy)
    instants, room = defaultdict[int, list[Placed]](list), _MOST_STEPS
    for start, end, stacks in watched.idle:
        steps = range(round(start / _STEP), round(end / _STEP))[:room]
        room -= len(steps)
        for step in steps:
            if bisect_right(edges, step * _STEP) % 2 == 0:
                instants[step] += stacks
    waits = defaultdict[Stack, float](float)
    for threads, steps_of_them in Counter(map(tuple, instants.values())).items():
        if watched.drivers and not any(_is_the_mark(frame) for _, stack in threads for frame in stack):
            continue
        timed = [stack for each in threads if (stack := watched.timed_part(*each))]
        most = max(map(_blame, timed), default=None)
        for stack in (causes := [each for each in timed if _blame(each) == most]):
            waits[(*stack, WAITING)] += steps_of_them * _STEP * rate / len(causes)
    return in_whole_samples(waits)


def _blame(stack: Stack) -> tuple[bool, bool]:
    """Rank a waiting thread: the project's own code comes first, and then one that waits for no other thread."""
    # A forked worker's stack still begins with its parent's.
    own = takewhile(lambda frame: not frame.function.endswith("_bootstrap"), reversed(stack))
    return any(not _INSTALLED.search(frame.file) for frame in own), not _FOR_OTHERS.search(stack[-1].file)


def _edges(stretches: list[_Stretch]) -> list[float]:
    """Return the starts and ends, in turn, of the time that any of the stretches covers."""
    edges: list[float] = []
    for start, end, _ in sorted(stretches):
        if edges and start <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        elif start < end:
            edges += (start, end)
    return edges
