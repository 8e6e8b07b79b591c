"""Finds the repository that the user's folder lies in. All of it becomes the workspace."""

import os
from pathlib import Path
from typing import NamedTuple

from tasks.fs.folders import MAX_ENTRIES, NOT_SOURCE
from tasks.spec.load import MAX_FOLDER_SIZE
from waggle.git import ask, require_access


class Place(NamedTuple):
    top: Path
    """The folder that the workspace is a copy of."""
    folder: str = ""
    """The user's folder within it, where commands start."""
    note: str = ""


def locate(root: Path) -> Place:
    """A folder stands alone if git ignores it, or if its repository is the user's home, or too large to copy."""
    if not root.is_dir():
        return Place(root)
    require_access(root)
    folder = ask("rev-parse", "--show-prefix", cwd=root).rstrip("/")
    if not folder or NOT_SOURCE & set(folder.split("/")):
        return Place(root)
    top = Path(ask("rev-parse", "--show-toplevel", cwd=root))
    is_ignored = ask("check-ignore", "--", f"./{folder}", cwd=top) and not ask("ls-files", "--", ".", cwd=root)
    if is_ignored or Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(top):
        return Place(root)
    if not _fits(top):
        return Place(root, note=f"Only {folder} is copied, because the whole repository is too large.")
    return Place(top, folder)


def _fits(top: Path) -> bool:
    names = ask("ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=top).split("\0")
    paths = [top / name for name in names if name and os.path.lexists(top / name)]
    return len(paths) <= MAX_ENTRIES and sum(path.lstat().st_size for path in paths) <= MAX_FOLDER_SIZE
