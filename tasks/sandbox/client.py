"""The sandbox as its users see it: a launcher process to send commands to."""

import json
import os
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream

from tasks.sandbox import kernel, landlock
from tasks.sandbox.messages import MAX_FILE, MAX_PRINTED, MAX_PROCESSES, Confinement, Exit, Launch
from tasks.units import show_duration, show_size

_KEPT = 2 * (os.cpu_count() or 1)
_PACKAGES = Path(__file__).parents[2]
_START = "import sys; sys.path.append(sys.argv[1]); from tasks.sandbox.launcher import main; main(sys.argv[2])"


class SandboxError(Exception):
    """The machine's fault, never the command's."""


class Sandbox:
    """Runs one command at a time. After a cancelled command it must be closed, which ends the command."""

    def __init__(self, launcher: Process) -> None:
        assert launcher.stdin and launcher.stdout
        self._launcher, self._requests = launcher, launcher.stdin
        self._answers = BufferedByteReceiveStream(launcher.stdout)

    async def run(self, launch: Launch) -> Exit:
        try:
            await self._requests.send(json.dumps(launch).encode() + b"\n")
            answer = json.loads(await self._answers.receive_until(b"\n", 2**16))
        except (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.ClosedResourceError):
            raise SandboxError("the sandbox's launcher died") from None
        if isinstance(answer, str):
            raise SandboxError(f"the command could not be started: {answer}")
        return Exit(*answer)

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            await self._requests.aclose()
            with anyio.move_on_after(1):
                await self._launcher.wait()
            if self._launcher.returncode is None:
                self._launcher.terminate()  # It is waiting for its turn, and not looking at its input.
            await self._launcher.aclose()


def lock_folder() -> str:
    return os.environ.get("WAGGLE_LOCKS") or tempfile.gettempdir()


async def _start(runs_scripts: bool) -> Sandbox:
    # -I -S: no site-packages and no user's folder on the path, so it starts in milliseconds and stays small.
    command = [sys.executable, "-I", *([] if runs_scripts else ["-S"]), "-c", _START, str(_PACKAGES), lock_folder()]
    env = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    with anyio.CancelScope(shield=True):
        launcher = await anyio.open_process(command, stderr=None, env=env, start_new_session=True)
    return Sandbox(launcher)


@asynccontextmanager
async def open_sandbox() -> AsyncIterator[Sandbox]:
    sandbox = await _start(runs_scripts=False)
    try:
        yield sandbox
    finally:
        await sandbox.close()


class Sandboxes:
    """As many launchers as run commands at a time, kept for the next."""

    def __init__(self, runs_scripts: bool = False) -> None:
        self._runs_scripts = runs_scripts
        self._idle: list[Sandbox] = []

    async def run(self, launch: Launch) -> Exit:
        sandbox = self._idle.pop() if self._idle else await _start(self._runs_scripts)
        try:
            end = await sandbox.run(launch)
        except BaseException:
            await sandbox.close()
            raise
        self._idle.append(sandbox)
        if len(self._idle) > _KEPT:
            await self._idle.pop().close()
        return end

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().close()


@dataclass(frozen=True)
class Offer:
    """The confinement that this machine offers."""

    landlock_abi: int | None
    detail: str


async def probe() -> Offer:
    """Find out by confining a command."""
    if not kernel.SUPPORTED:
        return Offer(None, "it needs Linux on x86-64 or ARM64")
    try:
        abi = landlock.abi()
    except OSError as problem:
        return Offer(None, f"Landlock is not available ({problem.strerror}); it needs Linux 5.13 or later")
    try:
        async with open_sandbox() as sandbox:
            await sandbox.run(Launch(":", "/", {}, os.devnull, os.devnull, 10, None, Confinement(["/"], [], abi)))
    except SandboxError as problem:
        return Offer(None, str(problem))
    return Offer(abi, f"Landlock (ABI {abi}), seccomp, resource limits and a subreaper")


def describe_failure(launch: Launch, end: Exit) -> str | None:
    """What went wrong, as the rest of a sentence that starts with the command."""
    match end.limit:
        case "timeout":
            return f"ran past its time limit of {show_duration(launch.timeout)}"
        case "memory":
            return f"used more than its {show_size(launch.memory or 0)} of memory"
        case "processes":
            return f"had more than {MAX_PROCESSES} processes at once"
        case "output":
            return f"printed more than {show_size(MAX_PRINTED)}, or wrote a file of more than {show_size(MAX_FILE)}"
    if end.status < 0:
        return f"was killed by signal {-end.status}"
    return f"exited with status {end.status}" if end.status else None


def tail(path: str | Path, size: int = 2000) -> str:
    with open(path, "rb") as file:
        file.seek(max(os.fstat(file.fileno()).st_size - size, 0))
        return file.read().decode(errors="replace").strip()
