"""Says what an adapter for a benchmark suite is, and holds what the adapters share."""

import re
import shlex
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import ClassVar

from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import MAX_BENCHMARKS
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft, changed

PROGRAM = "waggle-bench"
"""A compiled suite is built into this file of the workspace."""
SECONDS = 0.2
"""A benchmark with a fixed number of iterations is given enough for about this long."""


class Suite(ABC):
    name: ClassVar[str]

    @abstractmethod
    def takes(self, words: list[str]) -> bool:
        """Return whether this command runs a suite of this kind."""

    @abstractmethod
    def find(self, workspace: Files) -> str | None:
        """Return the command that runs the project's suite of this kind, if it has one."""

    @abstractmethod
    def adapt(self, draft: Draft, words: list[str], sandbox: Sandbox) -> Draft:
        """Return the draft with each of the command's benchmarks as a case."""


def with_benchmarks(draft: Draft, commands: dict[str, str]) -> Draft:
    """Make each benchmark a case, which its own command runs."""
    if not 1 <= len(commands) <= MAX_BENCHMARKS:
        raise BadInput(
            f"the suite has {len(commands)} benchmarks, and a task takes 1 to {MAX_BENCHMARKS}; choose them with "
            "--suite, by the suite's own filter."
        )
    branches = [f"{shlex.quote(name)}) {command};;" for name, command in commands.items()]
    unknown = "*) echo 'Set WAGGLE_BENCHMARK to the name of a benchmark.' >&2; exit 2;;"
    command = "\n".join(['case "$WAGGLE_BENCHMARK" in', *branches, unknown, "esac"])
    return replace(
        draft, run=changed(draft.run, command=command), judge=changed(draft.judge, benchmarks=tuple(commands))
    )


def built_by(draft: Draft, build: str) -> Draft:
    return replace(draft, run=changed(draft.run, setup=build, build=build))


def judged_by_its_report(draft: Draft, command: str) -> Draft:
    """Judge by this command, for a suite that hands over no results."""
    draft = draft.noting("This suite shows no results to compare, so only --check holds agents to the right ones.")
    return replace(draft, judge=changed(draft.judge, same_output=False, command=command, trust="weak"))


def if_it_prints(text: str, but_not: str) -> str:
    """Return a judge's command that accepts a run by these two regular expressions."""
    refusal = shlex.quote('{"invalid": "the benchmark failed, or reported no time"}')
    has, lacks = (f'grep -qE {shlex.quote(each)} "$WAGGLE_STDOUT"' for each in (text, but_not))
    return f"{has} && ! {lacks} && echo {{}} || echo {refusal}"


def exactly(name: str) -> str:
    """Return a regular expression for only this name. `re.escape` would escape more than other languages allow."""
    return "^" + re.sub(r"([][.*+?(){}|^$\\])", r"\\\1", name) + "$"


def take_option(words: list[str], *names: str) -> str | None:
    """Remove an option from the words, written as `NAME VALUE` or `NAME=VALUE`, and return its value."""
    for place, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name in names:
            taken = words[place : place + (1 if equals else 2)]
            del words[place : place + len(taken)]
            return value if equals else "".join(taken[1:])
    return None
