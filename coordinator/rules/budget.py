"""Keeps a run within its budget.

A model request is granted only if its worst-case cost fits beside what has been spent and what the open grants reserve.
"""

from collections.abc import Iterator

from evidence_board import events as ev
from evidence_board.state.run_state import CHILD_RUNS, RunState


def grant(state: RunState) -> Iterator[ev.Granted]:
    ledger, budget = state.ledger, state.spendable
    if not ledger.waiting:
        return
    committed, busy = ledger.committed_usd, bool(ledger.open)
    for request in ledger.waiting.values():
        # Child runs also measure the baseline before the start, and the champion after the stop, which is also
        # when the breaker works.
        if request.author not in (CHILD_RUNS, state.breakers_name) and (state.stopping or not state.started):
            continue
        if budget is None or (request.usd is not None and committed + request.usd <= budget):
            committed, busy = committed + (request.usd or 0.0), True
            yield ev.Granted(id=f"granted:{request.id}", request=request.id)
        elif busy and request.usd is not None and not state.can_never_grant(request.usd):
            return  # It may fit once the open grants settle. Smaller ones must not overtake it for ever.


def out_of_money(state: RunState) -> bool:
    """Return whether the budget has stopped the run.

    That is so when no grant is open, no request fits, and no agent is still at work on what it has paid for.
    """
    ledger = state.ledger
    if not ledger.waiting or ledger.open or next(grant(state), None):
        return False
    asking = {request.author for request in ledger.waiting.values()}
    at_work = {name for name, agent in state.agents.items() if agent.works_on_the_task and not agent.stopped}
    return bool(at_work) and at_work <= asking


def no_money_for_a_child(state: RunState) -> bool:
    """Return whether a child run is asked for that the budget can never pay for. No job can then be done."""
    waiting = state.ledger.waiting.values() if state.plan.child_runs else ()
    return any(asked.author == CHILD_RUNS and state.can_never_grant(asked.usd) for asked in waiting)
