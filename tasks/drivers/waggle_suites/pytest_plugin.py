"""Has pytest run the benchmark that $WAGGLE_BENCHMARK names, or else all, with pytest-benchmark or pytest-codspeed."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import pytest
from waggle_calls import channel

from . import pytest_tools
from .rounds import IS_A_SURVEY, WANTED, note

_ADDRESS = re.compile(r"\b0x[0-9a-f]{6,}")
_FIXTURES = {"benchmark", "codspeed_benchmark"}
_BRIEFLY = 0.1
"""In a survey, the tool gets this many seconds for each benchmark, instead of its usual 1 to 4."""


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> Iterator[None]:
    """Undo the project's settings for its ordinary test runs, as a person who runs the benchmarks would."""
    has = early_config.pluginmanager.hasplugin
    if has("xdist"):
        args += ["-n0", "--dist=no"]
    if has("pytest_cov"):
        early_config.known_args_namespace.no_cov = True
        args.append("--no-cov")
    if has("codspeed") and ("--codspeed" in args or not has("benchmark")):
        args += ["--codspeed", "--codspeed-mode=walltime"]
        args += [f"--codspeed-warmup-time={_BRIEFLY / 2}", f"--codspeed-max-time={_BRIEFLY}"]
    elif has("benchmark"):
        args += ["--benchmark-enable", "--benchmark-only", f"--benchmark-max-time={_BRIEFLY}"]
    else:
        raise pytest.UsageError("this Python has neither pytest-benchmark nor pytest-codspeed; install the suite's")
    yield


def pytest_sessionstart(session: Any) -> None:
    """Collect only the wanted benchmark's file."""
    if WANTED and (file := session.config.rootpath / WANTED.partition("::")[0]).is_file():
        session.config.args = [str(file)]
    pytest_tools.take_over(session.config)


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config: Any, items: list[Any]) -> Iterator[None]:
    """Names are given before any plugin shuffles or deselects. An address differs in each process."""
    seen = Counter[str]()
    for item in items:
        seen[name := _ADDRESS.sub("0x", item.nodeid)] += 1
        item.waggle_name = name if seen[name] == 1 else f"{name} #{seen[name]}"
    yield
    by_markers = getattr(config.option, "codspeed", False)  # It has already chosen the benchmarks.
    chosen = (item for item in items if by_markers or _FIXTURES & set(getattr(item, "fixturenames", ())))
    items[:] = [item for item in chosen if WANTED in (None, item.waggle_name)]
    if WANTED and not items:
        raise pytest.UsageError(f"no benchmark is called {WANTED}; if its id differs in each run, give it a fixed one")


def pytest_runtest_setup(item: Any) -> None:
    pytest_tools.running = item.waggle_name


def pytest_runtest_logreport(report: Any) -> None:
    """What a benchmark needs may be there in the user's shell, and not in the sandbox."""
    if IS_A_SURVEY and report.skipped and not hasattr(report, "wasxfail"):
        note({"name": _ADDRESS.sub("0x", report.nodeid), "left_out": "skipped"})


def pytest_collectreport(report: Any) -> None:
    pytest_runtest_logreport(report)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionfinish(exitstatus: int) -> None:
    """The test and its fixtures' teardown have passed, and nobody reads the report. A hook has its own to write."""
    if exitstatus == 0 and channel.is_open() and "WAGGLE_HOOK" not in os.environ:
        os._exit(0)
