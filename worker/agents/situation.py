"""Tells an agent what the run has left, and warns it before the end.

These words are only ever added to a conversation, so they never void the provider's cache.
"""

import math
import time
from collections import deque
from itertools import pairwise
from statistics import median_low

from evidence_board.events import Outlook
from evidence_board.state.board import counted
from evidence_board.state.run_state import RunState
from tasks.units import show_duration
from worker.runtime.agent_context import AgentContext

LAST_TURNS = 3
"""An agent is warned when the time or the money is enough for about this many more turns."""
_REPORTS = 4
"""It hears what is left each time that another of this many equal parts of the run is used up."""
LAST_CALL = "It is about to end: submit any gain now, and start only what you can submit in your next turn."


def what_is_left(agent: AgentContext) -> str:
    state, budget = agent.state, agent.state.spendable
    parts = [show_duration(max(round(agent.seconds_left), 0))]
    if budget and state.plan.agents.cost_is_known and agent.record.role == "member":
        turns = _turns_of_money(agent)
        share = f", which buys you about {counted(int(turns), 'turn')}" if turns < math.inf else ""
        parts.append(f"${max(budget - state.ledger.sunk_usd, 0):.2f} for {counted(_spenders(state), 'agent')}{share}")
    if state.evaluations_left < math.inf:
        parts.append(counted(max(int(state.evaluations_left), 0), "evaluation"))
    return f"The run has left: {'; '.join(parts)}."


def what_proof_takes(state: RunState) -> str:
    """Say how small a gain can be proved, and what an evaluation and a verdict cost."""
    if not (outlook := state.baseline and state.baseline.outlook):
        return ""
    proof = "Any gain can be proved."
    if outlook.smallest_gain:
        together = " Smaller ones are proved together with others." if state.is_noisy else ""
        proof = f"A gain from about {outlook.smallest_gain:.1%} can be proved.{together}"
    if children := state.plan.child_runs:
        return f"{proof} Evaluations and verdicts cost up to ${children.budget:g} of the budget for each run of a case."
    return f"{proof} Evaluations and verdicts cost no money. {_time_of_a_verdict(state, outlook)}"


def _time_of_a_verdict(state: RunState, outlook: Outlook) -> str:
    seconds, timing = outlook.seconds, state.timing
    if (verdicts := state.durations.get("verdict")) and any(verdicts.counts):
        takes = f"about {show_duration(verdicts.seconds / sum(verdicts.counts))}"
    elif outlook.verdicts:
        each = [f"{show_duration(time)} for a gain of {gain:.0%}" for gain, time in outlook.verdicts]
        takes = f"about {' and '.join(each)}, or longer while others use the machine"
    elif state.is_noisy:
        takes = "long, since the score is very noisy"
    else:
        runs = outlook.cases * (seconds["command"] + seconds.get("judge", 0))
        takes = f"about {show_duration(seconds.get('build', 0) + seconds.get('check', 0) + runs)}"
    if timing and timing.way != "one_core":
        return f"A verdict takes {takes}. Your commands pause for its runs, because {timing.why}."
    return f"A verdict takes {takes}, and you can work meanwhile."


def _spenders(state: RunState) -> int:
    return max(sum(agent.role == "member" and not agent.stopped for agent in state.agents.values()), 1)


def _turns_of_money(agent: AgentContext) -> float:
    """Estimate the turns that the agent can still pay for. The last request's worst case must fit the budget too."""
    state = agent.state
    if not state.spendable or not agent.turn_usd:
        return math.inf
    usable = max(state.spendable - state.ledger.sunk_usd - agent.reserved_usd, 0)
    return usable / (_spenders(state) * max(agent.turn_usd, state.ledger.spent_usd / state.ledger.requests))


class Reminders:
    """Decides when an agent next hears what is left."""

    def __init__(self, agent: AgentContext) -> None:
        self._agent, self._parts_left = agent, self._count_parts_left(agent)
        self._turn_ends = deque([time.monotonic()], maxlen=6)
        self._warned = False

    def after_a_turn(self) -> str:
        """Return what the agent should hear now, which is mostly nothing."""
        agent, ends = self._agent, self._turn_ends
        ends.append(time.monotonic())
        turns = [later - earlier for earlier, later in pairwise(ends)]
        turn_seconds = (
            median_low(turns) if len(turns) > 1 else 0
        )  # The first, in which it thinks, is often the longest.
        is_late = agent.seconds_to_last_call <= 0 or agent.seconds_left <= LAST_TURNS * turn_seconds
        was_warned, self._warned = self._warned, is_late or _turns_of_money(agent) <= LAST_TURNS
        before, self._parts_left = self._parts_left, self._count_parts_left(agent)
        if self._warned and not was_warned:
            return f"{what_is_left(agent)} {LAST_CALL}"
        return what_is_left(agent) if self._parts_left < before else ""

    @staticmethod
    def _count_parts_left(agent: AgentContext) -> int:
        state = agent.state
        shares = [agent.seconds_left / state.plan.time]
        if state.spendable:
            shares.append(1 - state.ledger.sunk_usd / state.spendable)
        if state.plan.max_evaluations:
            shares.append(state.evaluations_left / state.plan.max_evaluations)
        return max(math.ceil(min(shares) * _REPORTS), 1)
