"""Says what can be timed: a command, a function, a recorded or a written workload, or a suite."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from tasks.sandbox.base import Sandbox
from waggle.config.project_flags import ProjectOptions
from waggle.scaffold.calls import Function
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.suites.registry import Benchmarks
from waggle.scaffold.workloads.author import Author
from waggle.scaffold.workloads.recorded import Recorded


class Timed(Protocol):
    def added_to(self, draft: Draft, sandbox: Sandbox) -> Draft:
        """Take a draft that knows how to build and test the project, and give it a command, a metric and cases."""


@dataclass(frozen=True)
class Command:
    """A whole command, as the user wrote it. A project's draft starts out timing it, so little is left to add."""

    written: str | None

    def added_to(self, draft: Draft, sandbox: Sandbox) -> Draft:
        same = "what" if draft.judge.is_lenient else "exactly what"
        return replace(
            draft,
            run=changed(draft.run, status_is_output=True),
            description=f"Make `{self.written}` faster. It must print and write {same} it does now, "
            "and the code must stay correct for every input, and fit to merge.",
        )


def what_is_timed(options: ProjectOptions, root: Path, author: Author | None) -> Timed:
    if author:
        from waggle.scaffold.workloads.written import Written  # It imports the model's client, which is slow.

        return Written(root, options.slow, options.call, author)
    if options.make_input:
        return Function(root, options.call, options.make_input)
    if options.call:
        return Recorded(root, options.call)
    if options.suite:
        return Benchmarks(options.suite, options.allow_losses, options.times)
    return Command(options.command)
