"""Has an assistant, such as Claude Code, read the project and run it, until it offers a workload."""

import json
from contextlib import suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream

from evidence_board.concurrency import task_group
from evidence_board.transcripts import Call
from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import readable_paths
from verifier.api import ACTIVITY
from waggle.scaffold.draft import Draft
from waggle.scaffold.workloads.writer_tools import ANSWER, ONLY_ANSWER, TOOLS, TURNS, Workload, open_tools
from worker.agents.outside.assistants.installed import Installed
from worker.agents.outside.assistants.start import work_with
from worker.agents.outside.mcp_server import mcp_server
from worker.llm.arguments import Arguments
from worker.runtime.errors import GiveUp
from worker.tools.tool import Output

CALLS = 2 * TURNS
"""Its turns cannot be seen from here, so its calls are counted, at two a turn."""
_CALLS_TO_ANSWER = 8
_SECONDS_AN_ANSWER = 1800.0

_Request = tuple[Call, MemoryObjectSendStream[Output]]


class Brief(Arguments):
    """Show what you are to write. Call it first."""


class AssistantWriter:
    """Each answer comes from a new start of the assistant, whose task says what was wrong with the earlier ones."""

    spent_usd = None

    def __init__(self, installed: Installed, sandbox: Sandbox, prompt: str, opening: str) -> None:
        self._installed, self._sandbox, self._told = installed, sandbox, [prompt, opening]
        self.name = installed.assistant.title
        self._calls = 0

    async def offer(self, draft: Draft) -> Workload | None:
        """Let it work in the draft's workspace until it answers. Return None once its calls are used up."""
        self._installed.refuse_sharing(readable_paths(draft.run), draft.run.pass_env)
        send, requests = anyio.create_memory_object_stream[_Request]()
        with send, requests:
            async with task_group() as tasks:
                tasks.start_soon(self._start, send)
                workload = await self._serve(draft, requests)
                tasks.cancel_scope.cancel()
        return workload

    def tell(self, text: str) -> None:
        self._told.append(f"# An earlier answer of yours\n{text}")

    async def _start(self, requests: MemoryObjectSendStream[_Request]) -> None:
        async def call(name: str, arguments: object) -> Output:
            reply_to, replies = anyio.create_memory_object_stream[Output](1)
            with reply_to, replies:
                await requests.send((Call("", name, json.dumps(arguments or {})), reply_to))
                return await replies.receive()

        server = mcp_server({"task": Brief, **TOOLS}, call)
        ending = await work_with(self._installed, self._sandbox, server, _SECONDS_AN_ANSWER)
        raise GiveUp(f"it {ending.problem or 'ended with no answer'}. Its output ends: {ending.last_words}")

    async def _serve(self, draft: Draft, requests: MemoryObjectReceiveStream[_Request]) -> Workload | None:
        """Run the calls one at a time, and all in this task, which holds the shell and hears if the build fails."""
        async with open_tools(draft, self._sandbox) as tools:
            while self._calls < CALLS:
                call, reply_to = await requests.receive()
                self._calls += 1
                ACTIVITY.debug("%s is writing the workload, in call %d of at most %d", self.name, self._calls, CALLS)
                if call.name == "task":
                    result: Workload | str = tools.mask.text("\n\n".join(self._told))
                elif call.name != ANSWER and self._calls > CALLS - _CALLS_TO_ANSWER:
                    result = ONLY_ANSWER
                else:
                    result = await tools.run(call)
                if isinstance(result, Workload):
                    return result
                with suppress(anyio.ClosedResourceError):  # It has given the call up.
                    reply_to.send_nowait(Output(result))
        return None
