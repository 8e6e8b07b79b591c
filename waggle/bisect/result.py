"""Defines the answer of `waggle bisect`. It is what `--json` prints, so keys may be added, but never changed."""

import math
from typing import Literal

from msgspec import Struct

from evidence_board.events import Gain
from waggle.bisect.history import Commit
from waggle.bisect.search import Doubt, Proved, Slowdown
from waggle.prove.question import ERROR_RATE


class Level(Struct, frozen=True):
    """A commit's time as a multiple of the first one's. It is a product of estimates, so it is only for reading."""

    place: int
    commit: Commit
    factor: float


class Followed(Struct, frozen=True, kw_only=True):
    """One benchmark along the history."""

    name: str
    overall: Gain | None = None
    """From the older end to the newer."""
    proved: Proved | None = None
    """None if it was not searched."""
    reason: str = ""
    """Why not."""
    slowdowns: tuple[Slowdown, ...] = ()
    doubts: tuple[Doubt, ...] = ()
    levels: tuple[Level, ...] = ()
    failures: dict[str, str] = {}
    """Why each commit that was tried in vain could not be run."""
    is_complete: bool = True

    @property
    def named_loss(self) -> float:
        """Return the share by which the named commits together have made it grow."""
        return math.prod(1 - each.proved.gain.value for each in self.slowdowns) - 1


class Bisection(Struct, frozen=True, kw_only=True):
    old: str
    new: str
    commits: int
    """Of the main line."""
    goal: Literal["time", "memory"]
    within: float
    benchmarks: tuple[Followed, ...]
    error_rate: float = ERROR_RATE
    notes: tuple[str, ...] = ()
    sandbox: str
    machine: str
    seconds: float

    @property
    def is_complete(self) -> bool:
        return all(each.is_complete for each in self.benchmarks)
