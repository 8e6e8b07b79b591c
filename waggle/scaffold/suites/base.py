"""Says what an adapter for a benchmark suite is, and holds what the adapters share.

An adapter lets the tool run the whole suite, in a *survey*. The tool's report gives the benchmarks and their sizes, so
none can be left out unseen, and `qualify` later holds Waggle's own times against it.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import ClassVar, NamedTuple

from tasks.fs.folders import Files
from tasks.measure import reports
from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Judge, Plan
from waggle.errors import BadInput
from waggle.scaffold.draft import SECONDS, Draft, changed
from waggle.scaffold.sources import some_of
from waggle.scaffold.suites.words import Words
from waggle.scaffold.trial import trial

PROGRAMS = "waggle-bench"
"""A compiled suite is built into this folder."""
IN_ITS_PACKAGE = f'program="$PWD/{PROGRAMS}/$WAGGLE_PROGRAM" && cd "$WAGGLE_FOLDER" && exec "$program"'
BRIEFLY = 0.1
"""A compiled benchmark runs for about this many seconds."""
_TIMEOUT = 3600.0


class Benchmark(NamedTuple):
    seconds: float
    """Of an iteration, by the tool."""
    plan: Plan
    mean: float | None = None
    """It is given if `seconds` is a median."""

    @property
    def times(self) -> tuple[float, ...]:
        return (self.seconds, self.mean) if self.mean else (self.seconds,)


class Surveyed(NamedTuple):
    draft: Draft
    """Its command runs the one benchmark that the variables name."""
    benchmarks: dict[str, Benchmark]


class Printed(NamedTuple):
    text: str
    files: Mapping[str, bytes]
    """Those in $WAGGLE_OUTPUT."""
    seconds: float


class Suite(ABC):
    name: ClassVar[str]

    @abstractmethod
    def takes(self, words: list[str], files: Files) -> bool:
        """Return whether this command runs a suite of this kind."""

    def find(self, files: Files) -> str | None:
        """Return the command that runs all of the project's benchmarks of this kind, if it has any."""
        return None

    @abstractmethod
    def survey(self, draft: Draft, command: Words, sandbox: Sandbox) -> Surveyed: ...


def package_of(name: str, manifest: str, files: Files) -> str:
    """Return the nearest folder above the file that has such a manifest, or else "."."""
    return next((str(folder) for folder in PurePosixPath(name).parents if str(folder / manifest) in files), ".")


def all_of_them(command: str, left_out: Collection[str]) -> str:
    """Return the command, unless it would pass over the benchmarks in these folders without a word."""
    if left_out:
        raise BadInput(
            f"`{command}` would leave out the benchmarks in {some_of(sorted(left_out))}, which are built apart. Start "
            f"Waggle in such a folder, or choose the rest with --suite '{command}'."
        )
    return command


def run_once(draft: Draft, command: str, sandbox: Sandbox) -> Printed:
    """Run the command in the built workspace, with the machine to itself."""
    run = changed(draft.run, command=command)
    ran = trial(replace(draft, metric=SECONDS, run=run, judge=Judge(command="echo {}")), sandbox, _TIMEOUT)
    return Printed(ran.printed, dict(zip(ran.names, ran.written, strict=True)), ran.score)


def report_in(printed: Printed, kind: str) -> reports.Report:
    try:
        return reports.read(kind, printed.text, printed.files)
    except reports.Unreadable as problem:
        raise BadInput(f"the suite cannot be measured: {problem}.") from None


def built_by(draft: Draft, build: str) -> Draft:
    return replace(draft, run=changed(draft.run, setup=build, build=build))


def timed_by_its_report(draft: Draft, command: str, kind: str) -> Draft:
    metric = changed(draft.metric, source="reported_time", report=kind)
    return replace(draft, run=changed(draft.run, command=command), metric=metric)


def iterations_for(seconds: float) -> int:
    return math.ceil(BRIEFLY / seconds)


def exactly(name: str) -> str:
    """Return a regular expression for only this name. `re.escape` would escape more than other languages allow."""
    return "^" + re.sub(r"([][.*+?(){}|^$\\])", r"\\\1", name) + "$"
