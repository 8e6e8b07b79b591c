"""Lists the adapters for benchmark suites, and chooses one for a project."""

import shlex
from dataclasses import dataclass, replace

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.suites.criterion import Criterion
from waggle.scaffold.suites.go import GoBench
from waggle.scaffold.suites.google_benchmark import GoogleBenchmark
from waggle.scaffold.suites.pytest_benchmark import PytestBenchmark

SUITES = (PytestBenchmark(), GoBench(), Criterion(), GoogleBenchmark())
_MAX_LOSS = 0.02


def find_suite(workspace: Files) -> str | None:
    """Return the command that runs the project's benchmarks, if it has any of a known kind."""
    return next(filter(None, (suite.find(workspace) for suite in SUITES)), None)


def is_a_suite(words: list[str]) -> bool:
    """Return whether the command plainly runs a suite. Any program could be one of Google Benchmark, so none counts."""
    return any(suite.takes(words) for suite in SUITES if not isinstance(suite, GoogleBenchmark))


@dataclass(frozen=True)
class Benchmarks:
    """The benchmarks that `command` runs, each as a case."""

    command: str
    allow_losses: bool

    def added_to(self, draft: Draft, sandbox: Sandbox) -> Draft:
        try:
            words = shlex.split(command := self.command)
        except ValueError as problem:
            raise BadInput(f"--suite {command} is not a command: {problem}; correct its quotes.") from None
        if not (suite := next((suite for suite in SUITES if words and suite.takes(words)), None)):
            raise BadInput(
                f"--suite {command} runs no suite of a known kind; write 'pytest benchmarks/', 'go test -bench .', "
                "'cargo bench', or the path of a Google Benchmark program, such as ./bench."
            )
        draft = suite.adapt(draft, words, sandbox)
        rule = "" if self.allow_losses else " None of them may get slower."
        return replace(
            draft,
            description=f"Make the benchmarks of `{command}` faster.{rule} The code must give the same results, stay "
            "correct for every input, and be fit to merge.",
            metric=changed(draft.metric, aggregate="geomean", max_loss=None if self.allow_losses else _MAX_LOSS),
            notes=(f"Each of the {len(draft.judge.benchmarks)} benchmarks of `{command}` is a case.", *draft.notes),
        )
