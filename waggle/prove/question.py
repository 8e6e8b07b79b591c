"""What `waggle prove` is asked, and how the answers for its benchmarks add up."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tasks.units import parse_share
from waggle.errors import BadInput

Outcome = Literal["faster", "slower", "same", "cannot_tell", "invalid"]
GateAnswer = Literal["passed", "failed", "undecided"]
HeldOut = Literal["carries_over", "does_not", "cannot_tell", "nothing_held_out"]

ERROR_RATE = 0.01
"""Over all benchmarks, a wrong `faster` has at most this chance. So has each other wrong answer."""


class Question(NamedTuple):
    within: float = 0.02
    max_slowdown: float | None = None
    min_gain: float | None = None
    allows_changed_output: bool = False
    seconds: float = 120.0

    @property
    def has_a_gate(self) -> bool:
        return self.max_slowdown is not None or self.min_gain is not None

    @property
    def refuses_differences(self) -> bool:
        """A gate against slowdowns alone meets ordinary pull requests, which change behaviour on purpose."""
        return self.max_slowdown is None or self.min_gain is not None


def read_question(
    within: str, max_slowdown: str | None, min_gain: str | None, allows: bool, seconds: float
) -> Question:
    def share(flag: str, text: str) -> float:
        try:
            return parse_share(text)
        except ValueError as problem:
            raise BadInput(f"{flag} is {text}; {problem}.") from None

    if not (same := share("--within", within)):
        raise BadInput("no measurement can show that two times are exactly the same; give --within above 0.")
    most = None if max_slowdown is None else share("--max-slowdown", max_slowdown)
    return Question(same, most, None if min_gain is None else share("--min-gain", min_gain), allows, seconds)


def overall(outcomes: Sequence[Outcome]) -> Outcome:
    """One slower benchmark makes the change slower, whatever the others gain."""
    order: tuple[Outcome, ...] = ("slower", "faster", "cannot_tell", "same")
    return next(each for each in order if each in outcomes)
