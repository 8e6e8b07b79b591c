"""Defines the `bash` tool, which runs a command in the sandbox."""

import os
from typing import Annotated

from pydantic import Field

from tasks.fs.folders import scratch
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import describe_failure
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.tool import CommandOutput, Output, Tool

SHOWN = 12_000
"""The agent is shown this many characters of what a command printed."""
KEPT = 1_000_000
"""This many characters of it are kept for the harness."""
_SHORTEST_TIMEOUT = 120

Command = Annotated[str, Field(max_length=30_000)]


class Bash(Tool):
    """Run a shell command in your folder. It has no network, and whatever it starts ends with it."""

    command: Command

    async def run(self, workspace: Workspace) -> Output:
        if "\0" in self.command:
            raise ToolError("a command cannot hold a NUL character")
        run = workspace.agent.run
        limits = run.task.spec.run
        builds = limits.setup or limits.build or limits.check
        timeout = max(_SHORTEST_TIMEOUT, limits.timeout, limits.build_timeout if builds else 0)
        with scratch(workspace.folder) as folder:
            launch = Launch(
                'exec "$(command -v bash || echo sh)" -c "$WAGGLE_COMMAND" 2>&1',
                str(workspace.path),
                workspace.variables() | {"WAGGLE_COMMAND": self.command},
                stdout=str(folder / "printed"),
                stderr=os.devnull,
                timeout=timeout,
                memory=limits.memory,
            )
            problem = describe_failure(launch, await run.launchers.run(workspace.confine(launch)))
            printed = both_ends((folder / "printed").read_bytes().decode(errors="replace"), KEPT)
        parts = [both_ends(printed.strip(), SHOWN)]
        if problem:
            parts.append(f"[the command {problem}]")
        text = "\n".join(filter(None, parts))
        return Output(text or "(no output)", log=CommandOutput(self.command, printed, problem))


def both_ends(text: str, size: int) -> str:
    """Shorten the text to about `size` characters by leaving out its middle."""
    if len(text) <= size:
        return text
    return f"{text[: size // 3]}\n[{len(text) - size} characters left out]\n{text[size // 3 - size :]}"
