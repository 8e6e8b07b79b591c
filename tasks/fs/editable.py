"""Decides which of a folder's files make a snapshot."""

import fnmatch
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tasks.errors import RefusedFile
from tasks.fs.folders import NOT_SOURCE, Files, read_regular, walk
from tasks.units import show_size

MAX_FILE_SIZE = 8 * 2**20
MAX_SNAPSHOT_SIZE = 32 * 2**20
MAX_SNAPSHOT_FILES = 2000

BLOCK_START, BLOCK_END = b"EVOLVE-BLOCK-START", b"EVOLVE-BLOCK-END"
# Python and pytest run these without being asked, so they could rewrite a check. No glob covers them.
_HOOKS = ("sitecustomize", "sitecustomize.*", "usercustomize", "usercustomize.*", "conftest.*", "*.pth")


def matches(pattern: str, name: str) -> bool:
    """Match a path to a glob. `*` stays within a folder, `**` crosses folders, and a folder stands for all in it."""

    def match(wanted: Sequence[str], parts: Sequence[str]) -> bool:
        if not wanted:
            return True
        if wanted[0] == "**":
            return any(match(wanted[1:], parts[start:]) for start in range(len(parts)))
        same = bool(parts) and (parts[0] == wanted[0] or fnmatch.fnmatchcase(parts[0], wanted[0]))
        return same and match(wanted[1:], parts[1:])

    wanted = pattern.split("/")
    return match(
        [part for i, part in enumerate(wanted) if part != "**" or wanted[i + 1 : i + 2] != ["**"]], name.split("/")
    )


def is_editable(name: str, patterns: Sequence[str]) -> bool:
    if name in patterns:
        return True
    parts = PurePosixPath(name).parts
    if any(part in NOT_SOURCE or fnmatch.fnmatchcase(part, hook) for part in parts for hook in _HOOKS):
        return False
    return any(matches(pattern, name) for pattern in patterns)


def check_snapshot(files: Files, patterns: Sequence[str]) -> None:
    """Refuse files that `capture` could not have made. A verifier does not trust the host to have checked them."""
    if len(files) > MAX_SNAPSHOT_FILES:
        raise RefusedFile(f"there are more than {MAX_SNAPSHOT_FILES:,} editable files")
    for name, (content, _) in files.items():
        if {"", ".", ".."} & set(name.split("/")) or not name.isprintable():
            raise RefusedFile(f"{name!r} is not a path inside the workspace")
        if not is_editable(name, patterns):
            raise RefusedFile(f"{name!r} is not editable")
        if len(content) > MAX_FILE_SIZE:
            raise RefusedFile(f"{name!r} is {show_size(len(content))}, past the limit of {show_size(MAX_FILE_SIZE)}")
    _check_total(sum(len(content) for content, _ in files.values()))


def check_blocks(files: Files, baseline: Files) -> None:
    """Refuse changes outside the EVOLVE-BLOCK markers, in each file that has such markers in the baseline."""
    for name, (content, _) in baseline.items():
        if BLOCK_START in content and (name not in files or _frame(files[name][0]) != _frame(content)):
            raise RefusedFile(
                f"{name!r} was changed outside its EVOLVE-BLOCK markers; change only the lines between them"
            )


def _frame(content: bytes) -> list[bytes]:
    """Return the lines that lie outside the EVOLVE-BLOCK markers, and the markers themselves."""
    lines, inside = [], False
    for line in content.rstrip().splitlines():
        if not inside or BLOCK_END in line:
            lines.append(line.rstrip())
            inside = BLOCK_START in line
    return lines


@dataclass(frozen=True)
class Capture:
    files: Files
    left_out: list[str]
    """These paths outside `editable` were added, changed or deleted."""


def capture(folder: Path, patterns: Sequence[str], workspace: Files, since: float = 0) -> Capture:
    """Read the folder's editable files as a snapshot, and list what else differs from the workspace.

    A file outside `editable` that has not been touched `since` that time is not read.
    """
    folder = folder.resolve()
    files: dict[str, tuple[bytes, bool]] = {}
    left_out: list[str] = []
    present: set[str] = set()
    size = 0
    for name, status in walk(folder, NOT_SOURCE):
        present.add(name)
        if is_editable(name, patterns):
            files[name] = read_regular(folder / name, name, MAX_FILE_SIZE, exactly=True)
            size += status.st_size
            _check_total(size)
        elif name not in workspace or (
            status.st_ctime >= since and _differs(folder / name, status, workspace[name][0])
        ):
            left_out.append(name)
    left_out += [name for name in workspace.keys() - present if not is_editable(name, patterns)]
    check_snapshot(files, patterns)
    for name in files:
        if any(str(parent) in workspace and str(parent) in left_out for parent in PurePosixPath(name).parents):
            raise RefusedFile(f"{name!r} lies in a folder that replaces a file outside `editable`")
        if name not in workspace and any(other.startswith(f"{name}/") for other in left_out):
            raise RefusedFile(f"{name!r} replaces a folder with files outside `editable`")
    return Capture(files, sorted(left_out))


def salvage(folder: Path, patterns: Sequence[str]) -> Files:
    """Read the editable files, but skip the links and the like that make `capture` refuse. Those hold no work."""
    folder = folder.resolve()
    files: dict[str, tuple[bytes, bool]] = {}
    size = 0
    for name, status in walk(folder, NOT_SOURCE):
        if is_editable(name, patterns) and stat.S_ISREG(status.st_mode):
            files[name] = read_regular(folder / name, name, MAX_FILE_SIZE, exactly=True)
            size += status.st_size
            _check_total(size)
    check_snapshot(files, patterns)
    return files


def _differs(path: Path, status: os.stat_result, content: bytes) -> bool:
    try:
        return status.st_size != len(content) or read_regular(path, path.name, len(content), True)[0] != content
    except RefusedFile:
        return True


def _check_total(size: int) -> None:
    if size > MAX_SNAPSHOT_SIZE:
        raise RefusedFile(f"the editable files add up to more than {show_size(MAX_SNAPSHOT_SIZE)}")
