"""Serves one workspace's tools to an agent that calls them from another process."""

import json
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import anyio
from anyio.abc import TaskGroup
from mcp.server.lowlevel import Server

from evidence_board.concurrency import task_group
from evidence_board.state.board import digest
from evidence_board.transcripts import Call
from worker.agents import briefing
from worker.agents.outside.briefing import for_outside_agent
from worker.agents.outside.mcp_server import mcp_server
from worker.agents.situation import Reminders
from worker.runtime.errors import Leaving
from worker.runtime.workspace import Workspace
from worker.tools.news import news_for
from worker.tools.tool import Output, Tool, Tools
from worker.tools.toolbox import TOOLS, run_tool

ANSWER_WITHIN = 50.0
"""A call over MCP is answered within this many seconds, since Codex by default gives up on one after 60."""
STOPPED = "The run has stopped, so there is nothing more to do."


class Board(Tool):
    """Show where you stand, and what matters most on your group's board."""

    async def run(self, workspace: Workspace) -> Output:
        workspace.agent.news()
        return Output(
            f"{briefing.facts(workspace)}\n{digest(workspace.agent.group.board[-500:]) or '(The board is empty.)'}"
        )


class Brief(Tool):
    """Show the task, its rules and your folder. Call it first."""

    async def run(self, workspace: Workspace) -> Output:
        return Output(await for_outside_agent(workspace, workspace.path))  # A guest is not in the sandbox.


class AssistantsBrief(Tool):
    """Show the task and its rules. Call it first."""

    async def run(self, workspace: Workspace) -> Output:
        return Output(await for_outside_agent(workspace, workspace.path_as_seen))


_OF_THE_SWARM = (
    "evaluate",
    "submit",
    "post",
    "checkout",
    "diff",
    "take",
    "wait",
    "read",
    "profile",
    "compare",
    "propose",
    "claim",
)
SWARM_TOOLS: Tools = {"board": Board, **{name: TOOLS[name] for name in _OF_THE_SWARM}}
GUEST_TOOLS: Tools = {"task": Brief, **SWARM_TOOLS, **{name: TOOLS[name] for name in TOOLS if name != "plan"}}
ASSISTANT_TOOLS: Tools = {**GUEST_TOOLS, "task": AssistantsBrief}


@dataclass
class _SlowCall:
    name: str
    output: Output | None = None
    done: anyio.Event = field(default_factory=anyio.Event)


class ToolServer:
    def __init__(self, tools: Tools, instructions: str | None = None) -> None:
        self._tools, self._instructions = tools, instructions
        self._open: tuple[Workspace, Reminders] | None = None
        self._opened, self._refusal = anyio.Event(), STOPPED
        self._one_at_a_time = anyio.Lock()

    def open(self, workspace: Workspace) -> None:
        """Let the calls, which have waited so far, run in this workspace."""
        self._open = workspace, Reminders(workspace.agent)
        self._opened.set()

    def refuse(self, why: str) -> None:
        """Answer every call with this, from now on."""
        self._open, self._refusal = None, why
        self._opened.set()

    async def call(self, name: str, arguments: object, longest_wait: float = math.inf) -> Output:
        """Run a tool, one call at a time, and add the agent's news to its output."""
        async with self._one_at_a_time:
            await self._opened.wait()
            if self._open is None or self._open[0].agent.state.stopping:
                return Output(self._refusal, worked=False)
            workspace, reminders = self._open
            workspace.longest_wait, call = longest_wait, Call("", name, json.dumps(arguments or {}))
            # A submission has an outcome when the seal begins, if only `unjudged`, and its author should hear it.
            output = await workspace.agent.run.log.unless(
                lambda state: state.queue_is_closed and name != "submit", run_tool, self._tools, workspace, call
            )
            if output is None:
                return Output(STOPPED, worked=False)
            parts = [output.whole, await news_for(workspace), reminders.after_a_turn()]
        return Output("\n\n".join(filter(None, parts)), output.worked)

    async def _call_in_time(self, tasks: TaskGroup, slow: list[_SlowCall], name: str, arguments: object) -> Output:
        """Run a tool, and answer in time. A call that is not done by then goes on, and joins the `slow` ones."""

        async def run(call: _SlowCall) -> None:
            try:
                call.output = await self.call(name, arguments, 0.8 * ANSWER_WITHIN)
            except Exception as problem:  # One call's failure must not end the others, or the connection.
                call.output = Output(STOPPED if isinstance(problem, Leaving) else f"Error: {problem}.", worked=False)
            call.done.set()

        only_waits = name == "wait" and bool(slow) and not (isinstance(arguments, dict) and "stop" in arguments)
        awaited = slow[0] if only_waits else _SlowCall(name)
        if not only_waits:
            tasks.start_soon(run, awaited)
        try:
            with anyio.move_on_after(ANSWER_WITHIN):
                await awaited.done.wait()
        finally:
            if not (only_waits or awaited.output):
                slow.append(awaited)
        parts = [f"Your earlier `{call.name}` gave:\n{call.output.text}" for call in slow if call.output]
        slow[:] = [call for call in slow if not call.output]
        if not awaited.output:
            delay = "" if self._opened.is_set() else ", since the run or your folder is not ready yet"
            parts.append(f"`{awaited.name}` is still under way{delay}. Do not repeat it; `wait` gives its result.")
        elif not only_waits:
            parts.append(awaited.output.text)
        return Output("\n\n".join(parts), awaited.output.worked if awaited.output else True)

    @asynccontextmanager
    async def as_mcp(self) -> AsyncIterator[Server[Any]]:
        """Yield an MCP server for one client. Its slow calls end with the block."""
        async with task_group() as tasks:
            yield mcp_server(self._tools, partial(self._call_in_time, tasks, []), self._instructions)
            tasks.cancel_scope.cancel()

    async def serve_mcp(self, incoming: Any, outgoing: Any) -> None:
        """Serve the tools over MCP until the client disconnects."""
        async with self.as_mcp() as server:
            await server.run(incoming, outgoing, server.create_initialization_options())
