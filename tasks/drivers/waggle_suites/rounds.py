"""Puts the rounds that a Python tool runs for one benchmark on Waggle's clock.

The tool warms up, sets up and loops. There are two calls of the call protocol: the rounds, and writing their result.
With the first goes the time that the tool has left off its own clock, as for a set-up between rounds.
"""

from __future__ import annotations

import gc
import hashlib
import inspect
import json
import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from waggle_calls import channel
from waggle_calls.plain import NotPlain, write
from waggle_calls.profiled import marked

WANTED = os.environ.get("WAGGLE_BENCHMARK")
IS_A_SURVEY = os.environ.get("WAGGLE_SURVEY") == "tool"
"""Every benchmark is run as its tool sees fit, and described."""
ROUNDS, ITERATIONS = (int(os.environ.get(f"WAGGLE_{name}", 1)) for name in ("ROUNDS", "ITERATIONS"))
_NOW = time.thread_time if "WAGGLE_SLICED" in os.environ else time.perf_counter
"""Between slices, the wall clock goes on. It is bound here, before the project could replace it."""

Target = Callable[..., Any]


class Rounds:
    """`arguments` are those that all calls share."""

    def __init__(self, target: Target, arguments: Sequence[Any] = ()) -> None:
        self._arguments, self._ends = arguments, channel.Channel() if channel.is_open() else None
        self._began: float | None = None
        self._altering = sys.modules.get("waggle_behaviour.altering")
        self.target = _watched(target) if sys.gettrace() or sys.getprofile() else target
        """It is for the warm-up."""

    def timed_target(self) -> Target:
        if self._altering:
            afresh: Target = self._altering.afresh(self.target, self._arguments, ROUNDS * ITERATIONS)
            return afresh
        timed: Target = marked(self.target)
        return timed

    def timer(self) -> float:
        """Stand in for the tool's timer. Its first reading starts Waggle's clock."""
        if self._began is None:
            # A full collection can cost more than all the rounds. Whether one falls among them must depend on what
            # they allocate, and not on what the imports happened to, or any change could move it on or off the clock.
            if gc.isenabled():
                gc.collect()
            if self._ends:
                self._ends.ready()
                self._ends.receive()
            self._began = _NOW()
        return _NOW()

    def end(self, seconds: float, result: Any) -> None:
        """`seconds` are those of all rounds, by the tool's reading of `timer`."""
        assert self._began is not None
        if not self._ends:
            return
        self._ends.hand_over(write(None), max(round(1e9 * (_NOW() - self._began - seconds)), 0))
        self._ends.receive()
        self._ends.hand_over(write(None) if "WAGGLE_UNCOMPARED" in os.environ else _written(result, self._arguments), 0)
        self._ends.receive()


def describe(name: str, target: Target, result: Any, arguments: Sequence[Any], before: str, **more: object) -> None:
    """Add a line to the survey. `before` is the digest from before the first call."""
    after = digest(result, arguments)
    is_lazy = inspect.isgeneratorfunction(target) or inspect.isasyncgenfunction(target)
    is_lazy |= inspect.iscoroutinefunction(target) or inspect.iscoroutine(result)
    note({"name": name, "result": "" if after == before else after, "never_runs": is_lazy, **more})


def note(about: dict[str, Any]) -> None:
    with open(os.path.join(os.environ["WAGGLE_OUTPUT"], os.environ["WAGGLE_SURVEY"]), "a") as file:
        print(json.dumps(about), file=file)


def digest(result: Any, arguments: Sequence[Any]) -> str:
    return hashlib.sha256(b"".join(_written(result, arguments))).hexdigest()


def _written(result: Any, arguments: Sequence[Any]) -> list[Any]:
    """A result that is not plain data is written as what a caller can see of it. Such an argument is left out."""
    if not _is_plain(result):
        from waggle_behaviour.observation import observe

        result = observe(result, may_use_up=False)
    return list(write({"result": result, "arguments": [each if _is_plain(each) else None for each in arguments]}))


def _is_plain(value: Any) -> bool:
    with suppress(NotPlain, RecursionError, ValueError):
        return bool(write(value))
    return False


def _watched(target: Target) -> Target:
    """A tool pauses tracers while it times. Waggle's own are there only in runs that are not timed."""
    tracer, profiler = sys.gettrace(), sys.getprofile()

    def call(*arguments: Any, **keywords: Any) -> Any:
        sys.settrace(tracer)
        sys.setprofile(profiler)
        return target(*arguments, **keywords)

    return call if "WAGGLE_HOOK" in os.environ else target
