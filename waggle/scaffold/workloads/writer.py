"""Holds the conversation in which a model reads the project and runs it, until it offers a workload."""

import math
import secrets

from anyio import to_thread
from pydantic_ai.messages import ModelResponse

from evidence_board.events import Model
from evidence_board.transcripts import Call, Item, Reply, Result, System, User
from tasks.sandbox.base import Sandbox
from verifier.api import ACTIVITY
from waggle.scaffold.draft import Draft
from waggle.scaffold.workloads.writer_tools import ANSWER, ONLY_ANSWER, TOOLS, TURNS, Workload, open_tools
from worker.llm.client import ModelClient
from worker.llm.failures import ContextFull
from worker.llm.purse import Purse
from worker.llm.structured_answer import ask_once
from worker.tools.shell import SHOWN, both_ends

_CALLS_A_TURN = 8
_TURNS_TO_ANSWER = 4
"""The last turns are kept for an answer, and for mending it."""
_LOOKING_MAY_COST = 0.3
"""Once this share of the budget is spent, the writer must answer, so that the agents get the rest."""
_ANSWER_NOW = "There is no more time to read or run. Call `answer` now."


class Writer:
    def __init__(self, model: Model, budget: float | None, sandbox: Sandbox, prompt: str, opening: str) -> None:
        self._model, self._budget, self._sandbox = model, budget, sandbox
        self.purse = Purse(budget or math.inf, "writing the workload")
        self._items: list[Item] = [System(prompt), User(opening)]
        self._originals: dict[str, ModelResponse] = {}
        self._name, self._turns = secrets.token_hex(4), 0
        self.name = model.name

    @property
    def spent_usd(self) -> float:
        return self.purse.spent

    async def offer(self, draft: Draft) -> Workload | None:
        """Let the model work in the draft's workspace until it answers. Return None once its turns are used up."""
        client = await to_thread.run_sync(ModelClient, self._model, self._name, self._budget)
        async with open_tools(draft, self._sandbox) as tools:
            while self._turns < TURNS:
                workload: Workload | None = None
                reply = await self._ask(client)
                for place, call in enumerate(reply.calls):
                    result = self._refusal(call, place) or await tools.run(call)
                    if isinstance(result, Workload):
                        workload, result = result, "It is being checked."
                    self._items.append(Result(call, result))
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
            reply = await ask_once(client, self.purse, "workload", self._items, self._originals, TOOLS)
        except ContextFull:
            self._forget_results()
            reply = await ask_once(client, self.purse, "workload", self._items, self._originals, TOOLS)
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

    def _refusal(self, call: Call, place: int) -> str:
        """Return why the call at this place in its turn is not run, if it is not."""
        if call.name == ANSWER:
            return ""
        if self._must_answer:
            return ONLY_ANSWER
        return f"Error: a turn may make {_CALLS_A_TURN} calls." if place >= _CALLS_A_TURN else ""
