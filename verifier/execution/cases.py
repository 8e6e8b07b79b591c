"""Chooses the cases of each split (dev, hidden or sealed). Everything follows from the run's secret."""

import hmac
from dataclasses import dataclass, field
from typing import Literal

from tasks.errors import TaskError
from tasks.fs.editable import matches
from tasks.fs.folders import Files
from tasks.spec.load import Task

Split = Literal["dev", "hidden", "sealed"]
SPLITS: tuple[Split, ...] = ("dev", "hidden", "sealed")


@dataclass(frozen=True)
class Alteration:
    """What makes a held-out case of a benchmark that has its inputs in itself."""

    files: tuple[tuple[str, bytes], ...] = field(repr=False)
    """These are written into the built workspace."""
    before: str = ""
    """Shell that runs before the command."""


@dataclass(frozen=True)
class Case:
    split: Split
    name: str
    seed: int
    source: str | None = None
    """This is the case's file or folder under judge/, if it is one of the task's `inputs`."""
    alteration: Alteration | None = None

    @property
    def variables(self) -> dict[str, str]:
        return {"WAGGLE_SPLIT": self.split, "WAGGLE_CASE": self.name, "WAGGLE_SEED": str(self.seed)}


def cases_of(task: Task, secret: bytes, split: Split, seals: int = 0) -> list[Case]:
    """Return the cases of the split.

    `seals` counts earlier seals, after each of which generated sealed cases are new.
    """

    def draw(label: str) -> int:
        return int.from_bytes(hmac.digest(secret, label.encode(), "sha256")[:8]) >> 1

    judge = task.spec.judge
    if judge.benchmarks:
        return [Case(split, name, draw(f"{split}/{name}")) for name in judge.benchmarks]
    if judge.inputs is None:
        prefix = f"{split}{seals}" if seals and split == "sealed" else split
        return [Case(split, str(number), draw(f"{prefix}/{number}")) for number in range(judge.count or 1)]
    depth = judge.inputs.count("/") + 1
    found = [path for path in task.judge if matches(judge.inputs, path)]
    sources = {path if "**" in judge.inputs else "/".join(path.split("/")[:depth]) for path in found}
    if len(sources) < len(SPLITS):
        raise TaskError(
            f'[judge] inputs = "{judge.inputs}" matches {len(sources)} files or folders under judge/, and the three '
            'splits need at least 3; add some, or write a glob such as "corpus/*".'
        )
    chosen = sorted(sources, key=lambda source: draw(f"deal/{source}"))[SPLITS.index(split) :: len(SPLITS)][
        : judge.count
    ]
    names = [source.rpartition("/")[2] for source in chosen]
    unique = len(set(names)) == len(names)
    return [
        Case(split, name if unique else source, draw(f"{split}/{source}"), source)
        for source, name in sorted(zip(chosen, names, strict=True))
    ]


def files_of(task: Task, source: str) -> Files:
    """Return the input files of a case whose source is this file or folder under judge/."""
    if source in task.judge:
        return {source.rpartition("/")[2]: task.judge[source]}
    return {path.removeprefix(f"{source}/"): file for path, file in task.judge.items() if path.startswith(f"{source}/")}
