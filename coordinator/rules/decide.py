"""Decides which events are outstanding, from the state, the time and the processes that are alive. It does no I/O.

Every event gets an id that follows from its cause, so appending one twice is harmless. The events of one decision do
not depend on each other, so they may reach the log in any order.
"""

from collections.abc import Iterator

from coordinator.rules.analyses import awaits_analyses, order_analyses
from coordinator.rules.behaviour import order_comparisons
from coordinator.rules.budget import grant
from coordinator.rules.evaluations import order_evaluations
from coordinator.rules.lead import awaits_first_directions, order_lead
from coordinator.rules.merge_queue import advance_queue, change_champion, settle_included
from coordinator.rules.placement import Presence, note_absence, note_lost_guests, place
from coordinator.rules.reading import awaits_reading, order_reader, seed_ideas
from coordinator.rules.relay import relay
from coordinator.rules.shift_effort import shift_effort
from coordinator.rules.stalled_groups import move_stalled_groups
from coordinator.rules.stopping import is_draining, reason_to_stop, wind_down
from evidence_board import events as ev
from evidence_board.state.run_state import POLISHER, RunState


def decide(state: RunState, now: float, presence: Presence) -> list[ev.CoordinatorEvent]:
    """Return the events that the coordinator should append now."""
    return [event for event in _outstanding(state, now, presence) if event.id not in state.seen]


def _outstanding(state: RunState, now: float, presence: Presence) -> Iterator[ev.CoordinatorEvent]:
    if state.finished:
        return
    if succession := change_champion(state):
        # This goes alone, because whatever else is outstanding may depend on who the champion is.
        yield succession
        return
    if included := list(settle_included(state)):
        yield from included
        return
    yield from note_absence(state, presence)
    if state.stopping:
        yield from _while_stopping(state, now, presence)
    elif state.started is None:
        yield from _before_the_start(state, now, presence)
    else:
        yield from _while_running(state, now, presence)


def _before_the_start(state: RunState, now: float, presence: Presence) -> Iterator[ev.CoordinatorEvent]:
    yield from grant(state)
    if stop := reason_to_stop(state, now, presence):
        yield stop
        return
    yield from order_analyses(state)
    if (failed := state.baseline) and failed.score is None:
        # The fault may be that verifier's, so each of the others gets a try.
        if state.verifiers.willing(presence.verifiers):
            name = f"job:baseline:{state.reopenings}:{failed.seq}"
            yield ev.JobOrdered(id=name, kind="baseline", snapshot=state.task.baseline)
    elif state.baseline is None:
        yield ev.JobOrdered(id=f"job:baseline:{state.reopenings}", kind="baseline", snapshot=state.task.baseline)
    elif state.queue.waiting or state.evaluation_requests:
        # An earlier run's champion is judged first, since the groups are to begin with it.
        yield from advance_queue(state, now, presence.machines)
        yield from order_evaluations(state, presence.machines)
    elif presence.hosts and not awaits_analyses(state, now, state.baseline):
        yield ev.Started(id="started")


def _while_running(state: RunState, now: float, presence: Presence) -> Iterator[ev.CoordinatorEvent]:
    if stop := reason_to_stop(state, now, presence):
        yield stop
        return
    if placements := list(place(state, presence)):
        # These go alone, so that nothing is granted to an agent that is being moved.
        yield from placements
        return
    yield from note_lost_guests(state, now, presence)
    yield from order_lead(state)
    yield from order_reader(state)
    if not (awaits_first_directions(state, now) or awaits_reading(state, now)):
        yield from list(seed_ideas(state)) or _order_members(state)
    yield from advance_queue(state, now, presence.machines)
    yield from order_evaluations(state, presence.machines)
    yield from order_analyses(state)
    yield from order_comparisons(state)
    yield from grant(state)
    if state.plan.board:
        yield from relay(state, now)
        yield from move_stalled_groups(state)
        yield from shift_effort(state)


def _while_stopping(state: RunState, now: float, presence: Presence) -> Iterator[ev.CoordinatorEvent]:
    yield from grant(state)
    if state.sealed:
        yield from order_analyses(state)
    if steps := list(wind_down(state, now, presence)):
        yield from steps
    elif not state.queue_is_closed:
        yield from order_comparisons(state)
        if is_draining(state, now):
            yield from advance_queue(state, now, presence.machines)


def _order_members(state: RunState) -> Iterator[ev.AgentOrdered]:
    groups, size = len(state.plan.directions), state.plan.group_size
    for number in range(1, state.plan.tuners + 1):
        yield ev.AgentOrdered(id=f"agent:{POLISHER}{number}", agent=f"{POLISHER}{number}", group=1, role="polisher")
    if state.members_ordered >= groups * size:
        return
    for member in range(1, size + 1):
        for group in range(1, groups + 1):
            yield ev.AgentOrdered(id=f"agent:g{group}-a{member}", agent=f"g{group}-a{member}", group=group)
