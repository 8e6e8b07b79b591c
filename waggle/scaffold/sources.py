"""Reads a project's own files: those that git does not ignore."""

import os
import subprocess
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from tasks.fs.folders import NOT_SOURCE, Files, lies_in, scratch
from tasks.fs.stand_ins import leaves, read_entries
from tasks.spec.load import MAX_FOLDER_SIZE
from waggle.git import git
from waggle.scaffold.credentials import find_credentials


def read_sources(root: Path, but: Path, notes: list[str]) -> Files:
    """Read the project's files, links and empty folders, but no virtual environment, no credentials and not `but`."""
    return read_named(root, _list(root), but, notes, are_committed=False)


def read_named(root: Path, names: list[str], but: Path, notes: list[str], are_committed: bool = True) -> Files:
    root, but = root.resolve(), but.resolve()
    split = [os.path.split(name) for name in names]
    names = list(map(os.path.normpath, names))
    unwanted = {str(but), *(str(root / folder) for folder, name in split if name == "pyvenv.cfg")}

    @cache
    def is_wanted(folder: str) -> bool:
        # Git still lists the files of a folder that has since been replaced by a link.
        return os.path.realpath(path := str(root / folder)) == path and not lies_in(path, unwanted)

    names = [name for name in sorted(set(names)) if NOT_SOURCE.isdisjoint(name.split("/"))]
    names = [name for name in names if is_wanted(os.path.dirname(name)) and os.path.lexists(f"{root}/{name}")]
    names = [name for name in names if os.path.join(root, name) not in unwanted]
    secrets = {name for name in names if os.path.basename(name) == ".env" and not (root / name).is_dir()}
    secrets.update(() if are_committed else find_credentials(root, names))
    if secrets:
        notes.append(left_out(secrets))
    return read_entries(root, list(leaves([name for name in names if name not in secrets])), MAX_FOLDER_SIZE)


def left_out(secrets: Collection[str]) -> str:
    cure = "Commit a file that holds none, and pass what the commands need with --env NAME."
    return f"Left out, because it may hold secrets: {', '.join(sorted(secrets))}. {cure}"


def place_in_repository(root: Path) -> str:
    """Return the folder's path within its git repository.

    It is empty at the top, outside any repository, and in a folder that the repository ignores.
    """
    try:
        if not git("ls-files", "-z", "--", ".", cwd=root):
            return ""
        return os.fsdecode(git("rev-parse", "--show-prefix", cwd=root)).rstrip("/\n")
    except subprocess.CalledProcessError:
        return ""


def some_of(names: list[str]) -> str:
    """List the first five names, and count the rest."""
    listed = ", ".join(names[:5])
    return f"{listed} and {len(names) - 5} more" if len(names) > 5 else listed


def list_ignored(root: Path) -> list[str]:
    """Return the files that git ignores, and the folders of which it ignores everything."""
    with _listing(root) as listed:
        return [name.rstrip("/") for name in listed("--directory", "--ignored")]


@contextmanager
def _listing(root: Path) -> Iterator[Callable[..., list[str]]]:
    """Yield a way to list the files that git does not track, even outside a repository."""
    with scratch() as repository:
        options = []
        if not ((root / ".git").exists() or place_in_repository(root)):
            git("init", "--bare", cwd=repository)
            options = [f"--git-dir={repository}", "--work-tree=."]

        def listed(*flags: str) -> list[str]:
            printed = git(*options, "ls-files", "-z", "--others", "--exclude-standard", *flags, cwd=root)
            return [os.fsdecode(name) for name in printed.split(b"\0") if name]

        yield listed


def _list(root: Path) -> list[str]:
    """Return the files that git does not ignore, and the folders that hold no such file."""
    with _listing(root) as listed:
        names = listed("--cached")
        new_folders = [name for name in listed("--directory") if name.endswith("/")]
        ignored = {name.rstrip("/") for name in listed("--directory", "--ignored") if name not in new_folders}
    for name in [name for name in names if os.path.exists(f"{root}/{name}/.git") and not (root / name).is_symlink()]:
        names += [os.path.join(name, inner) for inner in _list(root / name)]
    for top in (name for name in new_folders if not (root / name / ".git").exists()):
        for folder, inner, _ in os.walk(root / top):
            names.append(name := os.path.relpath(folder, root))
            inner[:] = [each for each in inner if each not in NOT_SOURCE and f"{name}/{each}" not in ignored]
    return [name.rstrip("/") for name in names]
