"""One conversation of one agent: `tell` the model something, `ask` for its reply, and run its calls with `use_all`."""

import time
from collections.abc import Callable, Sequence

from evidence_board.events import StreamRule
from evidence_board.state.deadlines import search_time
from evidence_board.transcripts import Call, Item, Reply, Result, User
from worker.agents.model.advisor import Advisor
from worker.agents.model.overflow import Overflow
from worker.agents.model.requests import Requests
from worker.agents.model.setup import ModelSetup
from worker.harness.action_fusion import submits_afterwards
from worker.harness.file_uses import file_uses
from worker.llm.sender import Answer
from worker.runtime.observations import HANDLE
from worker.runtime.workspace import Workspace
from worker.tools.tool import Output
from worker.tools.toolbox import run_tool

MOST_CUTS = 3
"""Stream rules may stop this many replies in one turn. The reply is then an empty one."""
_RAN_OUT = (
    "Your last reply was cut off at its limit of {:,} tokens, reasoning included. Think and write less in one reply, "
    "and change a large file in several edits."
)


class Session:
    def __init__(
        self,
        setup: ModelSetup,
        workspace: Workspace,
        head: Sequence[Item],
        facts: Callable[[], str] | None = None,
        *,
        thread: str = "",
        purpose: str = "",
        shared: int = 0,
    ) -> None:
        """Begin with the items in `head`, of which the `shared` ones after the first are in other conversations too.

        Only a subagent's conversation has a `thread`, its name in the transcript.
        """
        self._setup, self._workspace, self._facts = setup, workspace, facts
        self.has_reducer = setup.reducer is not None
        self.context = setup.new_context(list(head), workspace.observations)
        self._requests = Requests(setup, workspace.agent, self.context, thread, purpose, shared)
        self._overflow = Overflow(setup.client, self._requests, self.context, self, is_a_subagent=bool(thread))
        self._advisor = Advisor(setup.advisor, workspace.agent, head[0].text) if setup.advisor and not purpose else None
        self._since_last_reply = list(head)
        self._broken_rules: list[str] = []
        self._ran_out_at = 0
        self._began = time.time()

    def tell(self, text: str) -> None:
        """Add a user message, which the next request will carry."""
        message = User(text)
        self._since_last_reply.append(message)
        self.context.items.append(message)

    async def ask(self) -> Reply:
        """Return the model's next reply."""
        await self._add_notes()
        for _ in range(MOST_CUTS):
            self._overflow.narrow_the_window()
            await self._setup.pipeline.before_request(self.context, self)
            answer = await self._overflow.send_what_fits()
            reply = await self._requests.record_turn(answer, self._since_last_reply)
            self._since_last_reply = []
            if not answer.cut_by:
                self._keep(reply, answer)
                return reply
            self._remind_of(answer.cut_by)
        return Reply("")

    async def use_all(self, calls: Sequence[Call]) -> bool:
        """Run a reply's tool calls, and add their results to the context. Return whether any of them worked."""
        worked = half_edited = False
        for call in calls:
            if half_edited and (call.name in ("submit", "retire") or submits_afterwards(call)):
                output = Output("Error: this was not run, because an edit before it failed.", worked=False)
            else:
                output = await run_tool(self._setup.tools, self._workspace, call)
            worked |= output.worked
            half_edited |= call.name in ("edit", "write") and not output.worked
            self._since_last_reply.append(Result(call, output.whole))
            await self._setup.pipeline.after_tool(self.context, self, call, output)
            self._note_versions(call, self.context.items[-1].text, output.files)
        return worked

    async def _add_notes(self) -> None:
        """They wait until now, because nothing may come between a reply's calls and their results."""
        if self._ran_out_at:
            self.tell(_RAN_OUT.format(self._ran_out_at))
            self._ran_out_at = 0
        if self._advisor and (note := await self._advisor.read(self._since_last_reply)):
            self.tell(f"A note from your advisor: {note}")

    def _keep(self, reply: Reply, answer: Answer) -> None:
        self._overflow.cut_if_it_did_not_fit(answer)
        self._requests.keep(reply, answer)
        if answer.response.finish_reason == "length":
            self._ran_out_at = answer.room
        if self._advisor:
            self._advisor.hear(reply)

    def _remind_of(self, rule: StreamRule) -> None:
        if (reminder := f"Rule: {rule.reminder}") not in self._broken_rules:
            self._broken_rules.append(reminder)
        self.tell(f"Your reply was stopped and dropped, and none of its calls ran. {reminder}")

    def _note_versions(self, call: Call, result: str, files: Sequence[str]) -> None:
        """Remember which version of a file the call and its result show, in case they are later packed."""
        store = self._workspace.observations
        paths = [*(use.path for use in file_uses(call) if "://" not in use.path), *files]
        if versions := {path: self._workspace.version(path) for path in paths}:
            named = [match[0] for match in HANDLE.finditer(result)]
            for handle in (store.handle(call.arguments), store.handle(result), *named):
                store.note_versions(handle, versions)

    # The `Services` that the harness's mechanisms may ask for.

    def facts(self) -> str:
        return "\n".join([self._facts() if self._facts else "", *self._broken_rules])

    def is_editable(self, path: str) -> bool:
        return self._workspace.selection.takes(path.removeprefix(f"{self._workspace.path_as_seen}/"))

    def requests_left(self) -> float:
        state, now = self._workspace.agent.state, time.time()
        seconds = search_time(state) - (now - state.clock_began)
        return max(seconds, 0) * self.context.requests / max(now - self._began, 1e-3)

    async def ask_own_model(self, mechanism: str, instruction: str) -> str | None:
        return await self._requests.ask_own_model(mechanism, instruction)

    async def ask_reducer(self, mechanism: str, instruction: str, text: str) -> str | None:
        return await self._requests.ask_reducer(mechanism, instruction, text)
