"""The model agent: ask the model, run its tool calls, add the board's news, and ask again."""

from pathlib import Path
from string import Template

from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelRequestPart,
    SystemPromptPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.tools import ToolDefinition

from evidence_board import events as ev
from evidence_board.board import SHORT_ID, digest
from worker.models import BadReply, ContextFull, ModelClient
from worker.seat import GiveUp, Seat
from worker.site import Site
from worker.tools.desk import Desk, open_desk
from worker.tools.toolbox import TOOLS, call

IDLE_TURNS = 6
"""In a row, without one tool call that worked."""
FAILED_STARTS = 3
LAST_TURNS = 3
"""After the run's last evaluation."""

_CARRY_ON = "The run is not over. Use the tools: look for the next gain, evaluate it, and submit it."
_NO_EVALUATIONS = "The run has no evaluations left. If you have a gain that is not submitted, submit it now."


class ModelAgents:
    """The model agents of one run on one host."""

    def __init__(self, site: Site, model: ev.Model) -> None:
        tools = [
            ToolDefinition(
                name=name, description=tool.description(), parameters_json_schema=tool.parameters(), strict=False
            )
            for name, tool in TOOLS.items()
        ]
        self._client = ModelClient(model, tools)
        self._system = _system_prompt(site)

    async def work(self, seat: Seat) -> None:
        async with open_desk(seat) as desk:
            failed_starts = 0
            while True:
                messages: list[ModelMessage] = [
                    ModelRequest([SystemPromptPart(self._system), UserPromptPart(_opening(desk))])
                ]
                try:
                    return await self._converse(desk, messages)
                except (ContextFull, BadReply) as problem:
                    # The files, the plan and the board are still there, so a new conversation loses little.
                    failed_starts = failed_starts + 1 if len(messages) == 1 else 0
                    if failed_starts == FAILED_STARTS:
                        raise GiveUp(str(problem) or "the first prompt does not fit the model's context") from None

    async def _converse(self, desk: Desk, messages: list[ModelMessage]) -> None:
        seat, idle, last_turns = desk.seat, 0, LAST_TURNS
        while last_turns:
            reply = await self._client.ask(seat, messages)
            parts: list[ModelRequestPart] = []
            idle += 1
            for asked in reply.tool_calls:
                answer = await call(desk, asked.tool_name, asked.args)
                parts.append(ToolReturnPart(asked.tool_name, answer.text, asked.tool_call_id))
                idle = 0 if answer.worked else idle
            if idle == IDLE_TURNS:
                raise GiveUp(f"the model made no working tool call in {IDLE_TURNS} turns; it may not support tools")
            notes = [] if parts else [_CARRY_ON]
            if news := [entry for entry in seat.news() if entry.author != seat.name]:
                notes.append(f"News on your board:\n{digest(news)}")
            if seat.state.evaluations_left <= 0:
                last_turns -= 1
                notes.append(_NO_EVALUATIONS)
            messages += [reply] if reply.parts else []
            messages.append(ModelRequest([*parts, *([UserPromptPart("\n\n".join(notes))] if notes else [])]))


def _prompt(file: str) -> Template:
    return Template(Path(__file__).with_name(file).read_text(encoding="utf-8"))


def _system_prompt(site: Site) -> str:
    """The same bytes for every agent of the run, so that they share the provider's cache."""
    spec = site.task.spec
    steps = {
        "Set up by": spec.run.setup,
        "Built by": spec.run.build,
        "Run by": spec.run.command,
        "A submission must pass": spec.run.check,
    }
    return _prompt("system.md").substitute(
        name=spec.name,
        description=spec.description,
        goal=spec.metric.goal,
        metric=spec.metric.name,
        editable=", ".join(spec.editable),
        commands="\n".join(
            [f"{step}: `{command}`" for step, command in steps.items() if command]
            + [f"Limit: {name} {bound}" for name, bound in spec.limits.items()]
            + [f"It may take {spec.run.timeout:g} s for each case."]
        ),
    )


def _opening(desk: Desk) -> str:
    seat, state = desk.seat, desk.seat.state
    seat.news()

    def scored(snapshot: str) -> str:
        return "not evaluated" if (score := state.dev_score(snapshot)) is None else f"dev score {score:.8g}"

    files = sorted(seat.site.task.workspace)
    return _prompt("opening.md").substitute(
        agent=seat.name,
        group=seat.group_number,
        direction=seat.direction,
        snapshot=desk.parent[:SHORT_ID],
        score=scored(desk.parent) + (", and any edits that you made since" if desk.used else ""),
        champion=state.champion.snapshot[:SHORT_ID],
        champion_score=scored(state.champion.snapshot),
        files=", ".join(files[:50]) + (f", and {len(files) - 50} more" if len(files) > 50 else ""),
        plan="".join(f"Your plan, step {number}: {step}\n" for number, step in enumerate(desk.plan, start=1)),
        board=digest(seat.group.board[-500:]) or "(empty)",
    )
