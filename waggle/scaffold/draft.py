"""Defines a draft, which is a task that has not yet been written to disk."""

import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from tasks.fs.editable import only_editable
from tasks.fs.folders import Files, write_files
from tasks.fs.places import within
from tasks.fs.stand_ins import write_workspace
from tasks.spec.load import Task
from tasks.spec.task_toml import Judge, Metric, Run, Since, Spec
from tasks.spec.toml_errors import explain
from tasks.spec.write import as_toml
from verifier.api import Taken, ToolRun
from waggle.errors import BadInput

if TYPE_CHECKING:
    # mypy checks the keywords of `replace` against a pydantic model's fields too, though it cannot run on one.
    changed = replace
else:

    def changed(table, **keys):
        """Return a table of task.toml with these keys set, and validated."""
        return type(table)(**dict(table) | keys)


SECONDS = Metric(name="seconds", goal="minimize", source="wall_time")
SECONDS_A_CALL = Metric(name="seconds a call", goal="minimize", source="call_time")


@dataclass(frozen=True, kw_only=True)
class Draft:
    """The keys of task.toml, which need to fit each other only once `spec` is asked for, and the task's files."""

    name: str
    description: str
    editable: tuple[str, ...]
    evolve_blocks: bool = False
    patch_prefix: str = ""
    commit: str | None = None
    prove: str | None = None
    workload: str | None = None
    metric: Metric
    run: Run
    judge: Judge
    since: Since | None = None
    limits: Mapping[str, str] = field(default_factory=dict)

    workspace: Files
    judge_files: Files

    notes: tuple[str, ...] = ()
    """What was chosen for the user, and what was not carried over."""
    brought: tuple[str, ...] = ()
    """The workspace's files that git ignores."""
    guessed: tuple[str, ...] = ()
    """The keys under [run] that were found out from the project, and not given by the user."""
    python: str = ""
    """A sentence that says which Python runs the project, if one does."""
    written: str = ""
    """The workload, if a model wrote it, for `spent_usd` dollars. An assistant's cost is not known."""
    spent_usd: float | None = None
    profile: Taken | None = None
    """The baseline's profile, if one has been taken already."""
    left_out: tuple[str, ...] = ()
    """Those notes that a proof must give too."""
    tool: ToolRun | None = None
    """What a suite's own tool has measured."""
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False, compare=False)
    """It deals the cases for that profile. Agents may read the profile only in a run that has the same dev cases."""

    @property
    def spec(self) -> Spec:
        return Spec.model_validate({key: value for key, value in vars(self).items() if key in Spec.model_fields})

    @property
    def task(self) -> Task:
        return Task(self.spec, self.workspace, self.judge_files)

    @property
    def editable_files(self) -> Files:
        return only_editable(self.workspace, self.editable)

    @property
    def about_ignored_files(self) -> list[str]:
        names = ", ".join(self.brought)
        return [f"Git ignores these, but the project opens them, so they are copied: {names}."] if names else []

    @property
    def files_here(self) -> Files:
        """Return the files under the folder in which commands start, by their paths from it."""
        return within(self.run.folder, self.workspace)

    def checked(self) -> "Draft":
        """Return the draft, or raise `ValidationError` now, before more is spent on it."""
        _ = self.spec
        return self

    def noting(self, note: str) -> "Draft":
        return replace(self, notes=(*self.notes, note))

    def write(self, folder: Path) -> None:
        self.write_toml(folder)
        write_workspace(folder / "workspace", self.workspace)
        if self.judge_files:
            write_files(folder / "judge", self.judge_files)

    def write_toml(self, folder: Path) -> None:
        write_files(folder, {"task.toml": (as_toml(self.spec).encode(errors="replace"), False)})


def name_for(task: Path) -> str:
    return task.resolve().name[:100]


@contextmanager
def refusing_bad_keys() -> Iterator[None]:
    """Explain a value that task.toml cannot hold. It came from the user's flags, or from another tool's files."""
    try:
        yield
    except ValidationError as problem:
        first = problem.errors()[0]
        raise BadInput(explain(first, str(first["loc"][-1]) if first["loc"] else problem.title.lower())) from None
