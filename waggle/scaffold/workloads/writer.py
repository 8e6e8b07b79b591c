"""Holds the conversation in which a model reads the project and runs it, until it offers a workload.

There is no run yet, and so no log for an agent's session and tools to stand on. These tools have their names and pages.
"""

import math
import secrets
from contextlib import AsyncExitStack
from typing import Annotated

from anyio import to_thread
from pydantic import Field, ValidationError
from pydantic_ai.messages import ModelResponse

from evidence_board.events import Model
from evidence_board.secrecy.variables import Mask
from evidence_board.transcripts import Call, Item, Reply, Result, System, User
from tasks.fs.places import from_top
from tasks.fs.stand_ins import regular_files
from tasks.sandbox.base import Sandbox
from verifier.api import ACTIVITY, Shell, open_shell
from waggle.scaffold.draft import Draft
from waggle.scaffold.trial import running
from worker.llm.arguments import Arguments, show_faults
from worker.llm.client import ModelClient
from worker.llm.failures import ContextFull
from worker.llm.purse import Purse
from worker.llm.structured_answer import TOOL, ask_once
from worker.runtime.observations import page, paged_lines
from worker.tools.shell import SHOWN, both_ends

TURNS = 30
SECONDS_A_COMMAND = 60
_CALLS_A_TURN = 8
_TURNS_TO_ANSWER = 4
"""The last turns are kept for an answer, and for mending it."""
_LOOKING_MAY_COST = 0.3
"""Once this share of the budget is spent, the writer must answer, so that the agents get the rest."""
_ANSWER_NOW = "There is no more time to read or run. Call `answer` now."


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


_TOOLS: dict[str, type[Read | Bash | Workload]] = {"read": Read, "bash": Bash, TOOL: Workload}


class Writer:
    def __init__(self, model: Model, budget: float | None, sandbox: Sandbox, prompt: str, opening: str) -> None:
        self._model, self._budget, self._sandbox = model, budget, sandbox
        self.purse = Purse(budget or math.inf, "writing the workload")
        self._items: list[Item] = [System(prompt), User(opening)]
        self._originals: dict[str, ModelResponse] = {}
        self._name, self._turns = secrets.token_hex(4), 0
        self._shell: Shell | None = None

    async def offer(self, draft: Draft) -> Workload | None:
        """Let the model work in the draft's workspace until it answers. Return None once its turns are used up."""
        client = await to_thread.run_sync(ModelClient, self._model, self._name, self._budget)
        mask, self._shell = Mask(draft.run.variables, draft.workspace), None
        async with AsyncExitStack() as held:
            while self._turns < TURNS:
                workload: Workload | None = None
                reply = await self._ask(client)
                for place, call in enumerate(reply.calls):
                    match self._parsed(call, place):
                        case Read() as asked:
                            text = _read(draft, asked)
                        case Bash() as asked:
                            text = await self._run(draft, asked, held)
                        case Workload() as given if name := mask.name_in(given.model_dump_json().encode()):
                            text = f"Error: it holds the value of ${name}, which may be a secret; read the variable."
                        case Workload() as given:
                            workload, text = given, "It is being checked."
                        case fault:
                            text = f"Error: {fault}."
                    self._items.append(Result(call, mask.text(text)))
                if workload:
                    return workload
                if not reply.calls:
                    self.tell("Go on with the tools, and end with a call of `answer`.")
        return None

    def tell(self, text: str) -> None:
        self._items.append(User(text))

    async def _ask(self, client: ModelClient) -> Reply:
        self._turns += 1
        ACTIVITY.debug("the model is writing the workload, in turn %d of at most %d", self._turns, TURNS)
        has_spent = self.purse.spent >= _LOOKING_MAY_COST * self.purse.budget
        if has_spent:
            self._turns = max(self._turns, TURNS - _TURNS_TO_ANSWER + 1)
        if self._must_answer and User(_ANSWER_NOW) not in self._items:
            self.tell(_ANSWER_NOW)
        try:
            reply = await ask_once(client, self.purse, "workload", self._items, self._originals, _TOOLS)
        except ContextFull:
            self._forget_results()
            reply = await ask_once(client, self.purse, "workload", self._items, self._originals, _TOOLS)
        if reply.text or reply.calls:
            self._items.append(reply)
        return reply

    @property
    def _must_answer(self) -> bool:
        return self._turns > TURNS - _TURNS_TO_ANSWER

    def _forget_results(self) -> None:
        """Keep only the opening and what came after the last reply, as plain text, which needs no signed reasoning."""
        last = max((place for place, item in enumerate(self._items) if isinstance(item, Reply)), default=1)
        calls = (call for item in self._items if isinstance(item, Reply) for call in item.calls)
        made = "\n".join(f"{call.name} {call.arguments[:200]}" for call in calls)
        latest = both_ends("\n".join(item.text for item in self._items[last + 1 :]), SHOWN // 3)
        self._items[2:] = [User(f"Your context was full; ask for less. Your calls:\n{made[-3000:]}\n\nThen:\n{latest}")]

    def _parsed(self, call: Call, place: int) -> Read | Bash | Workload | str:
        """Return the call's arguments, or what is wrong with it."""
        if call.name not in _TOOLS:
            return f"there is no tool called {call.name[:80]!r}; the tools are {', '.join(_TOOLS)}"
        if call.name != TOOL and (self._must_answer or place >= _CALLS_A_TURN):
            return "only `answer` is left" if self._must_answer else f"a turn may make {_CALLS_A_TURN} calls"
        try:
            return _TOOLS[call.name].model_validate_json(call.arguments)
        except ValidationError as problem:
            return show_faults(problem)

    async def _run(self, draft: Draft, asked: Bash, held: AsyncExitStack) -> str:
        if self._shell is None:  # The project is built only if the model wants to run it.
            self._shell = await held.enter_async_context(open_shell(running(draft, "true").task, self._sandbox))
        printed, problem = await self._shell.run(asked.command, SECONDS_A_COMMAND)
        parts = both_ends(printed.strip(), SHOWN), problem and f"[the command {problem}]"
        return "\n".join(filter(None, parts)) or "(no output)"


def _read(draft: Draft, asked: Read) -> str:
    """It reads from the draft, and never from the disk, where the model's commands could have left a link."""
    if not (file := regular_files(draft.workspace).get(from_top(draft.run.folder, asked.path))):
        return f"Error: the project has no file {asked.path[:200]}; use `bash` to find one, or to see your own."
    lines = paged_lines(file[0].decode(errors="replace"))
    shown, more = page(lines, asked.line, asked.count)
    return "".join(lines[shown.start : shown.stop]) + more or f"(it has {len(lines)} lines)"
