"""Starts an interpreter in the sandbox, and talks to it through two FIFOs."""

import json
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import anyio

from tasks.fs.folders import scratch
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import describe_failure, tail
from worker.runtime.workspace import Workspace

PROGRAMS = {"python": ("python", "interpreter.py"), "javascript": ("node", "interpreter.cjs")}
MAX_MESSAGE = 16 * 2**20
_UNTIL_THE_RUN_ENDS = 10.0**9


class Ended(Exception):
    """The interpreter is of no more use. The message says why."""


class InterpreterProcess:
    """Exchanges lines of JSON with a running interpreter."""

    def __init__(self, outgoing: int, incoming: int) -> None:
        self._outgoing, self._incoming = outgoing, incoming
        self._unread = bytearray()
        self._end: str | None = None
        self._waiting = anyio.CancelScope()

    async def exchange(self, message: object) -> bytes:
        """Send a message, and return the next line that comes back. Raise `Ended` if the interpreter is gone."""
        with anyio.CancelScope() as self._waiting:
            if self._end is None:
                await self._send(memoryview(json.dumps(message).encode() + b"\n"))
                return await self._receive()
        raise Ended(self._end)

    async def _send(self, data: memoryview) -> None:
        while data:
            await anyio.wait_writable(self._outgoing)
            with suppress(BlockingIOError):
                data = data[os.write(self._outgoing, data) :]

    async def _receive(self) -> bytes:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            if (searched := len(self._unread)) > MAX_MESSAGE:
                raise Ended("sent a message that is too long")
            await anyio.wait_readable(self._incoming)
            with suppress(BlockingIOError):
                self._unread += os.read(self._incoming, 2**16)
        line, self._unread = bytes(self._unread[:end]), self._unread[end + 1 :]
        return line

    def ended(self, why: str) -> None:
        """Note that the process has ended, and make any exchange that is waiting fail."""
        self._end = why
        self._waiting.cancel()


@asynccontextmanager
async def open_interpreter(workspace: Workspace, language: str) -> AsyncIterator[InterpreterProcess]:
    (program, script), run = PROGRAMS[language], workspace.agent.run
    with scratch(workspace.folder) as folder, ExitStack() as held:
        source, fifos = Path(__file__).with_name(script), [folder / "in", folder / "out"]
        for fifo in fifos:
            os.mkfifo(fifo)
        # When it is open for both reading and writing, a FIFO neither waits for its other end nor reports it closed.
        ends = [os.open(fifo, os.O_RDWR | os.O_NONBLOCK) for fifo in fifos]
        for end in ends:
            held.callback(os.close, end)
        interpreter = InterpreterProcess(*ends)
        launch = Launch(
            f"exec {program} {shlex.join(map(str, [source, *fifos]))}",
            str(workspace.path),
            workspace.variables() | {"PYTHONUNBUFFERED": "1"},
            stdout=os.devnull,
            stderr=str(folder / "said"),
            timeout=_UNTIL_THE_RUN_ENDS,
            memory=run.task.spec.run.memory,
        )
        launch = workspace.confine(launch, writable=fifos, readable=[source])

        async def watch() -> None:
            problem = describe_failure(launch, await run.launchers.run(launch)) or "exited"
            interpreter.ended(f"{problem} {tail(launch.stderr, 300)}".strip())

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watch)
            yield interpreter
            tasks.cancel_scope.cancel()
