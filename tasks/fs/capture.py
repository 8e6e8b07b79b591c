"""Reads an agent's folder as a snapshot, and leaves out what is not the agent's work on the editable files."""

import fnmatch
import os
import stat
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from tasks.errors import RefusedFile
from tasks.fs.editable import MAX_FILE_SIZE, check_snapshot, check_total, is_editable
from tasks.fs.folders import NOT_SOURCE, Files, is_plain, lies_in, read_regular, walk
from tasks.fs.stand_ins import links_of, regular_files, stand_ins

_BACKUPS = ("*.bak", "*.bak.*", "*.backup", "*.orig", "*.rej", "*.old", "*.sw[op]", "*~", "#*#")


@dataclass(frozen=True)
class Selection:
    """A selection says which files of a copy of the workspace belong in a snapshot."""

    patterns: Sequence[str]
    workspace: Files
    made_by_setup: Collection[str] = ()

    @cached_property
    def links(self) -> dict[str, str]:
        return links_of(self.workspace)

    @cached_property
    def files(self) -> Files:
        return {**regular_files(self.workspace), **stand_ins(self.workspace, "file")}

    def takes(self, name: str) -> bool:
        if not is_editable(name, self.patterns) or lies_in(name, self.links):
            return False
        if name in self.workspace or name in self.patterns:
            return True
        return not (lies_in(name, self.made_by_setup) or self._is_leftover(name))

    def _is_leftover(self, name: str) -> bool:
        """Return whether a new file of this name is a backup, or one that the project's .gitignore files ignore."""
        path = PurePosixPath(name)
        if any(fnmatch.fnmatchcase(path.name, pattern) for pattern in _BACKUPS):
            return True
        for folder in path.parents:
            rules = self._ignored.get(folder)
            if rules and (ignored := rules.check_file(path.relative_to(folder)).include) is not None:
                return ignored
        return False

    @cached_property
    def _ignored(self) -> dict[PurePosixPath, GitIgnoreSpec]:
        found = {PurePosixPath(name): text for name, (text, _) in self.files.items() if name.endswith(".gitignore")}
        return {
            path.parent: GitIgnoreSpec.from_lines(filter(_is_a_rule, text.decode("utf-8-sig", "replace").splitlines()))
            for path, text in found.items()
            if path.name == ".gitignore"
        }


def _is_a_rule(line: str) -> bool:
    """Git passes over a malformed line."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class Capture:
    files: Files
    left_out: list[str]
    """The paths outside `editable` that were added, changed or deleted."""
    leftovers: list[str]
    """New files that match `editable`, but are backups or ignored by git."""


def capture(folder: Path, selection: Selection, since: float = 0) -> Capture:
    """Read the folder's editable files as a snapshot, and list what else differs from the workspace.

    A file outside `editable` that has not been touched `since` that time is not read.
    """
    folder, original, links = folder.resolve(), selection.files, selection.links
    files: dict[str, tuple[bytes, bool]] = {}
    left_out: list[str] = []
    leftovers: list[str] = []
    present: set[str] = set()
    size = 0
    for name, status in walk(folder, NOT_SOURCE):
        present.add(name)
        if selection.takes(name):
            files[name] = read_regular(folder / name, name, MAX_FILE_SIZE, exactly=True)
            size += status.st_size
            check_total(size)
        elif name in original:
            if status.st_ctime >= since and _differs(folder / name, status, original[name][0]):
                left_out.append(name)
        elif lies_in(name, links):
            if name not in links or not stat.S_ISLNK(status.st_mode):
                left_out.append(name)
        elif not lies_in(name, selection.made_by_setup):
            (leftovers if is_editable(name, selection.patterns) else left_out).append(name)
    left_out += [name for name in original.keys() - present if not is_editable(name, selection.patterns)]
    check_snapshot(files, selection.patterns)
    for name in files:
        if any(str(parent) in original and str(parent) in left_out for parent in PurePosixPath(name).parents):
            raise RefusedFile(f"{name!r} lies in a folder that replaces a file outside `editable`")
        if name not in original and any(other.startswith(f"{name}/") for other in left_out):
            raise RefusedFile(f"{name!r} replaces a folder with files outside `editable`")
    return Capture(files, sorted(name if is_plain(name) else ascii(name) for name in left_out), sorted(leftovers))


def salvage(folder: Path, selection: Selection) -> Files:
    """Read the editable files, but skip the links and the like that make `capture` refuse. Those hold no work."""
    folder = folder.resolve()
    files: dict[str, tuple[bytes, bool]] = {}
    size = 0
    for name, status in walk(folder, NOT_SOURCE):
        if selection.takes(name) and stat.S_ISREG(status.st_mode):
            files[name] = read_regular(folder / name, name, MAX_FILE_SIZE, exactly=True)
            size += status.st_size
            check_total(size)
    check_snapshot(files, selection.patterns)
    return files


def _differs(path: Path, status: os.stat_result, content: bytes) -> bool:
    try:
        return status.st_size != len(content) or read_regular(path, "file", len(content), True)[0] != content
    except RefusedFile:
        return True
