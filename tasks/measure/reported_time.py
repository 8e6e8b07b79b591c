"""Measures by the time that a benchmark tool reports, since only the tool knows what is on its clock."""

from statistics import geometric_mean

from tasks.measure.base import Measure, Metrics, Observed


class ReportedTime(Measure):
    is_a_time = True
    reads_a_report = True

    def score(self, observed: Observed) -> float:
        return geometric_mean(each.seconds for each in observed.reported.values())

    def side_metrics(self, observed: Observed) -> Metrics:
        times = observed.reported.values()
        metrics = {"reported_share": sum(each.seconds * each.iterations for each in times) / observed.wall_time}
        if observed.iterations:
            metrics["on_its_clock"] = observed.iterations * sum(each.seconds for each in times)
            metrics["on_our_clock"] = observed.wall_time
        return metrics
