"""Measures the seconds that one call of a function takes, without the start of its process."""

from statistics import fmean, median

from tasks.measure.base import Measure, Metrics, Observed


class CallTime(Measure):
    is_a_time = True
    times_calls = True

    def score(self, observed: Observed) -> float:
        if observed.iterations:
            return _on_its_clock(observed) / observed.iterations
        return fmean(_timed(observed.calls))

    def side_metrics(self, observed: Observed) -> Metrics:
        if observed.iterations:
            clocks = {"on_its_clock": _on_its_clock(observed), "on_our_clock": observed.calls[0]}
            return {"start_up": observed.start_up, "driver": 0.0, "driver_share": 0.0, **clocks}
        first = {"first_call": observed.calls[0]} if observed.calls[1:] else {}
        driver = median(_timed(observed.driver))
        return {"start_up": observed.start_up, **first, "driver": driver, "driver_share": driver / self.score(observed)}


def _on_its_clock(observed: Observed) -> float:
    """A benchmark's first call is its rounds, with whatever its tool does between them. The second is its result."""
    return max(observed.calls[0] - observed.driver[0], 1e-9)


def _timed(seconds: tuple[float, ...]) -> tuple[float, ...]:
    """Leave out the first call, which warms the process up, unless it is the only one."""
    return seconds[1:] or seconds
