"""Runs a tool call as a model wrote it. Whatever is wrong with it goes back to the model as text."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import ValidationError

from tasks.errors import RefusedFile
from tasks.sandbox.client import SandboxError
from worker.tools.desk import Desk, ToolError
from worker.tools.editing import Edit, Write
from worker.tools.reading import FindFiles, Grep, Read
from worker.tools.shell import Bash
from worker.tools.swarm import Checkout, Evaluate, Plan, Post, Submit
from worker.tools.tool import Tool

TOOLS: dict[str, type[Tool]] = {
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
    "plan": Plan,
}


class Answer(NamedTuple):
    text: str
    worked: bool


async def call(desk: Desk, name: str, arguments: str | Mapping[str, object] | None) -> Answer:
    if name not in TOOLS:
        return _failed(f"there is no tool called {name[:80]!r}; the tools are {', '.join(TOOLS)}")
    desk.used = True
    try:
        tool = TOOLS[name].model_validate_json(
            arguments if arguments and isinstance(arguments, str) else json.dumps(arguments or {})
        )
        return Answer(_printable(await tool.run(desk)), worked=True)
    except ValidationError as problem:
        faults = (
            f"{'.'.join(map(str, error['loc'])) or 'arguments'}: {error['msg']}" for error in problem.errors()[:5]
        )
        return _failed(f"{'; '.join(faults)}. If the call was cut off, make a shorter one")
    except (ToolError, RefusedFile, SandboxError) as problem:
        return _failed(str(problem))
    except OSError as problem:
        return _failed(problem.strerror or str(problem))


def _failed(why: str) -> Answer:
    return Answer(_printable(f"Error: {why}."), worked=False)


def _printable(text: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return text.encode(errors="replace").decode()
