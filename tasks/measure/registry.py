"""Lists the ways to measure, by the names that `source` takes under [metric] in task.toml."""

from functools import cache
from pkgutil import resolve_name

from tasks.measure.base import Measure

MEASURES = {
    "judge": "tasks.measure.judge_score:JudgeScore",
    "wall_time": "tasks.measure.wall_time:WallTime",
    "cpu_time": "tasks.measure.cpu_time:CpuTime",
    "call_time": "tasks.measure.call_time:CallTime",
    "reported_time": "tasks.measure.reported_time:ReportedTime",
}


@cache
def find_measure(name: str) -> Measure:
    measure: Measure = resolve_name(MEASURES[name])()
    return measure
