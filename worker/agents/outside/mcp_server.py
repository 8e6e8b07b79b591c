"""Makes an MCP server of some tools, and the function that runs them."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from mcp import types
from mcp.server.lowlevel import Server

from worker.llm.arguments import Arguments
from worker.tools.tool import Output


def mcp_server(
    tools: Mapping[str, type[Arguments]],
    call: Callable[[str, object], Awaitable[Output]],
    instructions: str | None = None,
) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        listed = [
            types.Tool(name=name, description=tool.description(), input_schema=tool.parameters())
            for name, tool in tools.items()
        ]
        return types.ListToolsResult(tools=listed)

    async def call_tool(_: object, asked: types.CallToolRequestParams) -> types.CallToolResult:
        output = await call(asked.name, asked.arguments)
        return types.CallToolResult(content=[types.TextContent(text=output.text)], is_error=not output.worked)

    return Server("waggle", instructions=instructions, on_list_tools=list_tools, on_call_tool=call_tool)
