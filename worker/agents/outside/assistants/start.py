"""Starts an assistant in a sandbox of its own, which holds its login and the network, and nothing of the task's.

Not even the task's variables are there: one such as NODE_OPTIONS would run the repository's code beside the login.
"""

import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from typing import Any, NamedTuple

from mcp.server.lowlevel import Server

from evidence_board.secrecy.variables import Mask
from tasks.errors import TaskError
from tasks.fs.folders import scratch
from tasks.sandbox.base import Allowed, Sandbox
from tasks.sandbox.environment import DEVICES, SYSTEM_PATH, system_paths
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import LauncherPool, describe_failure, tail
from worker.agents.outside.assistants.base import TOKEN_VARIABLE
from worker.agents.outside.assistants.endpoint import open_endpoint
from worker.agents.outside.assistants.installed import Installed
from worker.agents.outside.permissions import MEMORY

_CHECK_WITHIN = 120.0
_LONGEST_HELP = 100_000
_QUOTED = 1000


class Ending(NamedTuple):
    problem: str | None
    printed: str

    @property
    def last_words(self) -> str:
        return self.printed[-_QUOTED:] or "(nothing)"


async def check(installed: Installed, sandbox: Sandbox) -> None:
    """Raise TaskError unless the assistant starts, knows our flags and is logged in. No model is asked."""
    assistant = installed.assistant
    usage = await _start(installed, sandbox, assistant.help_arguments, {}, _CHECK_WITHIN)
    if usage.problem:
        raise TaskError(
            f"{installed.program} {usage.problem} in the sandbox; if it needs a folder, as a version manager's shim "
            f"does, name that with --agent-readable. Its output ends: {usage.last_words}"
        )
    known = usage.printed.replace(",", " ").split()
    if unknown := [word for word in assistant.arguments("") if word.startswith("--") and word not in known]:
        raise TaskError(f"{installed.program} does not know {unknown[0]}; update {assistant.title}.")
    if (await _start(installed, sandbox, assistant.status_arguments, {}, _CHECK_WITHIN)).problem:
        raise TaskError(f"{assistant.title} has no login in {installed.login}; {assistant.how_to_log_in}.")


async def work_with(installed: Installed, sandbox: Sandbox, tools: Server[Any], timeout: float) -> Ending:
    """Let the assistant work with these tools until it ends. One of them must be `task`, which tells it what to do."""
    async with open_endpoint(tools) as endpoint:
        arguments = installed.assistant.arguments(endpoint.url)
        if installed.model:
            arguments.append(f"--model={installed.model}")
        return await _start(installed, sandbox, arguments, {TOKEN_VARIABLE: endpoint.token}, timeout)


async def _start(
    installed: Installed, sandbox: Sandbox, arguments: Sequence[str], secrets: Mapping[str, str], timeout: float
) -> Ending:
    permissions = installed.permissions
    direct = ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY") or os.environ.get("no_proxy")]))
    with scratch() as folder:
        home, empty = folder / "home", folder / "empty"
        home.mkdir()
        empty.mkdir()
        env = {
            **permissions.variables,
            **installed.assistant.variables(installed.login),
            **secrets,
            **dict.fromkeys(("HOME", "TMPDIR"), str(home)),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
            "PATH": ":".join([*permissions.path, SYSTEM_PATH]),
            "LANG": "C.UTF-8",
        }
        command = f"exec {shlex.join([str(installed.program), *arguments])} 2>&1"
        launch = Launch(command, str(empty), env, str(folder / "printed"), os.devnull, timeout, MEMORY)
        readable = [*system_paths(), *map(str, [installed.program, *permissions.readable])]
        writable = [*DEVICES, *map(str, [home, empty, installed.login, *permissions.writable])]
        async with aclosing(LauncherPool()) as launchers:
            end = await launchers.run(sandbox.confine(launch, Allowed(readable, writable, network=True)))
        printed = Mask({**permissions.variables, **secrets}, {}).text(tail(launch.stdout, _LONGEST_HELP))
    return Ending(describe_failure(launch, end), printed)
