"""Decides from what the pairs have shown whether times that were taken in slices hold for a program that runs alone.

Everything here is pure. An objection costs only precision, since the comparison starts again in a way that needs
fewer conditions. docs/timing.md says how much can go unnoticed.
"""

import math
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Literal, NamedTuple, get_args

from tasks.sandbox.launcher.messages import Objection, Sliced
from verifier.statistics import Pair, student_t

Length = Literal["short", "long", "whole"]
"""Of a pair's slices. A whole one is a control: with the machine to themselves, one side runs and then the other."""
Cause = Objection | Literal["depends_on_slices", "fails"]
Who = Literal["candidate", "reference", "either"]

_NEGLIGIBLE = 0.01
"""This share of a time may go unaccounted for. It is the least gain that counts by default."""
_SHARE_OF_A_GAIN = 0.1
"""A large gain may be off by this share of itself. In turns, its interval would be wider than that."""
_RUNS_TO_BE_A_HABIT = 3
"""A command may wait for a busy disk once or twice. That time is counted, and is no reason to start again."""
_BY_LUCK = 0.002
"""The chance, on each side, that one comparison of two means objects for no reason."""
_FEWEST = 3


class Seen(NamedTuple):
    """One pair in slices. For each case, there is the candidate's run and the reference's."""

    length: Length
    times: Pair
    runs: Sequence[tuple[Sliced, Sliced]]


class Objected(NamedTuple):
    cause: Cause
    who: Who = "either"


def objection_to_runs(pairs: Sequence[Seen]) -> Objected | None:
    """Return a habit of one side, on any case, that slices do not measure."""
    for case in zip(*(pair.runs for pair in pairs), strict=True):
        ours, theirs = zip(*case, strict=True)
        sides: dict[Who, Sequence[Sliced]] = {"reference": theirs, "candidate": ours}
        for who, runs in sides.items():
            cpu = sum(run.cpu for run in runs)
            if _is_a_habit([run.waiting for run in runs], cpu):
                return Objected("waits", who)
            if _is_a_habit([run.overlap for run in runs], cpu):
                return Objected("uses_cores", who)
    return None


def objection_to_times(pairs: Sequence[Seen], on_one_core: bool) -> Objected | None:
    """Return an objection if another view of the same two sides gives another ratio.

    Each switch costs a side what the other has pushed out of the caches. With longer slices there are fewer switches,
    so if that cost favours a side, whether by chance or by design, the ratio changes with the length.
    """
    short, long, whole = (
        [_log_ratio(pair.times) for pair in pairs if pair.length == each] for each in get_args(Length)
    )
    if len(short) < _FEWEST or len(long) < _FEWEST:
        return None
    allowed = max(_NEGLIGIBLE, _SHARE_OF_A_GAIN * abs(fmean(short + long)))
    if on_one_core and _is_beyond([_unexplained(pair) for pair in pairs], allowed):
        return Objected("hides_cpu_time", "candidate")
    if _differ(short, long, allowed):
        return Objected("depends_on_slices")
    # A few controls say little of their own noise. That of runs at different moments is about the same.
    noise = math.sqrt(2) * stdev(math.log(pair.times.reference) for pair in pairs)
    if len(whole) >= _FEWEST and _differ(short + long, whole, allowed, noise, len(pairs) - 1):
        return Objected("depends_on_slices")
    return None


def _is_a_habit(seconds: Sequence[float], cpu: float) -> bool:
    return sum(map(bool, seconds)) >= _RUNS_TO_BE_A_HABIT and sum(seconds) > _NEGLIGIBLE * cpu


def _log_ratio(times: Pair) -> float:
    return math.log(times.candidate / times.reference)


def _unexplained(pair: Seen) -> float:
    """Other programs stretch both sides' slices alike. Return how much more the candidate's are stretched."""
    ours, theirs = (
        sum(run.wall for run in side) / sum(run.cpu + run.waiting for run in side)
        for side in zip(*pair.runs, strict=True)
    )
    return math.log(ours / theirs)


def _is_beyond(values: Sequence[float], bound: float) -> bool:
    return fmean(values) - student_t(len(values) - 1, _BY_LUCK) * stdev(values) / math.sqrt(len(values)) > bound


def _differ(one: Sequence[float], other: Sequence[float], allowed: float, noise: float = 0, freedom: int = 0) -> bool:
    """Return whether the means differ by more than is allowed, and by more than luck. `noise` is that of `other`."""
    error = math.hypot(stdev(one) / math.sqrt(len(one)), (noise or stdev(other)) / math.sqrt(len(other)))
    by_luck = student_t(freedom or len(one) + len(other) - 2, _BY_LUCK) * error
    return abs(fmean(one) - fmean(other)) > max(allowed, by_luck)
