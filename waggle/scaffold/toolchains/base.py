"""Defines what a toolchain is told about a project, and the recipe that it answers with."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tasks.fs.folders import Files

C_FAMILY = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".s", ".f90")


@dataclass(frozen=True)
class Project:
    root: Path
    workspace: Files
    editable: Sequence[str]
    timed: str
    """The command or the suite that is timed. It is empty for a Python function."""
    commands: str
    """All the commands that the user gave, one to a line."""
    python: str | None
    is_chosen: bool = True
    """The user has named the editable files. Otherwise they include every stray script."""
    installed: Sequence[str] = ()
    """Which of setuptools, pytest and pytest_benchmark that Python has."""

    def edits(self, *suffixes: str) -> bool:
        return any(name.lower().endswith(suffixes) for name in self.editable)

    def text(self, name: str) -> str:
        return self.workspace.get(name, (b"", False))[0].decode(errors="replace")

    @property
    def build_folder(self) -> str | None:
        """Return the folder that the timed program lies in, if only a build makes that folder."""
        match = re.match(r"(?:\./)?(\w[\w.-]*)/", self.timed)
        return match[1] if match and not any(name.startswith(f"{match[1]}/") for name in self.workspace) else None


@dataclass(frozen=True)
class Recipe:
    name: str
    """What a message calls the toolchain, as in "install Go"."""
    programs: Sequence[str] = ()
    builds_the_edits: bool = False
    """The editable files are this toolchain's. Otherwise only its programs, paths and variables are used."""
    configure: str | None = None
    build: str | None = None
    check: str | None = None
    warm_up: str | None = None
    """Builds the tests during `setup`, so that `check` need not start from nothing."""
    readable: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    files: Files = field(default_factory=dict)
    """The build needs these in the workspace, although git ignores them."""
    notes: Sequence[str] = ()
    cannot_build: str = ""
    """Why the project, which may run all the same, would not be the user's own program; with the cure."""
