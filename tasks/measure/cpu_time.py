"""Measures the processor time of the command and of every process that it starts."""

from tasks.measure.base import Measure, Observed


class CpuTime(Measure):
    is_a_time = True
    needs_exact_cpu_time = True

    def score(self, observed: Observed) -> float:
        return observed.cpu_time
