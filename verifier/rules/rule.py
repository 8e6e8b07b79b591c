"""Says what `compare` asks of a rule."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from evidence_board.events import Gain, Goal
from verifier import statistics
from verifier.statistics import Pair

MAX_PAIRS = 600
"""A verdict stops here, so that a gain too small to prove cannot hold a verifier for ever."""
FEWEST_FOR_AN_INTERVAL = 4
"""With fewer pairs, Student's t makes an interval too wide to say anything."""


class Elapsed(NamedTuple):
    """The seconds that the pairs of a comparison have taken so far."""

    wall: float
    busy: float
    """Only the commands and their judge, without the waits for other jobs."""


class Rule(ABC):
    """Takes the pairs of one comparison until it has enough. Each rule gives its answer in its own words."""

    is_about_the_time = False
    """It gets the runs' times, even where their score is their memory."""

    def __init__(self, goal: Goal) -> None:
        self.goal = goal
        self.pairs: list[Pair] = []
        self.is_exact = False
        """The scores do not vary, so the one pair says all."""
        self.start_over(1)

    def start_over(self, share: float) -> None:
        """Forget all pairs. Those that follow are a test of their own, with this share of the rule's error rate."""
        self.pairs = []

    @property
    def needs_controls(self) -> bool:
        """Return whether anything is claimed on the answer. If it is only a hint, no time is spent on controls."""
        return True

    def add(self, total: Pair, cases: Sequence[Pair] = ()) -> None:
        """Take one more pair of noisy scores: that of all cases together, and each case's own."""
        self.pairs.append(total)

    def add_parts(self, parts: Mapping[str, Pair]) -> None:  # noqa: B027 - few rules need them
        """Take the times that the latest pair has reported. They come from the same runs, so they are dependent."""

    @abstractmethod
    def has_enough(self, elapsed: Elapsed) -> bool:
        """Return whether to stop. It is asked after each `add`."""

    def pairs_left(self) -> int:
        """Estimate how many more pairs it needs, for a person who waits."""
        return 1

    def repeats_for(self, pair: Pair) -> int:
        """Return how many more times a score that seems steady must come out the same before it is believed."""
        return 0

    def add_exact(self, pair: Pair) -> None:
        self.pairs, self.is_exact = [pair], True

    @property
    def means(self) -> Pair:
        return statistics.means(self.pairs)

    @property
    def gain(self) -> Gain | None:
        return statistics.gain(self.pairs, self.goal)
