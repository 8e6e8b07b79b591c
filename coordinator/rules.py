"""The coordinator's rules: from the state, the time and who is present to the events that are outstanding. No I/O.

Every event gets an id that follows from its cause, so appending one twice is harmless. The events of one decision do
not depend on each other, so they may reach the log in any order.
"""

from collections.abc import Iterator

from coordinator.archive import move_stalled_groups
from coordinator.effort import shift_effort
from coordinator.grants import grant
from coordinator.merge_queue import advance_queue, change_champion
from coordinator.placement import Presence, note_absence, place
from coordinator.relay import relay
from coordinator.stopping import reason_to_stop, wind_down
from evidence_board import events as ev
from evidence_board.state import LEAD, RunState

OPENING = 60.0
"""Seconds, and a quarter of the run at most, that the groups wait for the lead's first directions."""


def decide(state: RunState, now: float, presence: Presence) -> list[ev.Ruling]:
    return [event for event in _outstanding(state, now, presence) if event.id not in state.seen]


def _outstanding(state: RunState, now: float, presence: Presence) -> Iterator[ev.Ruling]:
    if state.finished:
        return
    if succession := change_champion(state):
        # Alone, because whatever else is outstanding may depend on who the champion is.
        yield succession
        return
    yield from note_absence(state, presence)
    if state.stopping or not state.started:
        yield from grant(state)
    if state.stopping:
        if steps := list(wind_down(state, now)):
            yield from steps
        elif not state.sealing:
            yield from advance_queue(state, now, presence.machines)
    elif stop := reason_to_stop(state, now):
        yield stop
    elif state.baseline is None:
        yield ev.JobOrdered(id=f"job:baseline:{state.leg}", kind="baseline", snapshot=state.task.baseline)
    elif state.started is None and (state.queue.waiting or state.wanted):
        yield from advance_queue(state, now, presence.machines)  # The inheritance, which the groups begin with.
        yield from order_evaluations(state, presence.machines)
    elif state.started is None:
        yield from [ev.Started(id="started")] if presence.hosts else []
    elif placements := list(place(state, presence)):
        # Alone, so that nothing is granted to an agent that is being moved.
        yield from placements
    else:
        yield from order_agents(state, now)
        yield from advance_queue(state, now, presence.machines)
        yield from order_evaluations(state, presence.machines)
        yield from grant(state)
        if state.plan.board:
            yield from relay(state, now)
            yield from move_stalled_groups(state)
            yield from shift_effort(state)


def order_agents(state: RunState, now: float) -> Iterator[ev.AgentOrdered]:
    plan, lead = state.plan, state.agents.get(LEAD)
    if plan.lead_model:
        yield ev.AgentOrdered(id=f"agent:{LEAD}", agent=LEAD, group=0)
    opening = plan.lead_model and not (state.led or (lead and lead.stopped))
    groups, size = len(plan.directions), plan.group_size
    if state.staff < groups * size and not (opening and now - state.clock_began < min(OPENING, plan.time / 4)):
        for member in range(1, size + 1):
            for group in range(1, groups + 1):
                yield ev.AgentOrdered(id=f"agent:g{group}-a{member}", agent=f"g{group}-a{member}", group=group)


def order_evaluations(state: RunState, machines: int) -> Iterator[ev.JobOrdered]:
    left = state.evaluations_left
    if state.is_noisy and state.queue.open_batches("verdict") and not state.plan.children:
        # Timed runs take turns. On a machine with many cores, the verdict would get one turn in many.
        left = min(left, machines - sum(job.kind == "evaluation" for job in state.jobs.values()))
    for snapshot, requests in state.wanted.items():
        job = f"job:{requests[0].id}"
        if job not in state.seen and left > 0:
            left -= 1
            yield ev.JobOrdered(id=job, kind="evaluation", snapshot=snapshot, against=requests[0].against)
