"""Implements Action Fusion: an edit and the command that tries it are one call, which spares a whole request."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from evidence_board.transcripts import Call
from tasks.errors import RefusedFile
from tasks.sandbox.launcher_pool import SandboxError
from worker.harness.context import Context
from worker.harness.mechanism import Mechanism, Services
from worker.llm.arguments import arguments_of
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.shell import Bash, Command
from worker.tools.swarm import Evaluate
from worker.tools.tool import Output, Tool, Tools

_FUSED = ("write", "edit")


class ActionFusion(Mechanism):
    name = "action_fusion"

    def offer(self, tools: Tools) -> Tools:
        return {**tools, **{name: _fuse(tools[name]) for name in _FUSED}}

    async def after_tool(self, context: Context, services: Services, call: Call, output: Output) -> Output:
        if output.worked and call.name in _FUSED and arguments_of(call).get("then"):
            context.credit_reading(self.name, context.tokens)
        return output


def _fuse(tool: type[Tool]) -> type[Tool]:
    """Return the tool with one more argument, `then`, which names what to run after it."""

    class Fused(tool):  # type: ignore[valid-type,misc]
        __doc__ = f"{tool.description()} `then` runs if that worked: a shell command, or `evaluate`."

        then: Annotated[Command | None, Field(default=None)]

        async def run(self, workspace: Workspace) -> Output:
            first: Output = await super().run(workspace)
            if not self.then:
                return first
            follower = Evaluate() if self.then.strip() in ("evaluate", "evaluate()") else Bash(command=self.then)
            try:
                second = await follower.run(workspace)
            except (ToolError, RefusedFile, SandboxError) as problem:
                second = Output(f"Error: {problem}.")
            return replace(
                second, preface=f"{first.whole}\n\nThen:\n", characters_not_retyped=first.characters_not_retyped
            )

    return Fused
