"""Measures the seconds from the command's start to its end."""

from tasks.measure.base import Measure, Observed


class WallTime(Measure):
    is_a_time = True

    def score(self, observed: Observed) -> float:
        return observed.wall_time
