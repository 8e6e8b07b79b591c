"""The coordinator's rules: from the state and the time to the events that are outstanding. No I/O.

Every event gets an id that follows from its cause, so appending one twice is harmless.
"""

from collections.abc import Iterator

from coordinator.grants import grant
from coordinator.relay import move_stalled_groups, relay
from coordinator.stopping import SEALED_JOB, reason_to_stop, wind_down
from evidence_board import events as ev
from evidence_board.state import RunState

BASELINE_JOB = "job:baseline"


def decide(state: RunState, now: float) -> list[ev.Event]:
    return [event for event in _outstanding(state, now) if event.id not in state.seen]


def _outstanding(state: RunState, now: float) -> Iterator[ev.Event]:
    if state.finished:
        return
    if promotion := next(promote(state), None):
        # Alone, because whatever else is outstanding may depend on who the champion is.
        yield promotion
    elif state.stopping:
        if steps := list(wind_down(state, now)):
            yield from steps
        elif SEALED_JOB not in state.seen:
            yield from order_verdicts(state)
    elif stop := reason_to_stop(state, now):
        yield stop
    elif state.baseline is None:
        yield ev.JobOrdered(id=BASELINE_JOB, kind="baseline", snapshot=state.task.baseline)
    else:
        yield ev.Started(id="started")
        yield from order_agents(state)
        yield from order_verdicts(state)
        yield from order_evaluations(state)
        yield from grant(state)
        yield from relay(state, now)
        yield from move_stalled_groups(state)


def order_agents(state: RunState) -> Iterator[ev.AgentOrdered]:
    groups, size = len(state.plan.directions), state.plan.group_size
    if len(state.agents) < groups * size:
        for member in range(1, size + 1):
            for group in range(1, groups + 1):
                yield ev.AgentOrdered(id=f"agent:g{group}-a{member}", agent=f"g{group}-a{member}", group=group)


def promote(state: RunState) -> Iterator[ev.Promoted]:
    champion = state.champion.snapshot
    for snapshot in state.submissions if SEALED_JOB not in state.seen else ():
        verdict = state.verdicts.get(snapshot)
        if verdict and verdict.outcome == "better" and verdict.against == champion:
            yield ev.Promoted(id=f"promoted:{snapshot}", snapshot=snapshot, replaces=champion)


def order_verdicts(state: RunState) -> Iterator[ev.JobOrdered]:
    """Each unsettled submission meets the current champion, also if it has beaten one that was since replaced."""
    trial = state.trials
    for snapshot, submissions in state.submissions.items():
        job = f"job:{submissions[0].id}:{state.promotions}"
        if job not in state.seen:
            trial += 1
            yield ev.JobOrdered(id=job, kind="verdict", snapshot=snapshot, against=state.champion.snapshot, trial=trial)


def order_evaluations(state: RunState) -> Iterator[ev.JobOrdered]:
    left = state.evaluations_left
    for snapshot, requests in state.wanted.items():
        job = f"job:{requests[0].id}"
        if job not in state.seen and left > 0:
            left -= 1
            yield ev.JobOrdered(id=job, kind="evaluation", snapshot=snapshot)
