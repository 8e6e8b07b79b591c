"""Reads recorded runs (Waggle's, Pi's and mini-swe-agent's) as conversations to replay."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder
from evidence_board.transcripts import Call, Item, Reply, Result, System, User, read_turn
from tasks.spec.toml_errors import read_text
from waggle.errors import BadInput
from worker.harness.hashline import ANCHOR
from worker.llm.tokens import tokens_in

MAX_TRACE = 200 * 2**20


@dataclass(frozen=True)
class Step:
    """A step holds the messages that arose since the model's last reply, and its reply to them."""

    arose: tuple[Item, ...]
    reply: Reply
    billed_input: int
    billed_output: int
    step_finished: bool = False


@dataclass(frozen=True)
class Conversation:
    steps: list[Step]
    scale: float = 1.0
    """This is the number of billed tokens per estimated token, since tokenizers differ."""

    @property
    def unseen(self) -> int:
        """Return the tokens that the first bill includes but the trace lacks, such as the system prompt and tools."""
        return max(self.steps[0].billed_input - tokens_in(*self.steps[0].arose), 0)


def _calibrated(steps: list[Step]) -> Conversation:
    """Estimate the conversation's `scale`.

    The trace must have been recorded with its whole context in every request.
    """
    size, ratios = Conversation(steps).unseen, []
    for step in steps:
        size += tokens_in(*step.arose)
        if step.billed_input and size:
            ratios.append(step.billed_input / size)
        size += tokens_in(step.reply)
    return Conversation(steps, min(max(median(ratios or [1.0]), 0.5), 2.0))


class NoRequests(BadInput):
    """The trace is valid, but holds no model request."""


def with_requests(paths: list[Path]) -> list[Path]:
    """Return the traces that hold model requests, since a glob of runs also matches runs of tuners.

    A path that is not a trace at all is refused.
    """
    usable = []
    for path in paths:
        with suppress(NoRequests):
            read_trace(path)
            usable.append(path)
    return usable


def read_trace(path: Path) -> list[Conversation]:
    if path.name == "events.jsonl" or (path / "events.jsonl").is_file():
        conversations = list(map(Conversation, _waggle(RunFolder(path if path.is_dir() else path.parent))))
    elif not path.is_file():
        raise BadInput(f"{path} is not a trace; name a run's folder, a Pi session or a mini-swe-agent .traj.json.")
    elif path.stat().st_size > MAX_TRACE:
        raise BadInput(f"{path} is larger than {MAX_TRACE // 2**20} MiB; split it.")
    else:
        conversations = [_calibrated(steps) for steps in _foreign(path) if steps]
    if not conversations:
        raise NoRequests(f"{path} holds no model request; name a run that had a model.")
    return conversations


def _waggle(folder: RunFolder) -> Iterator[list[Step]]:
    current: dict[str, list[Step]] = {}
    for event in folder.events():
        if not isinstance(event, ev.GrantSettled) or event.transcript is None:
            continue
        turn = read_turn(folder.objects.get_files(event.transcript))
        if turn.purpose != "agent":
            continue
        if turn.tools and event.author in current:
            yield current.pop(event.author)
        # Strip Hashline's anchors. A profile that uses them adds them again in the replay.
        arose = tuple(
            Result(item.call, ANCHOR.sub("", item.text))
            if isinstance(item, Result) and item.call.name == "read"
            else item
            for item in turn.arose
        )
        step = Step(arose, turn.reply, turn.tokens.sent, turn.tokens.output, turn.step_finished)
        current.setdefault(event.author, []).append(step)
    yield from current.values()


class _Block(BaseModel):
    type: str = "text"
    text: str = ""
    id: str = ""
    name: str = ""
    arguments: object = {}


def _as_blocks(content: object) -> object:
    return [{"text": content}] if isinstance(content, str) else content or []


class _Message(BaseModel):
    role: str = ""
    content: Annotated[list[_Block], BeforeValidator(_as_blocks)] = []

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.content if block.text).encode(errors="replace").decode()


class _PiUsage(BaseModel):
    input: int = 0
    output: int = 0
    cache_read: int = Field(default=0, alias="cacheRead")
    cache_write: int = Field(default=0, alias="cacheWrite")


class _PiMessage(_Message):
    usage: _PiUsage = _PiUsage()
    call: str = Field("", alias="toolCallId")


class _PiLine(BaseModel):
    type: str
    message: _PiMessage | None = None


class _Function(BaseModel):
    name: str
    arguments: str


class _ToolCall(BaseModel):
    id: str
    function: _Function


class _MiniUsage(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0


class _MiniResponse(BaseModel):
    usage: _MiniUsage | None = None


class _MiniExtra(BaseModel):
    response: _MiniResponse | str | None = None


class _MiniMessage(_Message):
    role: Literal["system", "user", "assistant", "tool", "exit"]
    extra: _MiniExtra = _MiniExtra()
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str = ""


class _Trajectory(BaseModel):
    messages: list[_MiniMessage]


def _foreign(path: Path) -> list[list[Step]]:
    text, place = read_text(path), ""
    try:
        try:
            whole = json.loads(text)
        except ValueError:
            whole = None
        if isinstance(whole, list) or (isinstance(whole, dict) and "messages" in whole):
            trajectory = _Trajectory.model_validate(whole if isinstance(whole, dict) else {"messages": whole})
            return [list(_mini_swe_agent(trajectory))]
        parts: list[list[_PiMessage]] = [[]]
        for number, line in enumerate(text.split("\n"), start=1):
            place = f"line {number}: "
            entry = _PiLine.model_validate(json.loads(line)) if line.strip() else _PiLine(type="blank")
            if entry.type == "compaction":
                parts.append([])  # After Pi's own compaction, a new context begins.
            if entry.message:
                parts[-1].append(entry.message)
        return [list(_pi(messages)) for messages in parts]
    except ValueError as problem:
        first = problem.errors()[0] if isinstance(problem, ValidationError) else None
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}" if first else "not JSON"
        raise BadInput(
            f"{path} is no Pi session or mini-swe-agent trajectory ({place}{cause}); name a whole one."
        ) from None


def _pi(messages: list[_PiMessage]) -> Iterator[Step]:
    arose: list[Item] = [System("")]
    calls: dict[str, Call] = {}
    finished = False
    for message in messages:
        usage = message.usage
        if message.role == "user":
            arose.append(User(message.text))
        elif message.role == "toolResult" and message.call in calls:
            arose.append(Result(calls[message.call], message.text))
        elif message.role == "assistant" and (message.content or usage.output):
            blocks = (block for block in message.content if block.type == "toolCall")
            calls = {block.id: Call(block.id, block.name, _json(block.arguments)) for block in blocks}
            sent = usage.input + usage.cache_read + usage.cache_write
            yield Step(tuple(arose), Reply(message.text, tuple(calls.values())), sent, usage.output, finished)
            # Pi has no plan. A reply with no call hands the turn back to the person, which ends a piece of work.
            arose, finished = [], not calls


def _mini_swe_agent(trajectory: _Trajectory) -> Iterator[Step]:
    arose: list[Item] = []
    calls: dict[str, Call] = {}
    for message in trajectory.messages:
        text = message.text
        if message.role == "assistant":
            calls = {
                call.id: Call(call.id, call.function.name, call.function.arguments) for call in message.tool_calls or []
            }
            if not calls and (block := re.search(r"```\w*bash\w*\n(.*)\n```", text, re.DOTALL)):
                calls, text = {"": Call("", "bash", _json({"command": block[1]}))}, text.replace(block[0], "")
            response = message.extra.response
            usage = (response.usage if isinstance(response, _MiniResponse) else None) or _MiniUsage()
            yield Step(tuple(arose), Reply(text, tuple(calls.values())), usage.prompt_tokens, usage.completion_tokens)
            arose = []
        elif message.tool_call_id in calls:
            arose.append(Result(calls.pop(message.tool_call_id), text))
        else:
            arose.append(System(text) if message.role == "system" else User(text))


def _json(arguments: object) -> str:
    return json.dumps(arguments, ensure_ascii=False, separators=(",", ":")).encode(errors="replace").decode()
