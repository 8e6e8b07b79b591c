"""Runs the model agent's loop: ask the model, run its tool calls, add the board's news, and ask again."""

import math
from dataclasses import replace
from functools import cache, partial

from evidence_board import events as ev
from evidence_board.transcripts import System, User
from worker.agents import briefing
from worker.agents.model.overflow import PromptTooLong
from worker.agents.model.reading import read_for_all, shared_beginning
from worker.agents.model.session import Session
from worker.agents.model.setup import ModelSetup
from worker.agents.model.subagents import SubagentStarter
from worker.agents.model.tune import Tune
from worker.agents.situation import Reminders
from worker.harness.pipeline import Pipeline
from worker.harness.profiles import PLAIN
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply
from worker.runtime.agent_context import AgentContext
from worker.runtime.errors import GiveUp
from worker.runtime.run_context import RunContext
from worker.runtime.workspace import Workspace, open_workspace
from worker.tools.cells.tool import Cell
from worker.tools.ideas import deal
from worker.tools.news import news_for, wait_for_news
from worker.tools.retire import Retire
from worker.tools.subagents import Delegate
from worker.tools.tool import Tool, Tools
from worker.tools.toolbox import offered

IDLE_TURNS = 6
"""A conversation ends after this many turns in a row without a tool call that worked."""
REFUSALS = 3
"""An agent gives up when the provider has ended this many conversations in a row, with nothing new tried."""
LAST_TURNS = 3
"""An agent gets this many turns after the run's last evaluation."""
PATIENCE = 10.0
"""`submit` waits this many seconds. A quick outcome spares a turn, and a slow one must not hold the agent up."""
_LONGEST_NAP = 120.0


class Idle(Exception):
    """The model has made no working tool call for `IDLE_TURNS` turns in a row."""


class ModelAgents:
    """Runs the model agents of one run on one host."""

    def __init__(self, run: RunContext, model: ev.Model) -> None:
        plan = run.log.state.plan
        profile = plan.harness or PLAIN
        pipeline, client = Pipeline(profile), cache(partial(ModelClient, run=run.log.run, budget=plan.budget))
        reducer, advisor = (client(each) if each else None for each in (plan.reducer_model, plan.advisor_model))
        tools = offered({**pipeline.tools, **_extra_tools(profile)}, plan)
        self._usual = ModelSetup(profile, pipeline, tools, client(model), reducer, advisor)
        self._of_group = {group: replace(self._usual, client=client(each)) for group, each in plan.group_models.items()}
        self._system = System(briefing.system(run.task.spec, profile))

    async def work(self, agent: AgentContext) -> None:
        """Run one agent.

        Follow an idle or broken conversation with a fresh one, for as long as that brings anything.
        """
        async with open_workspace(agent) as workspace:
            setup, refusals = self._of_group.get(agent.group_number, self._usual), 0
            if agent.record.role == "reader":
                return await read_for_all(workspace, setup, self._system)
            workspace.subagents, workspace.submit_timeout = SubagentStarter(agent, setup, self._system), PATIENCE
            has_room = True
            while True:
                tried = len(agent.tried)
                shared = await shared_beginning(workspace, setup) if has_room else []
                is_current = bool(shared) and agent.state.champion.snapshot == agent.state.start_snapshot
                head = self._system, *shared, User(await briefing.opening(workspace, knows_the_profile=is_current))
                session = Session(setup, workspace, head, facts=partial(briefing.facts, workspace), shared=len(shared))
                try:
                    return await converse(workspace, session)
                except PromptTooLong:
                    if not shared:
                        raise
                    has_room = False
                except Idle:
                    if len(agent.tried) == tried:
                        raise GiveUp(f"its model made no working tool call in {IDLE_TURNS} turns in a row") from None
                except BadReply as problem:
                    refusals = refusals + 1 if len(agent.tried) == tried else 0
                    if refusals == REFUSALS:
                        raise GiveUp(str(problem)) from None


def _extra_tools(profile: ev.Harness) -> Tools:
    tools: dict[str, type[Tool]] = {"tune": Tune, "retire": Retire}
    if profile.cells:
        tools["cell"] = Cell
    if profile.subagents:
        tools["task"] = Delegate
    return tools


async def converse(workspace: Workspace, session: Session) -> None:
    """Take turns until shortly after the run's evaluations are used up. Raise `Idle` if the model stops working."""
    agent = workspace.agent
    idle, last_turns, reminders = 0, LAST_TURNS, Reminders(agent)
    while last_turns:
        reply = await session.ask()
        idle = 0 if await session.use_all(reply.calls) else idle + 1
        if idle == IDLE_TURNS:
            raise Idle
        if not reply.calls:
            if idle > 1 or not (idea := await deal(agent)):
                # An agent with nothing else to do need not pay for idle turns. But a background command may never end.
                await wait_for_news(workspace, _LONGEST_NAP if workspace.background else math.inf)
                idea = ""
            session.tell(f"{briefing.CARRY_ON} {idea}".strip())
        if news := await news_for(workspace):
            session.tell(news)
        if agent.state.evaluations_left <= 0:
            last_turns -= 1
            session.tell(briefing.NO_EVALUATIONS)
        elif reminder := reminders.after_a_turn():
            session.tell(reminder)
