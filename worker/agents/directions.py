"""The directions that groups get when the task gives none. For tuners, a direction is a way to search."""

from collections.abc import Sequence
from itertools import cycle, islice

MODEL_THE_SPACE = "Model the whole space from every result on the board, and try where it looks best."
SMALL_STEPS = "Take small steps from the group's best point."
ONE_KNOB = "Change one knob of the group's best point at a time."
COMBINE = "Combine the best points on the board."
LEAP = "Leap far from the group's best point."

FOR_TUNERS = (MODEL_THE_SPACE, SMALL_STEPS, COMBINE, ONE_KNOB, LEAP)
FOR_MODELS = (
    "Measure first: find what limits the score most, and remove that.",
    "Replace the algorithm with a better one.",
    "Keep the algorithm, and improve its data structures and inner loops.",
    "Study the inputs, and exploit the structure that they all share.",
    "Try an approach that the other groups are unlikely to think of.",
)


def hand_out(groups: int, of_the_task: Sequence[str], to_tuners: bool) -> tuple[str, ...]:
    pool = FOR_TUNERS if to_tuners else (*of_the_task, *FOR_MODELS)
    return tuple(islice(cycle(pool), groups))
