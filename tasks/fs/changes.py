"""Tells which paths of a copy no longer are as in its original.

Usually inotify says so, at a cost that does not grow with the paths that are untouched. Where it may have missed a
change, every path is held against a stamp instead.
"""

import os
import stat
from collections.abc import Callable
from pathlib import Path

from tasks.errors import RefusedFile
from tasks.fs.folders import walk
from tasks.fs.inotify import Watcher

CountLinks = Callable[[], int]
"""Returns a number that rises whenever a command may have made a hard link."""


class Changes:
    """Follows one copy. No process that could change it may be alive during a call.

    A watch on a folder does not see a write through a hard link in another. So without `count_links`, each file needs a
    watch of its own, of which a user has only so many.
    """

    def __init__(self, root: Path, original: Path, count_links: CountLinks | None) -> None:
        self._root, self._original = root, original
        self._watches_files, self._count_links = count_links is None, count_links or (lambda: 0)
        self._watcher, self._links = Watcher(root), self._count_links()
        self._stamps: dict[str, tuple[int, ...]] = {}
        self._newest = 0
        self.folders: dict[str, os.stat_result] = {}
        """Each folder as it was when it had been copied."""
        self.changed: set[str] = set()
        """With each of these, all that is under it counts as changed. "" is the whole copy."""
        self.touched: set[str] = set()
        """The folders of which only the mode or the dates may have changed."""

    def follow(self, name: str) -> None:
        """Take a path that has just been copied as the original's."""
        status = os.lstat(f"{self._root}/{name}")
        self._stamps[name] = _stamp(status)
        if stat.S_ISDIR(status.st_mode):
            self.folders[name] = status
        else:
            self._newest = max(self._newest, status.st_ctime_ns)
        self._watch(name, status)

    def begin(self) -> None:
        """Forget what has happened so far. The copy is as the original."""
        self._watcher.changes()
        self.changed, self.touched, self._links = set(), set(), self._count_links()

    def ask_inotify(self) -> bool:
        """Add what inotify has seen to `changed` and `touched`, and return whether that is all."""
        changed, touched = self._watcher.changes()
        self.changed |= changed
        self.touched |= touched
        return self._watcher.is_reliable and self._links == self._count_links()

    def look(self) -> None:
        """Bring `changed` and `touched` up to date."""
        if not self.ask_inotify() and "" not in self.changed:
            try:
                self._check_stamps()
            except (OSError, RefusedFile):
                self.changed.add("")

    def close(self) -> None:
        self._watcher.close()

    def _check_stamps(self) -> None:
        self._watcher.close()
        self._watcher, self._links = Watcher(self._root), self._count_links()
        found = {"": self._root.lstat(), **dict(walk(self._root, folders=True))}
        self.changed |= self._stamps.keys() - found.keys()
        for name, status in found.items():
            if self._stamps.get(name) != _stamp(status) or self._has_changed_within_a_tick(name, status):
                self.changed.add(name)
                continue
            self._watch(name, status)
            if name in self.folders and _mode_and_dates(status) != _mode_and_dates(self.folders[name]):
                self.touched.add(name)

    def _has_changed_within_a_tick(self, name: str, status: os.stat_result) -> bool:
        """The kernel's dates move in ticks, so what was copied last could change and keep its stamp."""
        if stat.S_ISDIR(status.st_mode) or status.st_ctime_ns < self._newest:
            return False
        ours, theirs = self._root / name, self._original / name
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(ours) != os.readlink(theirs)
        return ours.read_bytes() != theirs.read_bytes()

    def _watch(self, name: str, status: os.stat_result) -> None:
        if self._watches_files or stat.S_ISDIR(status.st_mode):
            self._watcher.watch(name)


def _stamp(status: os.stat_result) -> tuple[int, ...]:
    """No command can set a ctime. That of a folder is left out, since it moves with the entries, which have stamps."""
    if stat.S_ISDIR(status.st_mode):
        return (status.st_ino,)
    return status.st_ino, status.st_mode, status.st_nlink, status.st_ctime_ns, status.st_mtime_ns


def _mode_and_dates(status: os.stat_result) -> tuple[int, ...]:
    return status.st_mode, status.st_mtime_ns, status.st_atime_ns
