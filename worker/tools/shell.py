"""Defines the `bash` tool, which runs a command in the sandbox."""

import os
from pathlib import Path
from typing import Annotated

from anyio.abc import TaskStatus
from pydantic import Field

from tasks.fs.folders import scratch
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import SandboxError, describe_failure
from tasks.units import show_duration
from worker.runtime.background import BackgroundCommand
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.tool import CommandOutput, Output, Tool

SHOWN = 12_000
"""The agent is shown this many characters of what a command printed."""
KEPT = 1_000_000
"""How many characters of it are kept behind a handle, for the agent to page through."""
MOST_IN_BACKGROUND = 4
_SHORTEST_TIMEOUT = 120
_LONGEST_TIMEOUT = 86_400
_NEVER_CUT = 30
"""However near the run's end is, a command gets this many seconds."""
_WORTH_TELLING = 0.25
"""A pause of fewer seconds than this is within the noise of an agent's own timings."""

Command = Annotated[str, Field(max_length=30_000)]


class Bash(Tool):
    """Run a shell command in your folder, with no network. It is ended after `timeout` seconds (default: 120, or the
    task's own limit), with all that it started. With `background` it has no default limit, you go on, and its output
    comes as news; 4 may run at once. Output is cut at 12,000 characters, so use `read` for files."""

    command: Command
    timeout: Annotated[float, Field(gt=0, le=_LONGEST_TIMEOUT)] | None = None
    background: bool = False

    async def run(self, workspace: Workspace) -> Output:
        if "\0" in self.command:
            raise ToolError("a command cannot hold a NUL character")
        if self.background:
            return await self._start(workspace)
        limits = workspace.agent.run.task.spec.run
        builds = limits.setup or limits.build or limits.check
        timeout = self.timeout or max(_SHORTEST_TIMEOUT, limits.timeout, limits.build_timeout if builds else 0)
        if (left := workspace.agent.seconds_to_last_call) > 0:
            timeout = min(timeout, max(left, _NEVER_CUT))  # The agent must get a turn in which to submit.
        with scratch(workspace.folder) as folder:
            problem, held_up = await self._execute(workspace, folder / "printed", timeout)
            printed = both_ends((folder / "printed").read_bytes().decode(errors="replace"), KEPT)
        parts = [workspace.observations.shorten(printed.strip(), SHOWN)]
        if problem:
            parts.append(f"[the command {problem}]")
        if held_up >= _WORTH_TELLING:
            parts.append(_tell_pause(workspace, held_up))
        text = "\n".join(filter(None, parts))
        return Output(text or "(no output)", log=CommandOutput(self.command, printed, problem))

    async def _execute(self, workspace: Workspace, printed: Path, timeout: float) -> tuple[str | None, float]:
        """Run the command to its end. Return what went wrong, if anything, and how long others held it up."""
        run = workspace.agent.run
        launch = Launch(
            'exec "$(command -v bash || echo sh)" -c "$WAGGLE_COMMAND" 2>&1',
            str(workspace.path),
            {"PYTHONUNBUFFERED": "1", **workspace.variables(), "WAGGLE_COMMAND": self.command},
            stdout=str(printed),
            stderr=os.devnull,
            timeout=timeout,
            memory=run.task.spec.run.memory,
        )
        end = await run.launchers.run(workspace.confine(launch))
        return describe_failure(launch, end), end.held_up

    async def _start(self, workspace: Workspace) -> Output:
        if sum(not each.ended.is_set() for each in workspace.background.values()) >= MOST_IN_BACKGROUND:
            raise ToolError(f"{MOST_IN_BACKGROUND} commands are running already; `wait` for one, or stop it there")
        workspace.background_started += 1
        number = workspace.background_started
        running = workspace.background[number] = BackgroundCommand(self.command, workspace.folder / f"printed-{number}")
        running.printed.touch()
        await workspace.tasks.start(self._keep_running, workspace, running)
        return Output(f"Started as background command {number}.")

    async def _keep_running(
        self, workspace: Workspace, running: BackgroundCommand, task_status: TaskStatus[None]
    ) -> None:
        with running.scope:
            task_status.started()
            try:
                problem, _ = await self._execute(workspace, running.printed, self.timeout or _LONGEST_TIMEOUT)
            except (SandboxError, OSError) as fault:
                problem = f"failed ({fault})"
            running.ending = problem or "has ended"
        running.ended.set()


def _tell_pause(workspace: Workspace, seconds: float) -> str:
    timing = workspace.agent.state.timing
    why = f", because {timing.why}" if timing and timing.why else ""
    paused = f"the command was paused for {show_duration(seconds)}, which any time that it measured may include"
    return f"[{paused}: a measurement needed the machine to itself{why}]"


def tell_background(workspace: Workspace, number: int) -> str:
    """Say how a background command stands, with what it has printed since the agent last heard of it."""
    running = workspace.background[number]
    state = running.ending if running.ended.is_set() else "is still running"
    with running.printed.open("rb") as file:
        file.seek(running.bytes_told)
        new = file.read()
    running.bytes_told += len(new)
    if running.ended.is_set():
        workspace.background.pop(number).printed.unlink()
    printed = workspace.observations.shorten(both_ends(new.decode(errors="replace").strip(), KEPT), SHOWN)
    command = " ".join(running.command.split())[:60]
    return f"Background command {number} (`{command}`) {state}" + (f", and printed:\n{printed}" if printed else ".")


def both_ends(text: str, size: int) -> str:
    """Shorten the text to about `size` characters by leaving out its middle."""
    if len(text) <= size:
        return text
    return f"{text[: size // 3]}\n[{len(text) - size} characters left out]\n{text[size // 3 - size :]}"
