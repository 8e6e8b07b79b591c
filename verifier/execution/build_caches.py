"""Lets the set-ups of one command share what Go and Cargo have compiled, so that dependencies are compiled once.

Nothing else is shared. Go knows its cache's entries by their content. Cargo compiles the project's own crates again,
since their files are newer than the cache, and no finished program is taken along.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath

from tasks.errors import RefusedFile
from tasks.fs.folders import Files, copy_folder, remove, scratch

_OF_GO = ".go-cache"
_OF_CARGO = ("deps", "build", ".fingerprint")


class BuildCaches:
    """Only the first version that is set up fills them, so a later one cannot pass anything on."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._first: Files | None = None
        self._kept: dict[Path, Path] = {}

    def lend(self, work: Path, files: Files) -> None:
        if files != self._first and any(_may_change_unseen(name, text) for name, (text, _) in files.items()):
            return
        for name, kept in self._kept.items():
            if _is_inside(work, name) and not os.path.lexists(work / name):
                with suppress(NotADirectoryError, FileExistsError):
                    (work / name).parent.mkdir(parents=True, exist_ok=True)
                    copy_folder(kept, work / name)

    def keep(self, work: Path, files: Files, start: str) -> None:
        """`start` is the folder in which the task's commands start."""
        if self._first not in (None, files):
            return
        for kept in self._kept.values():
            remove(kept)
        self._first, self._kept = files, {}
        homes = PurePosixPath(start, "file").parents
        found = [work / _OF_GO, *(path for home in homes for path in _of_cargo(work / home / "target"))]
        for name in (path.relative_to(work) for path in found):
            if _is_inside(work, name) and (work / name).is_dir():
                try:
                    copy_folder(work / name, kept := self._folder / str(len(self._kept)))
                    self._kept[name] = kept
                except RefusedFile:
                    remove(kept)


SHARED = ContextVar[BuildCaches | None]("build_caches", default=None)


@contextmanager
def sharing_build_caches() -> Iterator[None]:
    """Within this block, every task must be a version of the same project, and the first must be the baseline."""
    with scratch() as folder:
        token = SHARED.set(BuildCaches(folder))
        try:
            yield
        finally:
            SHARED.reset(token)


def _of_cargo(target: Path) -> list[Path]:
    return [each.with_name(part) for each in target.glob("*/.fingerprint") for part in _OF_CARGO]


def _is_inside(work: Path, name: Path) -> bool:
    """A link on the way could lead to any of the user's files."""
    return os.path.realpath(work / name) == str(work.resolve() / name)


def _may_change_unseen(name: str, text: bytes) -> bool:
    """Cargo takes a vendored crate never to change, and Go does not follow what C includes."""
    return name.endswith(".cargo-checksum.json") or (name.endswith(".go") and b'import "C"' in text)
