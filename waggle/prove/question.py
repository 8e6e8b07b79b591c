"""What `waggle prove` is asked, and how the answers for its benchmarks add up."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from tasks.spec.task_toml import USUAL_SLOWDOWN
from waggle.config.project_flags import ProjectOptions
from waggle.errors import BadInput

Outcome = Literal["faster", "slower", "smaller", "larger", "same", "cannot_tell", "invalid"]
GateAnswer = Literal["passed", "failed", "undecided"]
HeldOut = Literal["carries_over", "does_not", "cannot_tell", "nothing_held_out"]

ERROR_RATE = 0.01
"""Over all benchmarks, a wrong `faster` has at most this chance. So has each other wrong answer."""
FOR_MEMORY: dict[Outcome, Outcome] = {"faster": "smaller", "slower": "larger"}
_USUAL = 0.02


class Question(NamedTuple):
    within: float = _USUAL
    max_slowdown: float | None = None
    min_gain: float | None = None
    allows_changed_output: bool = False
    seconds: float = 120.0
    is_about_memory: bool = False
    max_growth: float | None = None
    error_rate: float = ERROR_RATE

    @property
    def max_loss(self) -> float | None:
        """Return the gate on the goal itself. No gate lets memory grow as it likes, if that is the goal."""
        if not self.is_about_memory:
            return self.max_slowdown
        return _USUAL if self.max_growth is None and self.has_a_gate else self.max_growth

    @property
    def time_limit(self) -> float:
        """Return the share of the time that less memory may cost."""
        return USUAL_SLOWDOWN if self.max_slowdown is None else self.max_slowdown

    @property
    def has_a_gate(self) -> bool:
        return (self.max_slowdown, self.max_growth, self.min_gain) != (None, None, None)

    @property
    def refuses_differences(self) -> bool:
        """A gate against losses alone meets ordinary pull requests, which change behaviour on purpose."""
        return (self.max_growth if self.is_about_memory else self.max_slowdown) is None or self.min_gain is not None


def read_question(options: ProjectOptions, seconds: float, is_a_gate: bool = False) -> Question:
    if (within := options.share("within")) == 0:
        raise BadInput("no measurement can show that two times are exactly the same; give --within above 0.")
    question = Question(
        within=within or _USUAL,
        max_slowdown=options.share("max_slowdown"),
        min_gain=options.share("min_gain"),
        allows_changed_output=options.allow_changed_output,
        seconds=seconds,
        is_about_memory=options.is_about_memory,
        max_growth=options.share("max_growth"),
    )
    if question.max_loss is not None or not is_a_gate:
        return question
    return question._replace(max_growth=_USUAL) if question.is_about_memory else question._replace(max_slowdown=_USUAL)


def overall(outcomes: Sequence[Outcome]) -> Outcome:
    """One slower benchmark makes the change slower, whatever the others gain."""
    order: tuple[Outcome, ...] = ("slower", "larger", "faster", "smaller", "cannot_tell", "same")
    return next(each for each in order if each in outcomes)
