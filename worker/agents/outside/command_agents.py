"""Runs a command as an agent: any program, confined to a workspace, with the network and a connection to its host."""

import json
import os
import shlex
import sys
from functools import partial
from pathlib import Path

from evidence_board import events as ev
from tasks.errors import TaskError
from tasks.fs.folders import Files, scratch, write_files
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import describe_failure, tail
from worker.agents.outside import command
from worker.agents.outside.briefing import for_outside_agent
from worker.agents.outside.loop import UNTIL_THE_RUN_ENDS, keep_starting
from worker.agents.outside.loopback import open_loopback
from worker.agents.outside.permissions import MEMORY, find_permissions
from worker.agents.outside.tool_server import SWARM_TOOLS, ToolServer
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import Fatal
from worker.runtime.run_context import RunContext
from worker.runtime.workspace import Workspace, open_workspace
from worker.tools.toolbox import offered


class CommandAgents:
    """Runs the agents of one run on one host."""

    def __init__(self, run: RunContext, outside: ev.OutsideAgent) -> None:
        self._run, self._command = run, outside.command
        try:
            self._permissions = find_permissions(outside, run.log.connection.access.secrets)
        except TaskError as problem:
            raise Fatal(str(problem)) from None

    async def work(self, agent: AgentContext) -> None:
        server = ToolServer(offered(SWARM_TOOLS, agent.state.plan))
        async with open_workspace(agent) as workspace, open_loopback(server) as address:
            server.open(workspace)
            self._install_command(workspace, address)
            await keep_starting(agent, "its command", partial(self._run_command, workspace))

    def _install_command(self, workspace: Workspace, address: str) -> None:
        """Write the `waggle` command and its MCP settings, and link the permitted folders into the agent's home."""
        folder = workspace.folder / "bin"
        start = f'#!/bin/sh\nexec {shlex.join([sys.executable, "-I", "-S", str(folder / "command.py")])} "$@"\n'
        config = {"mcpServers": {"waggle": {"command": str(folder / "waggle"), "args": ["mcp"]}}}
        files: Files = {
            "waggle": (start.encode(), True),
            "command.py": (Path(command.__file__).read_bytes(), False),
            "line": (address.encode(), False),
            "mcp.json": (json.dumps(config).encode(), False),
        }
        write_files(folder, files)
        for path in set(self._permissions.writable):
            if path.is_relative_to(Path.home()) and not any(
                map(path.parent.is_relative_to, self._permissions.writable)
            ):
                link = workspace.folder / "home" / path.relative_to(Path.home())
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(path)

    async def _run_command(self, workspace: Workspace) -> tuple[str | None, str]:
        """Run the command. Return what went wrong, if anything, and the end of what it printed."""
        permissions, folder = self._permissions, workspace.folder / "bin"
        env = workspace.variables() | permissions.variables
        env["PATH"] = ":".join([str(folder), env["PATH"], *permissions.path])
        env |= {
            "WAGGLE_PROMPT": await for_outside_agent(workspace, workspace.path_as_seen, has_commands=True),
            "WAGGLE_MCP_CONFIG": str(folder / "mcp.json"),
        }
        writable = [path.resolve() for path in permissions.writable]
        readable = [folder, *permissions.readable, *permissions.writable]
        with scratch(workspace.folder) as place:
            launch = Launch(
                f"exec 2>&1\n{self._command}",
                str(workspace.path),
                env,
                stdout=str(place / "printed"),
                stderr=os.devnull,
                timeout=UNTIL_THE_RUN_ENDS,
                memory=max(MEMORY, self._run.task.spec.run.memory),
            )
            launch = workspace.confine(launch, writable, readable, network=True)
            problem, printed = (
                describe_failure(launch, await self._run.launchers.run(launch)),
                tail(launch.stdout, 8000),
            )
        for name, secret in permissions.variables.items():
            if secret:
                printed = printed.replace(secret, f"[{name}]")
        return problem, printed[-1000:] or "(nothing)"
