"""Serves one workspace's tools to an agent that calls them from another process."""

import json
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server

from evidence_board.state.board import digest
from evidence_board.transcripts import Call
from worker.agents import briefing
from worker.agents.outside.briefing import for_outside_agent
from worker.runtime.workspace import Workspace
from worker.tools.outcomes import news_for
from worker.tools.tool import Output, Tool, Tools
from worker.tools.toolbox import TOOLS, run_tool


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
        return Output(for_outside_agent(workspace))


SWARM_TOOLS: Tools = {"board": Board, **{name: TOOLS[name] for name in ("evaluate", "submit", "post", "checkout")}}
GUEST_TOOLS: Tools = {"task": Brief, **SWARM_TOOLS, **{name: TOOLS[name] for name in TOOLS if name != "plan"}}


class ToolServer:
    def __init__(self, workspace: Workspace, tools: Tools, instructions: str | None = None) -> None:
        self._workspace, self._tools, self._instructions = workspace, tools, instructions
        self._one_at_a_time = anyio.Lock()

    async def call(self, name: str, arguments: object) -> Output:
        """Run a tool, one call at a time, and add the agent's news to its output."""
        agent, output = self._workspace.agent, None
        async with self._one_at_a_time:
            if not agent.state.stopping:
                call = Call("", name, json.dumps(arguments or {}))
                # A submission has an outcome when the seal begins, if only `unjudged`, and its author should hear it.
                output = await agent.run.log.unless(
                    lambda state: state.sealing and name != "submit", run_tool, self._tools, self._workspace, call
                )
            if output is None:
                return Output("The run has stopped, so there is nothing more to do.", worked=False)
            news = await news_for(self._workspace)
        text = f"{output.whole}\n\n{news}" if news else output.whole
        return Output(text, output.worked)

    async def serve_mcp(self, incoming: Any, outgoing: Any) -> None:
        """Serve the tools over MCP until the client disconnects."""

        async def list_tools(*_: object) -> types.ListToolsResult:
            tools = [
                types.Tool(name=name, description=tool.description(), input_schema=tool.parameters())
                for name, tool in self._tools.items()
            ]
            return types.ListToolsResult(tools=tools)

        async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
            output = await self.call(asked.name, asked.arguments)
            return types.CallToolResult(content=[types.TextContent(text=output.text)], is_error=not output.worked)

        server = Server("waggle", instructions=self._instructions, on_list_tools=list_tools, on_call_tool=call_tool)
        await server.run(incoming, outgoing, server.create_initialization_options())
