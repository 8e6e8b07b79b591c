"""Stands between a test and pytest-benchmark or pytest-codspeed. Both can run a given number of rounds."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from time import perf_counter
from typing import Any, NamedTuple

from waggle_calls.profiled import more_rounds

from .rounds import IS_A_SURVEY, ITERATIONS, ROUNDS, WANTED, Rounds, Target, describe, digest

running = ""
"""The name of the benchmark whose test is under way."""
_WARM_UP = 4
"""The warm-up is one in so many of the timed calls."""


@dataclass(frozen=True)
class _Request:
    """The arguments of `pedantic`, which both tools have. With no `rounds`, the test leaves the counts to the tool."""

    target: Target
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)
    setup: Any = None
    teardown: Any = None
    rounds: int = 0
    warmup_rounds: int = 0
    iterations: int = 0


class _Ran(NamedTuple):
    result: Any
    median: float
    mean: float


_Pedantic = Callable[[_Request, "Callable[[], float] | None"], _Ran]
"""Runs a request, with this timer in place of the tool's own."""


def take_over(config: Any) -> None:
    if getattr(config.option, "codspeed", False):
        _take_over_codspeed(config.pluginmanager.get_plugin("codspeed_plugin").instrument)
    else:
        _take_over_pytest_benchmark(import_module("pytest_benchmark.fixture").BenchmarkFixture)


def _run(request: _Request, as_asked: Callable[[], _Ran], pedantic: _Pedantic) -> Any:
    arguments = [*request.args, *request.kwargs.values()]
    if WANTED:
        return _timed(request, arguments, pedantic)
    before, began = digest(None, arguments), perf_counter()
    ran = as_asked() if IS_A_SURVEY else pedantic(replace(request, rounds=1, warmup_rounds=0, iterations=1), None)
    a_round = (perf_counter() - began) / (request.rounds + request.warmup_rounds) if request.rounds else 0
    times = {"seconds": ran.median, "mean": ran.mean, "a_round": a_round}
    counts = {"most_rounds": request.rounds, "iterations": request.iterations}
    describe(running, request.target, ran.result, arguments, before, **times, **counts)
    return ran.result


def _timed(request: _Request, arguments: list[Any], pedantic: _Pedantic) -> Any:
    """A test that sets the counts may have data for only so many calls, or may want its one call cold."""
    rounds = Rounds(request.target, arguments)
    if request.rounds:
        warm_up, each = request.warmup_rounds + (request.rounds > ROUNDS), ITERATIONS
    else:
        warm_up, each = max(ROUNDS // _WARM_UP, 1), max(ITERATIONS // _WARM_UP, 1)
    if warm_up:
        pedantic(replace(request, target=rounds.target, rounds=warm_up, warmup_rounds=0, iterations=each), None)
    timed = replace(request, target=rounds.timed_target(), rounds=ROUNDS, warmup_rounds=0, iterations=ITERATIONS)
    for _ in () if request.rounds else more_rounds():
        pedantic(timed, None)
    ran = pedantic(timed, rounds.timer)
    rounds.end(ran.mean * ROUNDS * ITERATIONS, ran.result)
    return ran.result


def _take_over_pytest_benchmark(kind: Any) -> None:
    its_call, its_pedantic = kind.__call__, kind.pedantic

    def ran(fixture: Any, method: Any, /, *given: Any, **options: Any) -> _Ran:
        result = method(fixture, *given, **options)
        return _Ran(result, fixture.stats.stats.median, fixture.stats.stats.mean)

    def pedantic(fixture: Any, request: _Request, timer: Callable[[], float] | None) -> _Ran:
        warm_stats, fixture._mode, fixture._timer = fixture.stats, None, timer or fixture._timer
        options = {name: value for name, value in vars(request).items() if value is not None}
        found = ran(fixture, its_pedantic, **options)
        fixture.stats = warm_stats or fixture.stats  # A test that reads them expects the tool's own timer.
        return found

    def call(fixture: Any, function_to_benchmark: Target, *args: Any, **kwargs: Any) -> Any:
        as_asked = partial(ran, fixture, its_call, function_to_benchmark, *args, **kwargs)
        return _run(_Request(function_to_benchmark, args, kwargs), as_asked, partial(pedantic, fixture))

    def call_pedantic(fixture: Any, *given: Any, **options: Any) -> Any:
        bound = inspect.signature(its_pedantic).bind(fixture, *given, **options)
        bound.apply_defaults()
        asked = {name: value for name, value in bound.arguments.items() if name != "self" and value is not None}
        return _run(_Request(**asked), partial(ran, fixture, its_pedantic, **asked), partial(pedantic, fixture))

    kind.__call__, kind.pedantic = call, call_pedantic


def _take_over_codspeed(instrument: Any) -> None:
    if not hasattr(instrument, "measure_pedantic"):
        raise import_module("pytest").UsageError("Waggle needs pytest-codspeed 4 or later; upgrade it")
    its_measure, its_pedantic = instrument.measure, instrument.measure_pedantic
    module: Any = sys.modules[type(instrument).__module__]
    as_options = import_module("pytest_codspeed.config").PedanticOptions

    def ran(method: Any, /, *given: Any, **options: Any) -> _Ran:
        result, stats = method(*given, **options), instrument.benchmarks[-1].stats
        return _Ran(result, stats.median_ns / 1e9, stats.mean_ns / 1e9)

    def pedantic(marker: Any, name: str, uri: str, request: _Request, timer: Callable[[], float] | None) -> _Ran:
        if timer:
            module.perf_counter_ns = lambda: 1e9 * timer()
        return ran(its_pedantic, marker, as_options(**vars(request)), name, uri)

    def measure(marker: Any, name: str, uri: str, target: Target, /, *args: Any, **kwargs: Any) -> Any:
        as_asked = partial(ran, its_measure, marker, name, uri, target, *args, **kwargs)
        return _run(_Request(target, args, kwargs), as_asked, partial(pedantic, marker, name, uri))

    def measure_pedantic(marker: Any, options: Any, name: str, uri: str) -> Any:
        as_asked = partial(ran, its_pedantic, marker, options, name, uri)
        return _run(_Request(**vars(options)), as_asked, partial(pedantic, marker, name, uri))

    instrument.measure, instrument.measure_pedantic = measure, measure_pedantic
