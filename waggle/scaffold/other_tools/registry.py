"""Recognises another tool's task, and chooses how to import it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tasks.sandbox.base import Sandbox
from tasks.spec.task_toml import Run
from waggle.scaffold.draft import Draft
from waggle.scaffold.other_tools.algotune import draft_algotune, reference_of
from waggle.scaffold.other_tools.bridged_task import draft_bridged
from waggle.scaffold.other_tools.foreign_task import recognise
from waggle.scaffold.users_python import users_python


class Importer(NamedTuple):
    tries: str
    """The task's own code that `draft` and the task's judge run outside the sandbox, in words."""
    draft: Callable[[], Draft]


def find_importer(source: Path, task: Path, python: str | None, sandbox: Sandbox) -> Importer | None:
    """Return how to make a draft for the folder `task`, if the folder `source` holds another tool's task."""

    def with_python(make: Callable[[str | None], Draft]) -> Draft:
        found = users_python(source, Run(command="python", python=python), sandbox)
        return replace(make(found.program), python=found.note)

    if reference := reference_of(source):
        return Importer(
            "AlgoTune's generator and reference",
            lambda: with_python(lambda program: draft_algotune(reference, task, program, sandbox)),
        )
    if foreign := recognise(source):
        return Importer(
            f"{foreign.tool}'s evaluator",
            lambda: with_python(lambda program: draft_bridged(foreign, source, task, program)),
        )
    return None
