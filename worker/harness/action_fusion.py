"""Implements Action Fusion: an edit and the command that tries it are one call, which spares a whole request."""

import re
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from evidence_board.events import is_better
from evidence_board.state.run_state import RunState
from evidence_board.transcripts import Call
from tasks.errors import RefusedFile
from tasks.sandbox.launcher_pool import SandboxError
from worker.harness.context import Context
from worker.harness.mechanism import Mechanism, Services
from worker.llm.arguments import arguments_of
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.shell import Bash, Command
from worker.tools.swarm import Evaluate, Submit
from worker.tools.tool import Output, Tool, Tools

_FUSED = ("write", "edit")
_SUBMIT = re.compile(r"submit(?:[:\s(]+(.*))?", re.DOTALL)


class ActionFusion(Mechanism):
    name = "action_fusion"

    def offer(self, tools: Tools) -> Tools:
        return {**tools, **{name: _fuse(tools[name]) for name in _FUSED}}

    async def after_tool(self, context: Context, services: Services, call: Call, output: Output) -> Output:
        if output.worked and call.name in _FUSED and arguments_of(call).get("then"):
            context.credit_reading(self.name, context.tokens)
        return output


def submits_afterwards(call: Call) -> bool:
    return call.name in _FUSED and _SUBMIT.fullmatch(str(arguments_of(call).get("then")).strip()) is not None


def _fuse(tool: type[Tool]) -> type[Tool]:
    """Return the tool with one more argument, `then`, which names what to run after it."""

    class Fused(tool):  # type: ignore[valid-type,misc]
        __doc__ = (
            f"{tool.description()} `then` runs if that worked: a shell command, `evaluate`, or `submit: SUMMARY`, "
            "which evaluates and submits unless that rules a gain out."
        )

        then: Annotated[Command | None, Field(default=None)]

        async def run(self, workspace: Workspace) -> Output:
            first: Output = await super().run(workspace)
            if not self.then:
                return first
            try:
                second = await _follow(workspace, self.then.strip(), self.path)
            except (ToolError, RefusedFile, SandboxError) as problem:
                second = Output(f"Error: {problem}.")
            return replace(
                second, preface=f"{first.whole}\n\nThen:\n", characters_not_retyped=first.characters_not_retyped
            )

    return Fused


async def _follow(workspace: Workspace, then: str, path: str) -> Output:
    if then in ("evaluate", "evaluate()"):
        return await Evaluate().run(workspace)
    if not (asked := _SUBMIT.fullmatch(then)):
        return await Bash(command=then).run(workspace)
    if "submit" in workspace.withheld:
        raise ToolError("a helper cannot submit")
    submit = Submit(summary=(asked[1] or "").strip("\"'() \n")[:2000] or f"changed {path}")
    if workspace.agent.state.evaluations_left <= 0:
        return await submit.run(workspace)
    start = workspace.starting_point
    evaluated = await Evaluate().run(workspace)
    if not may_gain(workspace.agent.state, workspace.parent, start):
        return replace(evaluated, text=f"{evaluated.text}\nNot submitted, since that shows no gain.")
    submitted = await submit.run(workspace)
    text = f"{evaluated.text}\n{submitted.text}"
    return replace(submitted, text=text, evidence=submitted.evidence or evaluated.evidence)


def may_gain(state: RunState, snapshot: str, start: str) -> bool:
    """Return whether the snapshot that was just evaluated may be better than `start`. A verdict can tell more."""
    result = state.evaluations[snapshot]
    if result.score is None or snapshot == start:
        return False
    if result.gain:
        too_small = state.baseline.margin if state.baseline else 0.0
        return result.gain.value > 0 or result.gain.value + result.gain.margin_of_error > too_small
    before = state.dev_score(start)
    return before is None or state.verdicts_occupy_a_machine or is_better(result.score, before, state.task.goal)
