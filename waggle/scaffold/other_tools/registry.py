"""Recognises another tool's task, and chooses how to import it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tasks.sandbox.base import Sandbox
from waggle.scaffold.draft import Draft
from waggle.scaffold.other_tools.algotune import draft_algotune, reference_of
from waggle.scaffold.other_tools.bridged_task import draft_bridged
from waggle.scaffold.other_tools.foreign_task import recognise
from waggle.scaffold.toolchains.python import find_python


class Importer(NamedTuple):
    tries: str
    """The task's own code that `draft` runs unconfined, in words."""
    draft: Callable[[], Draft]


def find_importer(source: Path, task: Path, python: str | None, sandbox: Sandbox) -> Importer | None:
    """Return how to make a draft for the folder `task`, if the folder `source` holds another tool's task."""
    if reference := reference_of(source):
        return Importer(
            "AlgoTune's generator and reference",
            lambda: draft_algotune(reference, task, python or find_python(source), sandbox),
        )
    if foreign := recognise(source):
        return Importer(
            f"{foreign.tool}'s evaluator on the baseline",
            lambda: draft_bridged(foreign, source, task, python or find_python(source)),
        )
    return None
