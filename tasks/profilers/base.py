"""Says what a profiler is, and defines the stacks into which each one's output is read."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from typing import ClassVar, NamedTuple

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


Stacks = Counter[tuple[Frame, ...]]
"""The number of samples of each stack. The outermost frame comes first."""


class Profiler(ABC):
    name: ClassVar[str]
    cure: ClassVar[str]
    """How to get the profiler to work."""
    needs_debug_info: ClassVar[bool] = False
    samples_the_clock: ClassVar[bool] = True
    """Other commands would distort what it sees, and it would distort a timed one, so it runs alone."""
    slowdown: ClassVar[float] = 2
    for_native_frames: "Profiler | None" = None
    """A second profiler, which shows what runs under each line of Python."""

    def program(self) -> str | None:
        """Return the path of a program that the sandbox must show, which $WAGGLE_PROFILER then names."""
        return None

    @abstractmethod
    def command(self, counts_waiting: bool) -> str:
        """Return a command that runs `PROFILED`, and leaves files named *.stacks in the folder $WAGGLE_ANALYSIS."""

    def read(self, text: str) -> Stacks:
        """Read one of those files. The code that is profiled could have written it, so it may hold anything."""
        return read_folded(text.split("\n"))


def read_folded(lines: Iterable[str]) -> Stacks:
    """Read lines such as `main (a.py:9);work (a.py:3) 12`, as flame graphs take them. Pass over any others."""
    stacks: Stacks = Counter()
    for found in filter(None, (_FOLDED.fullmatch(line.strip()) for line in lines)):
        stacks[tuple(map(_frame, found[1].split(";")))] += int(found[2])
    return +stacks


def _frame(text: str) -> Frame:
    found = _FRAME.fullmatch(text[:1000])
    return Frame(found[1], found[2], int(found[3] or 0)) if found else Frame(text)
