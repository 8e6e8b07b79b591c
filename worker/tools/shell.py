"""The tool that runs a command, in the sandbox."""

import os
from typing import Annotated

from pydantic import Field

from tasks.files import scratch
from tasks.sandbox.client import describe_failure
from tasks.sandbox.messages import Launch
from worker.tools.desk import Desk, ToolError
from worker.tools.tool import Log, Output, Tool

SHOWN = 12_000
KEPT = 1_000_000
_SHORTEST_TIMEOUT = 120

Command = Annotated[str, Field(max_length=30_000)]


class Bash(Tool):
    """Run a shell command in your folder. It has no network, and whatever it starts ends with it."""

    command: Command

    async def run(self, desk: Desk) -> Output:
        if "\0" in self.command:
            raise ToolError("a command cannot hold a NUL character")
        site, run = desk.seat.site, desk.seat.site.task.spec.run
        with scratch(desk.folder) as folder:
            launch = Launch(
                'exec "$(command -v bash || echo sh)" -c "$WAGGLE_COMMAND" 2>&1',
                str(desk.work),
                desk.variables() | {"WAGGLE_COMMAND": self.command},
                stdout=str(folder / "printed"),
                stderr=os.devnull,
                timeout=max(
                    _SHORTEST_TIMEOUT, run.timeout, run.build_timeout if run.setup or run.build or run.check else 0
                ),
                memory=run.memory,
                confinement=desk.confinement(),
            )
            problem = describe_failure(launch, await site.launchers.run(launch))
            printed = both_ends((folder / "printed").read_bytes().decode(errors="replace"), KEPT)
        text = "\n".join(filter(None, [both_ends(printed.strip(), SHOWN), problem and f"[the command {problem}]"]))
        return Output(text or "(no output)", log=Log(self.command, printed, problem))


def both_ends(text: str, size: int) -> str:
    if len(text) <= size:
        return text
    return f"{text[: size // 3]}\n[{len(text) - size} characters left out]\n{text[size // 3 - size :]}"
