"""Runs asv's benchmarks with its own runner: `python -m waggle_suites.asv FOLDER [REGEX...]`.

It runs the one that $WAGGLE_SELECT names, or else surveys all that match a REGEX.
"""

from __future__ import annotations

import itertools
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from importlib import import_module
from statistics import median
from time import perf_counter
from typing import Any

from waggle_calls.profiled import more_rounds

from .rounds import ITERATIONS, ROUNDS, Rounds, describe, digest, note

_WARM_UP, _REPEATS = 0.05, (1, 10, 0.2)
"""For a survey: the seconds, and the fewest, the most and their seconds. asv's own take up to 10 s."""


def main(folder: str, *patterns: str) -> None:
    try:
        discovery = import_module("asv_runner.discovery")
    except ImportError:
        sys.exit("this Python has no asv_runner; install asv 0.6 or later in the project's environment")
    folder = os.path.abspath(folder)
    os.environ["ASV"] = "true"
    os.chdir(os.environ["HOME"])  # asv too starts a benchmark in an empty folder.
    if wanted := os.environ.get("WAGGLE_SELECT"):
        return _with_set_up(discovery.get_benchmark_from_name(folder, wanted), _timed)
    import_module("asv_runner._aux").update_sys_path(folder)
    for name, select in _chosen(discovery.disc_benchmarks(folder), patterns):
        if not (child := os.fork()):
            benchmark = discovery.get_benchmark_from_name(folder, select)
            _with_set_up(benchmark, lambda it: _survey(it, name, select))  # noqa: B023 - it is called at once
            os._exit(0)
        if os.waitpid(child, 0)[1]:
            sys.exit(f"{name} fails")


def _chosen(benchmarks: Iterator[Any], patterns: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield the name of each, as asv's --bench matches it, and what its runner knows it by."""
    for benchmark in {each.name: each for each in benchmarks}.values():
        for place, values in enumerate(itertools.product(*benchmark.params)):
            name = f"{benchmark.name}({', '.join(values)})" if values else benchmark.name
            if patterns and not any(re.search(pattern, name) for pattern in patterns):
                continue
            if type(benchmark).__name__ == "TimeBenchmark":
                yield name, f"{benchmark.name}-{place}" if values else name
            else:
                note({"name": name, "left_out": "cannot_be_run" if benchmark.type == "time" else "is_no_time"})


def _with_set_up(benchmark: Any, run: Callable[[Any], None]) -> None:
    if (cache := benchmark.do_setup_cache()) is not None:
        benchmark.insert_param(cache)
    try:
        if not benchmark.do_setup():
            run(benchmark)
    except import_module("asv_runner.benchmarks.mark").SkipNotImplemented:
        pass
    finally:
        benchmark.do_teardown()


def _is_cold(benchmark: Any) -> bool:
    return bool(benchmark.number and benchmark.warmup_time == 0 and benchmark.repeat == 1)


def _survey(benchmark: Any, name: str, select: str) -> None:
    if not (is_cold := _is_cold(benchmark)):
        benchmark.warmup_time, benchmark.repeat = _WARM_UP, _REPEATS
    began = perf_counter()
    found = benchmark.do_run()
    a_round = max(perf_counter() - began - _WARM_UP, 0) / len(found["samples"])
    times = {"seconds": median(found["samples"]), "a_round": a_round, "iterations": found["number"]}
    describe(name, benchmark.func, None, (), digest(None, ()), select=select, most_rounds=int(is_cold), **times)


def _timed(benchmark: Any) -> None:
    def run(count: int, **settings: Any) -> float:
        vars(benchmark).update(settings, number=ITERATIONS, repeat=(count, count, math.inf), warmup_time=0)
        return float(ITERATIONS * sum(benchmark.do_run()["samples"]))

    rounds = Rounds(benchmark.func)
    if not _is_cold(benchmark):
        run(max(ROUNDS // 4, 1), func=rounds.target)
        for _ in more_rounds():
            run(ROUNDS, func=rounds.timed_target())
    rounds.end(run(ROUNDS, func=rounds.timed_target(), timer=rounds.timer), None)


if __name__ == "__main__":
    main(*sys.argv[1:])
