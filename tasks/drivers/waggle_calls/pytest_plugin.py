"""Drives one benchmark of a pytest-benchmark suite: the function that the test hands to `benchmark` is the timed call.

With no $WAGGLE_BENCHMARK it runs them all, and ends with a line of JSON that describes each.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from functools import wraps
from time import perf_counter_ns
from typing import Any

from . import channel
from .plain import NotPlain, write

_WANTED = os.environ.get("WAGGLE_BENCHMARK")
_found: dict[str, dict[str, Any]] = {}


def pytest_addoption(parser: Any) -> None:
    parser.addoption("--waggle-repeats", type=int, default=1, help="How often the timed call runs the function.")
    parser.addoption("--waggle-uncompared", action="store_true", help="The function's result varies, so leave it out.")


def pytest_sessionstart(session: Any) -> None:
    """Collect only the wanted benchmark's file."""
    if _WANTED and (file := session.config.rootpath / _WANTED.partition("::")[0]).is_file():
        session.config.args = [str(file)]


def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [item for item in items if "benchmark" in item.fixturenames and _WANTED in (None, item.nodeid)]


def pytest_runtest_call(item: Any) -> None:
    # With --benchmark-disable, the fixture calls the function exactly once, after any setup of its own.
    fixture = type(item.funcargs["benchmark"])
    for name in ("__call__", "pedantic"):
        method = getattr(fixture, name)
        setattr(fixture, name, _timing(getattr(method, "__wrapped__", method), item))


def pytest_sessionfinish(exitstatus: int) -> None:
    """The test and its fixtures' teardown have passed, and nobody reads the report. A hook has its own to write."""
    if exitstatus == 0 and channel.is_open() and "WAGGLE_HOOK" not in os.environ:
        os._exit(0)


def pytest_unconfigure() -> None:
    if not _WANTED:
        print(json.dumps(_found))


def _timing(method: Any, item: Any) -> Any:
    @wraps(method)
    def with_our_clock(fixture: Any, /, *given: Any, **options: Any) -> Any:
        target = given[0] if given else options.pop("target", None) or options.pop("function_to_benchmark")
        has_setup = method.__name__ == "pedantic" and bool(options.get("setup") or given[3:4])

        def timed(*arguments: Any, **keywords: Any) -> Any:
            return _call(item, target, arguments, keywords, has_setup)

        return method(fixture, timed, *given[1:], **options)

    return with_our_clock


def _call(item: Any, target: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], has_setup: bool) -> Any:
    repeats, compared = item.config.getoption("waggle_repeats"), not item.config.getoption("waggle_uncompared")
    ends = channel.Channel() if channel.is_open() else None
    everything = [*arguments, *keywords.values()]
    if altering := sys.modules.get("waggle_behaviour.altering"):
        altering.alter_ahead(everything)
    if ends:
        ends.ready()
        ends.receive()
    else:
        untouched = b"".join(_write(None, everything)[0])
    began = perf_counter_ns()
    for _ in range(repeats):
        result = target(*arguments, **keywords)
    returned = perf_counter_ns()
    pieces, is_whole = _write(result, everything) if compared else (write(None), False)
    if ends:
        ends.hand_over(pieces, perf_counter_ns() - returned)
        ends.receive()  # The inputs end once the clock has stopped, so the rest of the test is not timed.
    else:
        written = b"".join(pieces)
        digest = hashlib.sha256(written).hexdigest() if is_whole and written != untouched else None
        _found[item.nodeid] = {"seconds": (returned - began) / 1e9, "result": digest, "has_setup": has_setup}
    return result


def _write(result: Any, arguments: list[Any]) -> tuple[list[Any], bool]:
    """Write as much as is plain data, and say whether that includes the result."""
    for value in ({"result": result, "arguments": arguments}, {"result": result}):
        try:
            return write(value), True
        except (NotPlain, RecursionError, ValueError):
            pass
    return write(None), False
