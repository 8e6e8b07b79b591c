"""Implements `waggle join`, an MCP server on standard input through which a person's assistant joins as a guest."""

import math
import secrets
from collections import Counter

import anyio
from mcp.server.stdio import stdio_server

from evidence_board import events as ev
from evidence_board.concurrency import task_group
from evidence_board.errors import BoardError
from evidence_board.nats.connection import connect
from evidence_board.nats.heartbeats import sending_heartbeats
from evidence_board.nats.log import Log, open_log
from evidence_board.nats.object_store import Store
from tasks.errors import TaskError
from tasks.sandbox.base import Sandbox
from waggle.config.settings import Settings
from waggle.console import note
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.runs.home import HOME, unlinked
from waggle.runs.locate import Nats, Remote, live_server, locate, read_events, require_group
from worker.agents.outside.tool_server import GUEST_TOOLS, STOPPED, ToolServer
from worker.runtime.agent_context import AgentContext
from worker.runtime.run_context import open_run_context
from worker.runtime.workspace import create_workspace
from worker.tools.toolbox import offered

GUESTS = HOME / "guests"
_INSTRUCTIONS = (
    "These tools let you work in a Waggle run. Call `task` first: it gives the task, its rules and your folder."
)


def join(name: str | None, group: int | None, nats: Nats, settings: Settings) -> None:
    unlinked(GUESTS)
    place = locate(name, nats)
    opened = next(read_events(place), None)
    remote = live_server(place, opened.run if isinstance(opened, ev.Opened) else "")
    anyio.run(_serve_guest, remote, group, preflight.choose_sandbox(settings, untrusted=True))


async def _serve_guest(remote: Remote, group: int | None, sandbox: Sandbox) -> None:
    async with connect(remote.access, math.inf) as connection, open_log(connection, remote.run) as log:
        require_group(len(log.state.groups), group)
        if log.state.stopping:
            raise BadInput(f"run {remote.run} has stopped; go on with `waggle resume`, and join again.")
        server = ToolServer(offered(GUEST_TOOLS, log.state.plan), _INSTRUCTIONS)
        # The assistant gives up on a server that is slow to greet it, and a baseline can take minutes.
        async with stdio_server() as streams, task_group() as tasks:
            tasks.start_soon(_take_part, log, group, sandbox, server)
            await server.serve_mcp(*streams)
            tasks.cancel_scope.cancel()


async def _take_part(log: Log, group: int | None, sandbox: Sandbox, server: ToolServer) -> None:
    """Join the run once it has started, open the server's tools, and stay until cancelled."""
    await log.until(lambda state: state.started or state.stopping)
    if log.state.stopping:
        return server.refuse(STOPPED)
    name, group = f"guest-{secrets.token_hex(2)}", group or _emptiest(log)
    async with sending_heartbeats(log.connection, "worker", name, takes_work=False):
        await log.append(ev.Joined(group=group, sends_heartbeats=True), name)
        try:
            async with open_run_context(log, Store(log.connection, "public"), sandbox) as run:
                # The workspace stays when the guest leaves, so that unsubmitted work is not lost.
                agent = AgentContext(run, name, 0)
                workspace = await create_workspace(agent, (GUESTS / f"{log.run}-{name}").resolve())
                note(f"Joined group {group} of run {log.run} as {name}, in {workspace.path}.")
                async with task_group() as workspace.tasks:
                    server.open(workspace)
                    await _come_back_when_lost(agent)
        except (TaskError, BoardError, OSError) as problem:
            note(f"waggle: {problem}")
            server.refuse(f"You cannot join this run: {problem}")
        finally:
            with anyio.move_on_after(2, shield=True):
                await log.send(ev.AgentStopped(reason="done"), name)


async def _come_back_when_lost(agent: AgentContext) -> None:
    """A guest whose machine was asleep for a while counts as gone, until it says otherwise."""
    while not agent.state.stopping:
        await agent.run.log.until(lambda state: agent.record.stopped or state.stopping)
        if not agent.state.stopping:
            await agent.start()
    await anyio.sleep_forever()


def _emptiest(log: Log) -> int:
    members = Counter(agent.group for agent in log.state.agents.values() if not agent.stopped)
    return min(log.state.groups, key=members.__getitem__)
