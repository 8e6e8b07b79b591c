"""Keeps copies of a workspace that are as good as fresh: after each use, only what changed is put back."""

import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import anyio
from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.folders import Files, copy_folder, is_small, lies_in, remove, walk, write_files
from tasks.fs.inotify import Watcher

_FEW = 4
"""Up to this many small files take less time to write than a thread takes to wake."""
_NEVER_READ = 2**32 * 10**9
"""An access time so late that reading leaves it alone. Any other would tell a later run what an earlier read."""


@dataclass(frozen=True)
class Overlay:
    """An overlay says how a workspace differs from the original."""

    removed: tuple[str, ...] = ()
    written: Files = field(default_factory=dict)
    copied: Path | None = None
    """The folder that holds whatever now stands in place of the removed paths."""


class WorkspaceCopy:
    """One copy of the workspace. It watches its own files, so that it can undo what a command changed."""

    def __init__(self, original: Path, parent: Path) -> None:
        self._original = original
        self.path = Path(tempfile.mkdtemp(dir=parent)) / "workspace"
        self._watcher = Watcher(self.path)
        self._folders: dict[str, os.stat_result] = {}
        self._changed: set[str] = set()
        self._touched: set[str] = set()

    @property
    def is_filled(self) -> bool:
        return bool(self._folders)

    def is_quick_to_restore(self) -> bool:
        self._look()
        paths = [root / name for root in (self.path, self._original) for name in islice(self._changed, _FEW)]
        return self._watcher.is_reliable and len(self._changed) <= _FEW and all(map(is_small, paths))

    def apply(self, changes: Overlay) -> None:
        for name in changes.removed:
            remove(self.path / name)
            if changes.copied:
                _copy(changes.copied / name, self.path / name)
        if changes.written:
            write_files(self.path, changes.written)

    def changed_files(self) -> Iterator[tuple[str, os.stat_result]]:
        """Yield the regular files that may differ from the original's. No link is followed."""
        self._look()
        for name in _topmost(self._changed) if self._watcher.is_reliable and "" not in self._changed else [""]:
            with suppress(FileNotFoundError, NotADirectoryError):
                status = (self.path / name).lstat()
                inside = walk(self.path / name) if stat.S_ISDIR(status.st_mode) else ()
                found = [(name, status), *((os.path.join(name, inner), each) for inner, each in inside)]
                yield from ((path, each) for path, each in found if stat.S_ISREG(each.st_mode))

    def had(self, name: str) -> bool:
        """Return whether the original has this path."""
        return os.path.lexists(self._original / name)

    def save(self, folder: Path) -> Overlay:
        """Copy what has changed into the folder, and return the overlay that applies it to another copy."""
        self._look()
        names = _topmost(self._changed) if self._watcher.is_reliable and "" not in self._changed else [""]
        for name in names:
            (folder / "changes" / name).parent.mkdir(parents=True, exist_ok=True)
            _copy(self.path / name, folder / "changes" / name)
        return Overlay(tuple(names), copied=folder / "changes")

    def restore(self) -> bool:
        """Put back what has changed. Return False if that is not known, in which case the copy cannot be used again."""
        self._look()
        if not self._watcher.is_reliable or "" in self._changed:
            return False
        names = _topmost(self._changed)
        # Parents first: one that was locked hides the rest. No path here passes through one that was replaced.
        folders = self._touched | {name.rpartition("/")[0] for name in names}
        folders = {name for name in folders if name in self._folders and not lies_in(name, self._changed)}
        for name in sorted(folders):
            os.chmod(self.path / name, stat.S_IMODE(self._folders[name].st_mode))
        for name in names:
            remove(self.path / name)
            self._fill(name)
        for name in folders:
            os.utime(self.path / name, ns=(_NEVER_READ, self._folders[name].st_mtime_ns))
        self._forget()
        return self._watcher.is_reliable

    def discard(self) -> None:
        self._watcher.close()
        remove(self.path.parent)

    def _fill(self, name: str) -> None:
        if not _copy(self._original / name, self.path / name):
            return
        source = self._original / name
        entries = [(name, source.lstat())]
        if stat.S_ISDIR(entries[0][1].st_mode):
            entries += [(os.path.join(name, inner), status) for inner, status in walk(source, folders=True)]
        for path, status in entries:
            if stat.S_IFMT(status.st_mode) not in (stat.S_IFDIR, stat.S_IFREG, stat.S_IFLNK):
                continue
            os.utime(self.path / path, ns=(_NEVER_READ, status.st_mtime_ns), follow_symlinks=False)
            self._watcher.watch(path)
            if stat.S_ISDIR(status.st_mode):
                self._folders[path] = (self.path / path).lstat()

    def _look(self) -> None:
        changed, touched = self._watcher.changes()
        self._changed |= changed
        self._touched |= touched

    def _forget(self) -> None:
        self._watcher.changes()
        self._changed, self._touched = set(), set()


class WorkspacePool:
    """The pool keeps as many copies of one folder as are in use at the same time."""

    def __init__(self, original: Path, parent: Path) -> None:
        self._original, self._parent = original, parent
        self._idle: list[WorkspaceCopy] = []

    @asynccontextmanager
    async def use(self, changes: Overlay) -> AsyncIterator[WorkspaceCopy]:
        """Lend out a copy with these changes applied.

        When the block ends, no process that could change the copy may be alive, or the copy must have been discarded.
        """
        tree = self._idle.pop() if self._idle else WorkspaceCopy(self._original, self._parent)
        try:
            small = tree.is_filled and not (changes.removed or changes.copied) and len(changes.written) <= _FEW
            if small:
                self._prepare(tree, changes)
            else:
                await to_thread.run_sync(self._prepare, tree, changes)
        except BaseException:
            tree.discard()
            raise
        try:
            yield tree
        finally:
            await self._take_back(tree)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().discard()

    def _prepare(self, tree: WorkspaceCopy, changes: Overlay) -> None:
        if not tree.is_filled:
            tree._fill("")
            tree._forget()
        tree.apply(changes)

    async def _take_back(self, tree: WorkspaceCopy) -> None:
        def restore() -> None:
            with suppress(OSError, RefusedFile):
                if tree.restore():
                    self._idle.append(tree)
                    return
            tree.discard()

        with anyio.CancelScope(shield=True):
            if tree.is_quick_to_restore():
                restore()
            else:
                await to_thread.run_sync(restore)


def _topmost(names: set[str]) -> list[str]:
    return [name for name in names if not lies_in(name.rpartition("/")[0], names)]


def _copy(source: Path, target: Path) -> bool:
    """Copy a path, or return False if there is nothing to copy. Links stay links; FIFOs and sockets are left behind."""
    try:
        mode = source.lstat().st_mode
        if stat.S_ISDIR(mode):
            copy_folder(source, target)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy2(source, target, follow_symlinks=False)
        else:
            return False
    except (FileNotFoundError, NotADirectoryError):
        return False
    except PermissionError:
        raise RefusedFile(f"{source.name!r} cannot be read") from None
    return True
