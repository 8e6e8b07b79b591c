"""An agent's private folder, and what its tools remember between calls."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from anyio import to_thread

from tasks.editable import Capture, capture, is_editable
from tasks.files import NOT_SOURCE, Files, read_regular, remove, scratch, walk, write_files
from worker.archive import Archive, split_lines
from worker.seat import Seat

MAX_READ = 16 * 2**20


class ToolError(Exception):
    """The call cannot be done, and nothing was changed. The message is for the agent."""


def lines_of(content: bytes) -> list[str]:
    """Without a byte order mark. Bytes that are not UTF-8 can be encoded back as they were."""
    return split_lines(content.decode("utf-8-sig", errors="surrogateescape"))


@dataclass
class Desk:
    seat: Seat
    folder: Path
    archive: Archive
    parent: str
    """The snapshot that the files last were."""
    plan: list[str] = field(default_factory=list)
    shown: dict[Path, dict[int, str]] = field(default_factory=dict)
    """The lines of each file as the agent last saw them, for tools that edit by line."""
    used: bool = False
    laid_out: float = 0

    @property
    def work(self) -> Path:
        return self.folder / "workspace"

    def locate(self, path: str) -> Path:
        """The tools run in the host, which holds the keys, so a path may not leave the folder or pass through a link.

        No process of the agent's is alive between its commands, so nothing can change the path after this check.
        """
        if not path.isprintable():
            raise ToolError(f"{path!r} is not a printable path")
        target = Path(os.path.normpath(self.work / path))
        if not target.is_relative_to(self.work):
            raise ToolError(f"{path} is outside your folder; use a path relative to it")
        if Path(os.path.realpath(target)) != target or target.is_symlink():
            raise ToolError(f"{path} is a symbolic link or lies behind one; the file tools take only regular files")
        return target

    def read(self, path: str) -> tuple[bytes, bool]:
        return read_regular(self.locate(path), path, MAX_READ)

    def write(self, path: str, content: bytes, executable: bool) -> None:
        target = self.locate(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        write_files(self.folder, {"next": (content, executable)})
        (self.folder / "next").replace(target)

    async def capture(self) -> Capture:
        task = self.seat.site.task
        return await to_thread.run_sync(capture, self.work, task.spec.editable, task.workspace, self.laid_out)

    def replace_editable(self, files: Files) -> None:
        for name, _ in list(walk(self.work, NOT_SOURCE)):
            if is_editable(name, self.seat.site.task.spec.editable):
                remove(self.work / name)
        write_files(self.work, files)


@asynccontextmanager
async def open_desk(seat: Seat) -> AsyncIterator[Desk]:
    site = seat.site
    with scratch(site.folder) as folder:
        desk = Desk(seat, folder, Archive(folder / "archive"), seat.agent.snapshot or seat.group.line)
        files = site.task.with_snapshot(await site.store.get_files(desk.parent))
        await to_thread.run_sync(write_files, desk.work, files)
        for name in ("home", "output"):
            (folder / name).mkdir()
        desk.laid_out = (folder / "home").stat().st_ctime
        yield desk
