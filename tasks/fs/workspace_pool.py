"""Keeps copies of a workspace that are as good as fresh: after each use, only what changed is put back."""

import os
import stat
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.changes import Changes, CountLinks
from tasks.fs.folders import Files, copy_entry, copy_folder, is_small, lies_in, remove, walk, write_files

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

    def __init__(self, original: Path, parent: Path, count_links: CountLinks | None) -> None:
        self._original = original
        self.path = Path(tempfile.mkdtemp(dir=parent)) / "workspace"
        self._changes = Changes(self.path, original, count_links)

    @property
    def is_filled(self) -> bool:
        return bool(self._changes.folders)

    def is_quick_to_restore(self) -> bool:
        if not self._changes.ask_inotify() or len(self._changes.changed) > _FEW or len(self._changes.touched) > _FEW:
            return False
        return all(is_small(root / name) for root in (self.path, self._original) for name in self._changes.changed)

    def apply(self, changes: Overlay) -> None:
        for name in changes.removed:
            remove(self.path / name)
            if changes.copied:
                _copy(changes.copied / name, self.path / name)
        if changes.written:
            write_files(self.path, changes.written)

    def changed_files(self) -> Iterator[tuple[str, os.stat_result]]:
        """Yield the regular files that may differ from the original's. No link is followed."""
        for name in self._topmost_changes():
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
        names = self._topmost_changes()
        for name in names:
            (folder / "changes" / name).parent.mkdir(parents=True, exist_ok=True)
            _copy(self.path / name, folder / "changes" / name)
        return Overlay(tuple(names), copied=folder / "changes")

    def restore(self) -> bool:
        """Put back what has changed. Return False if that is all of it, in which case the copy cannot be used again."""
        if "" in (names := self._topmost_changes()):
            return False
        # Parents first: one that was locked hides the rest. No path here passes through one that was replaced.
        folders = self._changes.touched | {name.rpartition("/")[0] for name in names}
        fresh = self._changes.folders
        folders = {name for name in folders if name in fresh and not lies_in(name, self._changes.changed)}
        for name in sorted(folders):
            os.chmod(self.path / name, stat.S_IMODE(fresh[name].st_mode))
        for name in names:
            remove(self.path / name)
            self._fill(name)
        for name in folders:
            os.utime(self.path / name, ns=(_NEVER_READ, fresh[name].st_mtime_ns))
        return True

    def discard(self) -> None:
        self._changes.close()
        remove(self.path.parent)

    def _fill(self, name: str) -> None:
        copied = _copy(self._original / name, self.path / name)
        entries = [(f"{name}/{inner}".strip("/"), status) for inner, status in copied]
        # The dates come before the watches, or our own events would fill inotify's queue.
        for path, status in entries:
            os.utime(f"{self.path}/{path}", ns=(_NEVER_READ, status.st_mtime_ns), follow_symlinks=False)
        for path, _ in entries:
            self._changes.follow(path)

    def _topmost_changes(self) -> list[str]:
        self._changes.look()
        names = self._changes.changed
        return [""] if "" in names else [name for name in names if not lies_in(name.rpartition("/")[0], names)]


class WorkspacePool:
    """The pool keeps as many copies of one folder as are in use at the same time."""

    def __init__(self, original: Path, parent: Path, count_links: CountLinks | None = None) -> None:
        self._original, self._parent, self._count_links = original, parent, count_links
        self._idle: list[WorkspaceCopy] = []

    @asynccontextmanager
    async def use(self, changes: Overlay) -> AsyncIterator[WorkspaceCopy]:
        """Lend out a copy with these changes applied.

        When the block ends, no process that could change the copy may be alive, or the copy must have been discarded.
        """
        tree = self._idle.pop() if self._idle else WorkspaceCopy(self._original, self._parent, self._count_links)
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
        tree._changes.begin()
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


def _copy(source: Path, target: Path) -> list[tuple[str, os.stat_result]]:
    """Copy a path if it is there, and return what was copied. The path itself is named ""."""
    try:
        status = source.lstat()
        if stat.S_ISDIR(status.st_mode):
            return [("", status), *copy_folder(source, target)]
        return [("", status)] if copy_entry(str(source), str(target), status) else []
    except (FileNotFoundError, NotADirectoryError):
        return []
    except PermissionError:
        raise RefusedFile(f"{source.name!r} cannot be read") from None
