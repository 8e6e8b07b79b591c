"""`waggle join`: an MCP server on standard input, through which a person's own assistant sits in a group."""

import math
import secrets
from collections import Counter
from pathlib import Path

import anyio
from mcp.server.stdio import stdio_server

from evidence_board import events as ev
from evidence_board.connection import connect
from evidence_board.log import Log, open_log
from evidence_board.store import Store
from waggle import preflight
from waggle.errors import BadInput
from waggle.monitor.terminal import note
from waggle.runs import Nats, Remote, live_server, locate, read_events, require_group
from waggle.settings import Settings
from worker.agents import prompts
from worker.outside.service import GUEST_TOOLS, Service
from worker.seat import Seat
from worker.site import open_site
from worker.tools.desk import lay_out_desk

GUESTS = Path(".waggle/guests")


def join(name: str | None, group: int | None, nats: Nats, settings: Settings) -> None:
    place = locate(name, nats)
    opened = next(read_events(place), None)
    remote = live_server(place, opened.run if isinstance(opened, ev.Opened) else "")
    anyio.run(_sit, remote, group, preflight.choose_sandbox(settings, untrusted=True))


async def _sit(remote: Remote, group: int | None, landlock_abi: int | None) -> None:
    async with connect(remote.access, math.inf) as connection, open_log(connection, remote.run) as log:
        require_group(log.state, group)
        await log.until(lambda state: state.started or state.stopping)
        if log.state.stopping:
            raise BadInput(f"run {remote.run} has stopped; go on with `waggle resume`, and join again.")
        name, group = f"guest-{secrets.token_hex(2)}", group or _emptiest(log)
        await log.append(ev.Joined(group=group), name)
        try:
            async with open_site(log, Store(connection, "public"), landlock_abi) as site:
                # It stays when the guest leaves, with whatever was not submitted.
                desk = await lay_out_desk(Seat(site, name, 0), (GUESTS / f"{remote.run}-{name}").resolve())
                note(f"Joined group {group} of run {remote.run} as {name}, in {desk.work}.")
                async with stdio_server() as streams:
                    await Service(desk, GUEST_TOOLS, prompts.for_outsiders(desk)).serve_mcp(*streams)
        finally:
            with anyio.move_on_after(2, shield=True):
                await log.send(ev.AgentStopped(reason="done"), name)


def _emptiest(log: Log) -> int:
    members = Counter(agent.group for agent in log.state.agents.values() if not agent.stopped)
    return min(log.state.groups, key=members.__getitem__)
