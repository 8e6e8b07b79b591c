"""Implements `waggle join`, an MCP server on standard input through which a person's assistant joins as a guest."""

import math
import secrets
from collections import Counter
from pathlib import Path

import anyio
from mcp.server.stdio import stdio_server

from evidence_board import events as ev
from evidence_board.nats.connection import connect
from evidence_board.nats.log import Log, open_log
from evidence_board.nats.object_store import Store
from tasks.sandbox.base import Sandbox
from waggle.config.settings import Settings
from waggle.console import note
from waggle.errors import BadInput
from waggle.launch import preflight
from waggle.runs.locate import Nats, Remote, live_server, locate, read_events, require_group
from worker.agents.outside.briefing import for_outside_agent
from worker.agents.outside.tool_server import GUEST_TOOLS, ToolServer
from worker.runtime.agent_context import AgentContext
from worker.runtime.run_context import open_run_context
from worker.runtime.workspace import create_workspace

GUESTS = Path(".waggle/guests")


def join(name: str | None, group: int | None, nats: Nats, settings: Settings) -> None:
    place = locate(name, nats)
    opened = next(read_events(place), None)
    remote = live_server(place, opened.run if isinstance(opened, ev.Opened) else "")
    anyio.run(_serve_guest, remote, group, preflight.choose_sandbox(settings, untrusted=True))


async def _serve_guest(remote: Remote, group: int | None, sandbox: Sandbox) -> None:
    async with connect(remote.access, math.inf) as connection, open_log(connection, remote.run) as log:
        require_group(log.state, group)
        await log.until(lambda state: state.started or state.stopping)
        if log.state.stopping:
            raise BadInput(f"run {remote.run} has stopped; go on with `waggle resume`, and join again.")
        name, group = f"guest-{secrets.token_hex(2)}", group or _emptiest(log)
        await log.append(ev.Joined(group=group), name)
        try:
            async with open_run_context(log, Store(connection, "public"), sandbox) as run:
                # The workspace stays when the guest leaves, so that unsubmitted work is not lost.
                workspace = await create_workspace(
                    AgentContext(run, name, 0), (GUESTS / f"{remote.run}-{name}").resolve()
                )
                note(f"Joined group {group} of run {remote.run} as {name}, in {workspace.path}.")
                async with stdio_server() as streams:
                    await ToolServer(workspace, GUEST_TOOLS, for_outside_agent(workspace)).serve_mcp(*streams)
        finally:
            with anyio.move_on_after(2, shield=True):
                await log.send(ev.AgentStopped(reason="done"), name)


def _emptiest(log: Log) -> int:
    members = Counter(agent.group for agent in log.state.agents.values() if not agent.stopped)
    return min(log.state.groups, key=members.__getitem__)
