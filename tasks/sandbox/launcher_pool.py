"""Starts launcher processes, sends commands to them, and describes how a command ended."""

import json
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from tasks.sandbox.launcher.messages import (
    MAX_FILE,
    MAX_PRINTED,
    MAX_PROCESSES,
    MAX_RESULTS,
    CallTimes,
    Exit,
    Launch,
    Sliced,
)
from tasks.units import show_duration, show_size

_KEPT = 2 * (os.cpu_count() or 1)
_PATIENCE = 0.1
_PACKAGES = Path(__file__).parents[2]
_START = "import sys; sys.path.append(sys.argv[1]); from tasks.sandbox.launcher.main import main; main(sys.argv[2])"


class SandboxError(Exception):
    """A command could not be run. This is the machine's fault, never the command's."""


class Launcher:
    """A launcher runs one command at a time. After a cancelled command it must be closed, which ends the command."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self._process, self._requests = process, process.stdin
        self._answers = BufferedByteReceiveStream(process.stdout)

    async def run(self, launch: Launch) -> Exit:
        try:
            await self._requests.send(json.dumps(launch).encode() + b"\n")
            answer = json.loads(await self._answers.receive_until(b"\n", 2**20))
        except (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise SandboxError("the sandbox's launcher died") from None
        if isinstance(answer, str):
            raise SandboxError(f"the command could not be started: {answer}")
        end = Exit(*answer)
        return end._replace(calls=end.calls and CallTimes(*end.calls), sliced=end.sliced and Sliced(*end.sliced))

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._requests.aclose()
            with anyio.move_on_after(1):
                await self._process.wait()
            if self._process.returncode is None:
                self._process.terminate()  # It is waiting for its turn, and not looking at its input.
            await self._process.aclose()


def lock_folder() -> str:
    """Return the timing lock's folder. It is not $TMPDIR, which can differ between a user's shells."""
    folder = os.environ.get("WAGGLE_LOCKS") or "/tmp"
    if not os.access(folder, os.W_OK | os.X_OK):
        raise SandboxError(
            f"the lock that keeps timings apart cannot be made in {folder}; set WAGGLE_LOCKS to a folder"
        )
    return folder


async def _start(runs_scripts: bool) -> Launcher:
    # -I -S: no site-packages and no user's folder on the path, so it starts in milliseconds and stays small.
    flags = ["-I"] if runs_scripts else ["-I", "-S"]
    command = [sys.executable, *flags, "-c", _START, str(_PACKAGES), lock_folder()]
    env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    with anyio.CancelScope(shield=True):
        process = await anyio.open_process(command, stderr=None, env=env, start_new_session=True)
    return Launcher(process)


@asynccontextmanager
async def open_launcher() -> AsyncIterator[Launcher]:
    launcher = await _start(runs_scripts=False)
    try:
        yield launcher
    finally:
        await launcher.close()


class LauncherPool:
    """The pool starts launchers as commands need them, and keeps idle ones for reuse.

    A launcher takes longer to start than a short command takes to run. So once there are `_KEPT` at work, another is
    started only when none has come free for `_PATIENCE`. A burst of short commands then shares a few.
    """

    def __init__(self, runs_scripts: bool = False) -> None:
        self._runs_scripts = runs_scripts
        self._idle: list[Launcher] = []
        self._at_work = 0
        self.links = 0
        """So many commands have made a hard link under confinement, or have ended without saying whether they did."""
        self._queue, self._came_free = anyio.Lock(fast_acquire=True), anyio.Event()

    async def run(self, launch: Launch) -> Exit:
        launcher = await self._take()
        try:
            end = await launcher.run(launch)
        except BaseException:
            self.links += 1
            await launcher.close()
            raise
        finally:
            self._at_work -= 1
            self._came_free.set()
        self.links += end.made_links
        self._idle.append(launcher)
        if len(self._idle) > _KEPT:
            await self._idle.pop().close()
        return end

    async def _take(self) -> Launcher:
        async with self._queue:
            if not self._idle and self._at_work >= _KEPT:
                self._came_free = anyio.Event()
                with anyio.move_on_after(_PATIENCE):
                    await self._came_free.wait()
            launcher = self._idle.pop() if self._idle else await _start(self._runs_scripts)
            self._at_work += 1
            return launcher

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().close()


def describe_failure(launch: Launch, end: Exit) -> str | None:
    """Say what went wrong, as the rest of a sentence that starts with the command. Return None if nothing did."""
    match end.limit:
        case "timeout":
            return f"ran past its time limit of {show_duration(launch.timeout)}"
        case "memory":
            return f"used more than its {show_size(launch.memory or 0)} of memory"
        case "processes":
            return f"had more than {MAX_PROCESSES} processes at once"
        case "output" if launch.calls:
            return f"printed more than {show_size(MAX_PRINTED)}, or handed over more than {show_size(MAX_RESULTS)}"
        case "output":
            return f"printed more than {show_size(MAX_PRINTED)}, or wrote a file of more than {show_size(MAX_FILE)}"
    if end.status < 0:
        return f"was killed by signal {-end.status}"
    if end.status:
        return f"exited with status {end.status}"
    if launch.calls and end.calls and (answered := len(end.calls.seconds)) < len(launch.calls.inputs):
        return f"ended after {answered} of its {len(launch.calls.inputs)} calls; it must speak the call protocol"
    return None


def tail(path: str | Path, size: int = 2000) -> str:
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - size, 0))
        return file.read().decode(errors="replace").strip()
