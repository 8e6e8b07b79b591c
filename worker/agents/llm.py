"""The model agent: ask the model, run its tool calls, add the board's news, and ask again."""

from dataclasses import replace
from functools import cache, partial

from evidence_board import events as ev
from evidence_board.transcripts import System, User
from worker.agents import prompts
from worker.agents.subagents import Helpers
from worker.cells.tool import Cell
from worker.harness.mechanism import Tools
from worker.harness.pipeline import Pipeline
from worker.harness.profiles import PLAIN
from worker.models import BadReply, ModelClient
from worker.seat import GiveUp, Seat
from worker.session import Equipment, Session
from worker.site import Site
from worker.tools.delegating import Delegate
from worker.tools.desk import Desk, open_desk
from worker.tools.outcomes import news_for, wait_for_an_outcome

IDLE_TURNS = 6
"""In a row, without one tool call that worked."""
REFUSALS = 3
"""Conversations in a row that the provider ends, with nothing new tried."""
LAST_TURNS = 3
"""After the run's last evaluation."""
PATIENCE = 10.0
"""Seconds that `submit` waits. A quick outcome spares a turn, and a slow one must not hold the agent up."""


class Idle(Exception):
    pass


class ModelAgents:
    """The model agents of one run on one host."""

    def __init__(self, site: Site, model: ev.Model) -> None:
        plan, run = site.log.state.plan, site.log.run
        profile = plan.harness or PLAIN
        pipeline, client = Pipeline(profile), cache(partial(ModelClient, run=run, budget=plan.budget))
        reducer, advisor = (client(each) if each else None for each in (plan.reducer_model, plan.advisor_model))
        tools = {**pipeline.tools, **_extra_tools(profile)}
        self._usual = Equipment(profile, pipeline, tools, client(model), reducer, advisor)
        self._of_group = {group: replace(self._usual, client=client(each)) for group, each in plan.group_models.items()}
        self._system = System(prompts.system(site.task.spec, profile))

    async def work(self, seat: Seat) -> None:
        """A conversation that dries up or breaks is followed by a fresh one, for as long as that brings anything."""
        async with open_desk(seat) as desk:
            equipment, refusals = self._of_group.get(seat.group_number, self._usual), 0
            desk.helpers, desk.patience = Helpers(seat, equipment, self._system), PATIENCE
            while True:
                tried = len(seat.tried)
                head = self._system, User(prompts.opening(desk))
                try:
                    return await converse(desk, Session(equipment, desk, head, partial(prompts.facts, desk)))
                except Idle:
                    if len(seat.tried) == tried:
                        raise GiveUp(f"its model made no working tool call in {IDLE_TURNS} turns in a row") from None
                except BadReply as problem:
                    refusals = refusals + 1 if len(seat.tried) == tried else 0
                    if refusals == REFUSALS:
                        raise GiveUp(str(problem)) from None


def _extra_tools(profile: ev.Harness) -> Tools:
    return {**({"cell": Cell} if profile.cells else {}), **({"task": Delegate} if profile.subagents else {})}


async def converse(desk: Desk, session: Session) -> None:
    seat, idle, last_turns = desk.seat, 0, LAST_TURNS
    while last_turns:
        reply = await session.ask()
        worked = [await session.use(call) for call in reply.calls]
        idle = 0 if any(worked) else idle + 1
        if idle == IDLE_TURNS:
            raise Idle
        if not reply.calls:
            await wait_for_an_outcome(desk)  # An agent with nothing else to do need not pay for idle turns.
            session.tell(prompts.CARRY_ON)
        if news := await news_for(desk):
            session.tell(news)
        if seat.state.evaluations_left <= 0:
            last_turns -= 1
            session.tell(prompts.NO_EVALUATIONS)
