"""Measures the seconds that one call of a function takes, without the start of its process."""

from statistics import fmean, median

from tasks.measure.base import Measure, Metrics, Observed


class CallTime(Measure):
    is_a_time = True
    times_calls = True

    def score(self, observed: Observed) -> float:
        return fmean(_timed(observed.calls))

    def side_metrics(self, observed: Observed) -> Metrics:
        first = {"first_call": observed.calls[0]} if observed.calls[1:] else {}
        driver = median(_timed(observed.driver))
        return {"start_up": observed.start_up, **first, "driver": driver, "driver_share": driver / self.score(observed)}


def _timed(seconds: tuple[float, ...]) -> tuple[float, ...]:
    """Leave out the first call, which warms the process up, unless it is the only one."""
    return seconds[1:] or seconds
