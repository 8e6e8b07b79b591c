"""Runs a tool call as a model wrote it. Whatever is wrong with it goes back to the model as text."""

from collections.abc import Mapping
from dataclasses import replace

from pydantic import ValidationError

from evidence_board.events import Plan
from evidence_board.transcripts import Call
from tasks.errors import RefusedFile
from tasks.sandbox.launcher_pool import SandboxError
from worker.llm.arguments import show_faults, strings_in
from worker.runtime.observations import PACKED_ARGUMENT
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.compare import Compare
from worker.tools.diff import Diff
from worker.tools.editing import Edit, Write
from worker.tools.ideas import Claim, Propose
from worker.tools.news import Wait
from worker.tools.profile import TakeProfile
from worker.tools.reading import FindFiles, Grep, Read
from worker.tools.sharing import Post, Take
from worker.tools.shell import Bash
from worker.tools.swarm import Checkout, Evaluate, KeepTodo, Submit
from worker.tools.tool import Output, Tool, Tools

TOOLS: Mapping[str, type[Tool]] = {
    "read": Read,
    "write": Write,
    "edit": Edit,
    "bash": Bash,
    "grep": Grep,
    "glob": FindFiles,
    "evaluate": Evaluate,
    "submit": Submit,
    "post": Post,
    "checkout": Checkout,
    "plan": KeepTodo,
    "profile": TakeProfile,
    "compare": Compare,
    "diff": Diff,
    "wait": Wait,
    "take": Take,
    "propose": Propose,
    "claim": Claim,
}


def offered(tools: Tools, plan: Plan) -> Tools:
    """Leave out the tools for what the run does not have."""
    useful = {"profile": "profile" in plan.analyses, "compare": "behaviour" in plan.analyses}
    useful |= dict.fromkeys(("propose", "claim"), plan.lists_ideas)
    return {name: tool for name, tool in tools.items() if useful.get(name, True)}


async def run_tool(tools: Mapping[str, type[Tool]], workspace: Workspace, call: Call) -> Output:
    output = await _run(tools, workspace, call)
    return replace(output, text=_printable(output.text), preface=_printable(output.preface))


async def _run(tools: Mapping[str, type[Tool]], workspace: Workspace, call: Call) -> Output:
    if call.name not in tools:
        return _failed(f"there is no tool called {call.name[:80]!r}; the tools are {', '.join(tools)}")
    if "[packed: " in call.arguments and any(map(PACKED_ARGUMENT.search, strings_in(call))):
        return _failed("[packed: …] only marks text that has left your history; give the whole text")
    workspace.has_called_a_tool = True
    try:
        return await tools[call.name].model_validate_json(call.arguments).run(workspace)
    except ValidationError as problem:
        return _failed(f"{show_faults(problem)}. If the call was cut off, make a shorter one")
    except (ToolError, RefusedFile, SandboxError) as problem:
        return _failed(str(problem))
    except OSError as problem:
        return _failed(problem.strerror or str(problem))


def _failed(why: str) -> Output:
    return Output(f"Error: {why}.", worked=False)


def _printable(text: str) -> str:
    """Replace what is not valid UTF-8, which a file or its name may hold."""
    return text.encode(errors="replace").decode()
