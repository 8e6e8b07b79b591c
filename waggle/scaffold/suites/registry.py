"""Lists the adapters for benchmark suites, and makes a task with the one that fits."""

from dataclasses import dataclass, replace

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import MAX_BENCHMARKS
from verifier.api import ToolRun
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.suites.asv import Asv
from waggle.scaffold.suites.base import Suite
from waggle.scaffold.suites.criterion import Criterion
from waggle.scaffold.suites.go import GoBench
from waggle.scaffold.suites.google_benchmark import GoogleBenchmark
from waggle.scaffold.suites.pytest_benchmark import PytestBenchmark
from waggle.scaffold.suites.script import Script
from waggle.scaffold.suites.words import Words, split

SUITES = (PytestBenchmark(), Asv(), GoBench(), Criterion(), GoogleBenchmark())
_MAX_LOSS = 0.02
_ROOM = 20
"""A run's time limit is at least this many times its slowest iteration, which a tool may well repeat ten times."""


class NoBenchmarks(BadInput):
    """The suite's command has chosen none."""


def find_suite(files: Files) -> str | None:
    """Return the command that runs the project's benchmarks, if it has any of a known kind."""
    found = [command for suite in SUITES if (command := suite.find(files))]
    if found[1:]:
        choices = " or ".join(f"--suite '{command}'" for command in found)
        raise BadInput(f"the project has benchmarks for several tools; choose with {choices}.")
    return found[0] if found else None


def is_a_suite(command: str) -> bool:
    """Return whether the command plainly runs a benchmark tool."""
    try:
        return _tool_of(split(command), {}) is not None
    except BadInput:
        return False


def _tool_of(command: Words, files: Files) -> Suite | None:
    return next((suite for suite in SUITES if command.words and suite.takes(command.words, files)), None)


@dataclass(frozen=True)
class Benchmarks:
    """The benchmarks that `command` runs, each as a case. `times` is the pattern of those that a script prints."""

    command: str
    allow_losses: bool
    times: str | None = None

    def added_to(self, draft: Draft, sandbox: Sandbox) -> Draft:
        words = split(self.command)
        if (tool := None if self.times else _tool_of(words, draft.files_here)) and not words.is_plain:
            raise BadInput(f"Waggle reads the report of {tool.name} itself; end --suite before its |, > or ;.")
        suite = tool or Script(self.times)
        adapted, benchmarks = suite.survey(draft, words, sandbox)
        if not 1 <= len(benchmarks) <= MAX_BENCHMARKS:
            raise (BadInput if benchmarks else NoBenchmarks)(
                f"`{self.command}` runs {len(benchmarks):,} benchmarks, and a task takes 1 to {MAX_BENCHMARKS:,}; "
                "choose them with --suite, by the tool's own filter."
            )

        def again() -> dict[str, tuple[float, ...]]:
            return {name: each.times for name, each in suite.survey(draft, words, sandbox).benchmarks.items()}

        times = {name: each.times for name, each in benchmarks.items()}
        plans = {name: each.plan for name, each in benchmarks.items()}
        max_loss = _MAX_LOSS if tool and not self.allow_losses else None
        rule = " None of them may get slower." if max_loss else ""
        adapted = (
            adapted.noting(f"Each of the {len(plans)} benchmarks of `{self.command}` is a case.") if tool else adapted
        )
        return replace(
            adapted,
            description=f"Make the benchmarks of `{self.command}` faster.{rule} The code must give the same results, "
            "stay correct for every input, and be fit to merge.",
            metric=changed(adapted.metric, aggregate="geomean", max_loss=max_loss),
            run=changed(adapted.run, timeout=max(adapted.run.timeout, round(_ROOM * max(map(max, times.values()))))),
            judge=changed(adapted.judge, benchmarks=tuple(benchmarks), plans=plans, trust="weak"),
            tool=ToolRun(tool.name, times, again) if tool else None,
        )
