"""Defines the tools with which the writer of a workload reads the project, runs it, and answers.

There is no run yet, and so no log for an agent's session and tools to stand on. These tools have their names and pages.
"""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated

from pydantic import Field, ValidationError

from evidence_board.secrecy.variables import Mask
from evidence_board.transcripts import Call
from tasks.fs.places import from_top
from tasks.fs.stand_ins import regular_files
from tasks.sandbox.base import Sandbox
from verifier.api import Shell, open_shell
from waggle.scaffold.draft import Draft
from waggle.scaffold.trial import running
from worker.llm.arguments import Arguments, show_faults
from worker.runtime.observations import page, paged_lines
from worker.tools.shell import SHOWN, both_ends

TURNS = 30
SECONDS_A_COMMAND = 60
ANSWER = "answer"
ONLY_ANSWER = "Error: only `answer` is left."


class Read(Arguments):
    """Read one of the project's files, as it was given. It shows `count` lines from `line`, up to 24,000 characters."""

    path: str
    line: Annotated[int, Field(ge=1)] = 1
    count: Annotated[int, Field(ge=1)] | None = None


class Bash(Arguments):
    """Run a shell command in a built copy of the project, with no network, for up to 60 seconds."""

    command: Annotated[str, Field(max_length=30_000, pattern=r"^[^\x00]*$")]


class Workload(Arguments):
    """Give the benchmark. It is checked, and you hear if it cannot be used."""

    code: Annotated[str, Field(min_length=1, max_length=20_000)]
    command: Annotated[str, Field(min_length=1, max_length=1000)] | None = None


TOOLS: dict[str, type[Read | Bash | Workload]] = {"read": Read, "bash": Bash, ANSWER: Workload}


class WriterTools:
    def __init__(self, draft: Draft, sandbox: Sandbox, held: AsyncExitStack) -> None:
        self._draft, self._sandbox, self._held = draft, sandbox, held
        self.mask = Mask(draft.run.variables, draft.workspace)
        self._shell: Shell | None = None

    async def run(self, call: Call) -> Workload | str:
        """Return the workload, if the call gives one, or else the call's result."""
        match _parsed(call):
            case Read() as asked:
                text = _read(self._draft, asked)
            case Bash() as asked:
                text = await self._bash(asked)
            case Workload() as given if name := self.mask.name_in(given.model_dump_json().encode()):
                text = f"Error: it holds the value of ${name}, which may be a secret; read the variable."
            case Workload() as given:
                return given
            case fault:
                text = f"Error: {fault}."
        return self.mask.text(text)

    async def _bash(self, asked: Bash) -> str:
        if self._shell is None:  # The project is built only if the writer wants to run it.
            task = running(self._draft, "true").task
            self._shell = await self._held.enter_async_context(open_shell(task, self._sandbox))
        printed, problem = await self._shell.run(asked.command, SECONDS_A_COMMAND)
        parts = both_ends(printed.strip(), SHOWN), problem and f"[the command {problem}]"
        return "\n".join(filter(None, parts)) or "(no output)"


@asynccontextmanager
async def open_tools(draft: Draft, sandbox: Sandbox) -> AsyncIterator[WriterTools]:
    async with AsyncExitStack() as held:
        yield WriterTools(draft, sandbox, held)


def _parsed(call: Call) -> Read | Bash | Workload | str:
    """Return the call's arguments, or what is wrong with it."""
    if call.name not in TOOLS:
        return f"there is no tool called {call.name[:80]!r}; the tools are {', '.join(TOOLS)}"
    try:
        return TOOLS[call.name].model_validate_json(call.arguments)
    except ValidationError as problem:
        return show_faults(problem)


def _read(draft: Draft, asked: Read) -> str:
    """It reads from the draft, and never from the disk, where the model's commands could have left a link."""
    if not (file := regular_files(draft.workspace).get(from_top(draft.run.folder, asked.path))):
        return f"Error: the project has no file {asked.path[:200]}; use `bash` to find one, or to see your own."
    lines = paged_lines(file[0].decode(errors="replace"))
    shown, more = page(lines, asked.line, asked.count)
    return "".join(lines[shown.start : shown.stop]) + more or f"(it has {len(lines)} lines)"
