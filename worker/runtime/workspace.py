"""Holds an agent's private folder, and what its tools remember between calls."""

import math
import os
import shutil
import zlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from evidence_board.concurrency import task_group
from evidence_board.events import Lines
from evidence_board.state.analyses import Analysis
from tasks.errors import RefusedFile
from tasks.fs.capture import Capture, Selection, capture
from tasks.fs.folders import NOT_SOURCE, Files, is_plain, read_regular, scratch, walk, write_files
from tasks.fs.stand_ins import follow
from tasks.sandbox.launcher.messages import Launch
from worker.runtime.agent_context import AgentContext
from worker.runtime.anchors import FileAnchors
from worker.runtime.background import BackgroundCommand
from worker.runtime.observations import ObservationStore, split_lines

MAX_READ = 16 * 2**20
SCRIPTS = ".waggle"
"""No snapshot holds anything in this folder of a workspace, so agents keep their helper scripts there."""
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class ToolError(Exception):
    """The call cannot be done, and nothing was changed. The message is for the agent."""


class Interpreter(Protocol):
    """The `cell` tool keeps one of these running for each language."""

    async def exchange(self, message: object) -> bytes:
        """Send the interpreter a message, and return the next one that it sends."""


class Subagents(Protocol):
    """The `task` tool starts subagents through this."""

    def take(self, count: int) -> "Subagents":
        """Reserve this many subagents, and return the starter for them. Raise `ToolError` if they are too many."""

    async def run(self, prompt: str, schema: dict[str, Any], files: Files, parent: str) -> object:
        """Run one subagent on a copy of the files. Return its result, which fits the schema, or its error."""


def lines_of(content: bytes) -> list[str]:
    """Decode a file into lines, without a byte order mark.

    Bytes that are not UTF-8 can be encoded back as they were.
    """
    return split_lines(content.decode("utf-8-sig", errors="surrogateescape"))


@dataclass
class Workspace:
    """Holds an agent's private copy of the code, and the state of its tools."""

    agent: AgentContext
    folder: Path
    """Scratch space for the code (at `path`), the agent's home and output folders, and its observations."""
    observations: ObservationStore
    history: list[str] = field(default_factory=list)
    """The snapshots that the files have been, the latest last. They give a submission its merge base."""
    start: str = ""
    """The snapshot that was last checked out."""
    outcomes_told: dict[str, int] = field(default_factory=dict)
    """For each of the agent's changes, the place in the log of the last outcome that it has heard, so none repeats."""
    left_out_told: set[str] = field(default_factory=set)
    ideas_told: int = 0
    """The agent has heard of this many ideas of the list."""
    editing: list[Lines] = field(default_factory=list)
    """Where it has edited since its last submission or checkout."""
    overlaps_told: set[str] = field(default_factory=set)
    profiled: list[str] = field(default_factory=list)
    coverage_awaited: list[Analysis] = field(default_factory=list)
    """The agent has yet to hear what runs the lines that these submissions change."""
    todo: list[str] = field(default_factory=list)
    anchors: defaultdict[Path, FileAnchors] = field(default_factory=lambda: defaultdict(FileAnchors))
    background: dict[int, BackgroundCommand] = field(default_factory=dict)
    """The commands that are running, or of whose end the agent has yet to hear."""
    background_started: int = 0
    interpreters: dict[str, tuple[Interpreter, anyio.CancelScope]] = field(default_factory=dict)
    subagents: Subagents | None = None
    withheld: frozenset[str] = frozenset()
    """The agent may not call these tools, not even from a cell."""
    tasks: TaskGroup = field(init=False)
    """Owns what lives as long as the workspace is open, such as interpreters."""
    submit_timeout: float = math.inf
    """By default `submit` waits this many seconds for an outcome."""
    longest_wait: float = math.inf
    """`submit` and `wait` return after this many seconds, whatever they were asked."""
    asked_to_retire: bool = False
    has_called_a_tool: bool = False
    """The agent has called a tool, so the files may have been edited."""
    written_at: float = 0
    """The files were first written at this time, by the file system's clock."""

    @property
    def path(self) -> Path:
        return self.folder / "workspace"

    @property
    def path_as_seen(self) -> Path:
        """Return the path at which the agent's commands find their folder."""
        return self.agent.run.environment.workspace_as_seen(self.path)

    @property
    def selection(self) -> Selection:
        return self.agent.run.template.selection

    @property
    def parent(self) -> str:
        return self.history[-1]

    @property
    def starting_point(self) -> str:
        """Return the snapshot that the present idea began from: `start`, or a later one that is promoted or queued."""
        queue = self.agent.state.queue
        offered = {self.start, *(change.snapshot for change in queue.submitted_by(self.agent.name))}
        return next(
            (each for each in reversed(self.history) if each in offered or each in queue.landed), self.history[0]
        )

    def begin_at(self, snapshot: str) -> None:
        """Restart the history at this snapshot, keeping its ancestors back to one that the champion holds."""
        queue = self.agent.state.queue
        self.history, self.start = list(reversed(queue.back_to_landed(queue.lineage(snapshot)))), snapshot

    def note_snapshot(self, snapshot: str) -> None:
        """Add the snapshot to the history. If the files are again as they once were, drop the steps since then."""
        kept = self.history.index(snapshot) if snapshot in self.history else len(self.history)
        self.history[kept:] = [snapshot]

    def locate(self, path: str) -> Path:
        """Return the absolute path for one that the agent gave, or raise `ToolError`.

        The tools run in the host, which holds the keys, so a path may not leave the folder, or pass through a link
        other than the task's own. A live process of the agent's can plant a link after this check, so reads and writes
        follow none.
        """
        if not is_plain(path):
            raise ToolError(f"{path!r} is not a printable path")
        name = os.path.normpath(path).removeprefix(f"{self.path_as_seen}/")
        target = Path(os.path.normpath(self.path / follow(name, self.selection.links)))
        if not target.is_relative_to(self.path):
            raise ToolError(f"{path} is outside your folder; use a path relative to it")
        if Path(os.path.realpath(target)) != target or target.is_symlink():
            raise ToolError(f"{path} is a symbolic link or lies behind one; the file tools take only regular files")
        return target

    def read(self, path: str) -> tuple[bytes, bool]:
        """Return a file's content, and whether it is executable."""
        return read_regular(self.locate(path), path, MAX_READ, exactly=True)

    def version(self, path: str) -> int | None:
        """Return a number that changes with the file's content, or None if the file cannot be read."""
        try:
            return zlib.crc32(self.read(path)[0])
        except (ToolError, RefusedFile, OSError):
            return None

    def write(self, path: str, content: bytes, executable: bool) -> None:
        name = self.locate(path).relative_to(self.path)
        write_files(self.folder, {"next": (content, executable)})
        with self._folder_of(name) as folder:
            os.replace(self.folder / "next", name.name, dst_dir_fd=folder)

    @contextmanager
    def _folder_of(self, name: Path, clearing: bool = False) -> Iterator[int]:
        """Open the file's folder one level at a time, making those that are missing, and yield its descriptor.

        With `clearing`, remove a file or link that stands in the way.
        """
        with ExitStack() as held:
            held.callback(os.close, folder := os.open(self.path, _FOLDER))
            for part in name.parts[:-1]:
                if clearing:
                    with suppress(IsADirectoryError, FileNotFoundError):
                        os.unlink(part, dir_fd=folder)
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
                held.callback(os.close, folder := os.open(part, _FOLDER, dir_fd=folder))
            yield folder

    async def capture(self) -> Capture:
        """Read the editable files as they are now, and note which other files a snapshot would leave out."""
        captured = await to_thread.run_sync(capture, self.path, self.selection, self.written_at)
        for path, (content, _) in captured.files.items():
            if name := self.agent.run.log.mask.name_in(content):
                raise RefusedFile(f"{path} holds the value of ${name}, which may be a secret; read the variable there")
        return captured

    def variables(self) -> dict[str, str]:
        """Return the environment variables for the agent's commands."""
        inputs = self.agent.run.dev_inputs
        folders = {"WAGGLE_INPUT": min(inputs.iterdir(), default=inputs), "WAGGLE_OUTPUT": self.folder / "output"}
        return self.agent.run.environment.variables(
            self.path, self.folder / "home", WAGGLE_DEV_INPUTS=inputs, **folders
        )

    def confine(
        self, launch: Launch, writable: Sequence[Path] = (), readable: Sequence[Path] = (), network: bool = False
    ) -> Launch:
        """Put the launch in the sandbox, where it has the agent's own folders, the dev inputs and these paths."""
        run, own = self.agent.run, (self.path, self.folder / "home", self.folder / "output")
        return run.environment.confine(launch, [*own, *writable], [run.dev_inputs, *readable], network)

    def replace_editable(self, files: Files) -> None:
        """Remove all the editable files, and write these in their place."""
        old = [name for name, _ in walk(self.path, NOT_SOURCE) if self.selection.takes(name)]
        for name in map(Path, [*old, *files]):
            with self._folder_of(name, clearing=True) as folder, suppress(FileNotFoundError):
                try:
                    os.unlink(name.name, dir_fd=folder)
                except IsADirectoryError:
                    shutil.rmtree(name.name, dir_fd=folder)
        for path, (content, executable) in files.items():
            self.write(path, content, executable)


async def create_workspace(agent: AgentContext, folder: Path) -> Workspace:
    """Fill the folder from the agent's last snapshot or, if it has none, from its group's best."""
    run = agent.run
    for name in ("home", "output"):
        (folder / name).mkdir(parents=True)
    workspace = Workspace(agent, folder, ObservationStore(folder / "archive"))
    workspace.begin_at(
        agent.record.snapshot or (agent.group.best if agent.group_number else agent.state.start_snapshot)
    )
    workspace.outcomes_told = {change.id: change.settled_at for change in agent.state.queue.submitted_by(agent.name)}
    await run.template.fill(workspace.path, await agent.files_of(workspace.parent))
    (workspace.path / SCRIPTS).mkdir(exist_ok=True)
    os.utime(folder / "home")
    workspace.written_at = (folder / "home").stat().st_ctime
    return workspace


@asynccontextmanager
async def open_workspace(agent: AgentContext) -> AsyncIterator[Workspace]:
    """Give the agent a workspace in a scratch folder, which is removed when the block ends."""
    with scratch(agent.run.folder) as folder:
        workspace = await create_workspace(agent, folder)
        async with task_group() as workspace.tasks:
            yield workspace
            workspace.tasks.cancel_scope.cancel()
