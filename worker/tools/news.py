"""Collects what has happened since an agent's last turn, and lets it wait for that at no cost."""

import math
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Annotated

import anyio
from pydantic import Field

from evidence_board.concurrency import task_group
from evidence_board.events import is_better
from evidence_board.state.board import SHORT_ID, Entry, digest
from worker.runtime.agent_context import AgentContext
from worker.runtime.workspace import ToolError, Workspace
from worker.tools.ideas import tell_new_ideas
from worker.tools.outcomes import tell_coverage, tell_outcome, tell_place, unheard
from worker.tools.shell import tell_background
from worker.tools.tool import Output, Tool

BOARD_NEWS = "News on your board:"


async def news_for(workspace: Workspace) -> str:
    """Return what has become of the agent's submissions and background commands, and what others have posted."""
    agent = workspace.agent
    told = [f"Your submission {await tell_outcome(workspace, change)}" for change in unheard(workspace)]
    told += [
        tell_background(workspace, number) for number, each in [*workspace.background.items()] if each.ended.is_set()
    ]
    told += [*tell_coverage(workspace), *tell_new_ideas(workspace)]
    if entries := _worth_telling(agent, [entry for entry in agent.news() if entry.author != agent.name]):
        told.append(f"{BOARD_NEWS}\n{digest(entries)}")
    return "\n\n".join(told)


def _worth_telling(agent: AgentContext, entries: Sequence[Entry]) -> list[Entry]:
    """Leave out other agents' evaluations, which are most of a board, except the best one if it beats the champion."""
    state, best = agent.state, None
    to_beat = state.dev_score(state.champion.snapshot)
    for entry in entries:
        if entry.kind != "evaluation" or entry.score is None:
            continue
        if to_beat is None or is_better(entry.score, to_beat, state.task.goal):
            best, to_beat = entry, entry.score
    return [entry for entry in entries if entry.kind != "evaluation" or entry.why or entry is best]


def _awaits_an_outcome(workspace: Workspace) -> bool:
    return not all(workspace.agent.state.queue.changes[name].outcome for name in workspace.outcomes_told)


async def wait_for_news(workspace: Workspace, seconds: float = math.inf) -> None:
    """Wait until a submission has an outcome, or a background command ends. Return at once if neither is under way.

    An agent that waits for a command is woken in time to submit what it has.
    """
    agent = workspace.agent
    waits: list[Callable[[], Awaitable[object]]] = [each.ended.wait for each in workspace.background.values()]
    if waits and agent.seconds_to_last_call > 0:
        seconds = min(seconds, agent.seconds_to_last_call)
    if unheard(workspace) or _awaits_an_outcome(workspace):
        waits.append(partial(agent.run.log.until, lambda _: unheard(workspace) or not _awaits_an_outcome(workspace)))

    async def end_after(wait: Callable[[], Awaitable[object]]) -> None:
        await wait()
        tasks.cancel_scope.cancel()

    with anyio.move_on_after(min(seconds, workspace.longest_wait)):
        async with task_group() as tasks:
            for wait in waits:
                tasks.start_soon(end_after, wait)


class Wait(Tool):
    """Wait, at no cost, until a background command ends or a submission has an outcome, for at most `seconds`. It shows
    what such commands have printed, and a verdict's progress. `stop` instead ends the one with that number."""

    seconds: Annotated[float, Field(ge=0)] = math.inf
    stop: int | None = None

    async def run(self, workspace: Workspace) -> Output:
        if self.stop is None:
            await wait_for_news(workspace, self.seconds)
        elif running := workspace.background.get(self.stop):
            running.scope.cancel()
            await running.ended.wait()
        else:
            raise ToolError(f"no background command {self.stop} is running")
        told = [f"Your submission {await tell_outcome(workspace, change)}" for change in unheard(workspace)]
        told += [tell_background(workspace, number) for number in [*workspace.background]]
        state = workspace.agent.state
        told += [
            f"Your submission {change.snapshot[:SHORT_ID]} is still in the queue: {tell_place(state, change)}."
            for name in workspace.outcomes_told
            if not (change := state.queue.changes[name]).outcome
        ]
        return Output("\n\n".join(told)) if told else Output("Nothing of yours is under way.", worked=False)
