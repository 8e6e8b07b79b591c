"""Says what a profiler is, and defines the stacks into which each one's output is read."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import ClassVar, NamedTuple, TypeVar

PROFILED = 'sh -c "$WAGGLE_PROFILED"'
"""What a profiler is given to run: the task's command."""
HOOKS = "$WAGGLE_DRIVERS/waggle_hooks"
_FOLDED = re.compile(r"(.+) (\d{1,15})")
_FRAME = re.compile(r"(.*) \((.*?)(?::(\d{1,9}))?\)")


class Frame(NamedTuple):
    function: str
    file: str = ""
    """The source file or, if that is not known, the program or library."""
    line: int = 0


Stack = tuple[Frame, ...]
"""The outermost frame comes first."""
Stacks = Counter[Stack]
"""The number of samples of each stack."""
COLLECTING = Frame("garbage collection", "/")
"""A stack of its own. A collection is set off by one allocation, and is the fault of all."""
WAITING = Frame("waiting", "/")
"""Ends the stack of a thread that waited while no other worked."""
_Key = TypeVar("_Key")


class Profiler(ABC):
    name: ClassVar[str]
    cure: ClassVar[str]
    """How to get the profiler to work."""
    needs_debug_info: ClassVar[bool] = False
    samples_the_clock: ClassVar[bool] = True
    """Other commands would distort what it sees, and it would distort a timed one, so it runs alone."""
    sees_waiting: ClassVar[bool] = False
    slowdown: ClassVar[float] = 2
    for_native_frames: "Profiler | None" = None
    """A second profiler, which shows what runs under each line of Python."""

    def program(self) -> str | None:
        """Return the path of a program that the sandbox must show, which $WAGGLE_PROFILER then names."""
        return None

    @abstractmethod
    def command(self) -> str:
        """Return a command that runs `PROFILED`, and leaves its files in the folder $WAGGLE_ANALYSIS."""

    def read_run(self, files: Mapping[str, str], counts_waiting: bool) -> Stacks:
        """Read those files. The code that is profiled could have written them, so they may hold anything."""
        stacks: Stacks = Counter()
        for text in (text for name, text in files.items() if name.endswith(".stacks")):
            stacks += self.read(text)
        return Counter({stack: count for stack, count in stacks.items() if counts_waiting or stack[-1] != WAITING})

    def read(self, text: str) -> Stacks:
        """Read one that is named *.stacks."""
        return read_folded(text.split("\n"))


def read_folded(lines: Iterable[str]) -> Stacks:
    """Read lines such as `main (a.py:9);work (a.py:3) 12`, as flame graphs take them. Pass over any others."""
    stacks: Stacks = Counter()
    for found in filter(None, (_FOLDED.fullmatch(line.strip()) for line in lines)):
        stacks[frames_in(found[1])] += int(found[2])
    return +stacks


def frames_in(folded: str) -> Stack:
    return tuple(map(_frame, folded.split(";")))


def in_whole_samples(weights: Mapping[_Key, float]) -> Counter[_Key]:
    """Round each weight, and carry the remainder to the next, so that many small ones keep their sum."""
    whole, carried = Counter[_Key](), 0.0
    for key, weight in weights.items():
        whole[key] = round(weight + carried)
        carried += weight - whole[key]
    return +whole


def _frame(text: str) -> Frame:
    found = _FRAME.fullmatch(text[:1000])
    return Frame(found[1], found[2], int(found[3] or 0)) if found else Frame(text)
