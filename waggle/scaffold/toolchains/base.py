"""Defines what a toolchain is told about a project, and the recipe that it answers with."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from tasks.fs.folders import Files
from tasks.fs.places import from_folder

C_FAMILY = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".cu", ".s", ".f90")


@dataclass(frozen=True)
class Project:
    """The project that the user's folder belongs to. Its paths, and a recipe's commands, start at its own folder."""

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
    folder: str = ""
    """Where the project lies in its repository."""
    start: str = ""
    """Where the user's commands start in the repository."""
    repository: Files = field(default_factory=dict)
    """The whole workspace, by the paths from its top."""
    typed: str | None = None
    """Those of the commands that the user has typed, if not all. Only they can make a program outside /usr readable."""

    @property
    def top(self) -> Path:
        return Path(os.path.normpath(self.root.resolve() / from_folder(self.folder, "")))

    def nearest(self, name: str) -> str | None:
        """Return the repository's file of this name that lies in the project's folder, or else nearest above it."""
        folder = PurePosixPath(self.folder)
        paths = (str(each / name) for each in (folder, *folder.parents))
        return next((path for path in paths if path in self.repository), None)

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
    """The build needs these in the workspace, although git ignores them. Their paths start at its top."""
    notes: Sequence[str] = ()
    cannot_build: str = ""
    """Why the project, which may run all the same, would not be the user's own program; with the cure."""
