"""Orders comparisons of behaviour, and the breaker, so that the champion has met every witness before it is final."""

from collections.abc import Iterator

from coordinator.rules.placement import Presence
from evidence_board import events as ev
from evidence_board.state.deadlines import breaking_ends, champion_is_final
from evidence_board.state.run_state import RunState


def order_comparisons(state: RunState) -> Iterator[ev.JobOrdered]:
    """Order those that agents have asked for, and the champion's if there is something that it has not met."""
    wanted = dict(state.witnesses.requested_at)
    if since := champion_must_meet(state):
        wanted.setdefault(state.champion.snapshot, since)
    under_way = {job.snapshot for job in state.jobs.values() if job.kind == "behaviour"} if wanted else set()
    for snapshot, since in wanted.items():
        if snapshot not in under_way:
            # A stop drops the open jobs of this kind, so one that is ordered after it needs another id.
            name = f"job:behaviour:{snapshot}:{since}:{state.reopenings}:{bool(state.stopping)}"
            yield ev.JobOrdered(id=name, kind="behaviour", snapshot=snapshot)


def champion_must_meet(state: RunState) -> int:
    """Return the position of the latest thing that the champion has not met, or 0.

    A program takes a whole search, so the champion meets those only at the end.
    """
    witnesses = state.witnesses
    since = max(witnesses.found_at, witnesses.written_at if state.stopping else 0)
    return since if state.promotions and not witnesses.is_compared(state.champion.snapshot, since) else 0


def may_be_revoked_too(state: RunState) -> bool:
    """Return whether the champion came back because of a witness, and has not met that yet.

    The queue waits meanwhile, or the changes that were revoked would be blamed for what this champion does.
    """
    if not (state.revocations and state.promotions and state.revocations[-1].snapshot in state.witnesses.refused):
        return False
    return not state.witnesses.is_compared(state.champion.snapshot, state.revocations[-1].seq)


def order_breaker(state: RunState, now: float, presence: Presence) -> Iterator[ev.AgentOrdered | ev.Placed]:
    if not _awaits_breaker(state, now, presence):
        return
    name = state.breakers_name
    if state.breaker is None:
        yield ev.AgentOrdered(id=f"agent:{name}", agent=name, group=0, role="breaker")
    elif state.breaker.host is None:
        host = min(state.hosts.willing(presence.hosts))
        yield ev.Placed(id=f"placed:{name}:1", agent=name, host=host, placement=1)


def _awaits_breaker(state: RunState, now: float, presence: Presence) -> bool:
    assert state.stopping
    hosts = state.hosts.willing(presence.hosts)
    if state.user_stop or state.stopping.reason == "error" or not hosts or now >= champion_is_final(state):
        return False
    if (breaker := state.breaker) is None:
        behaviour = state.behaviour_of(state.champion.snapshot)
        # A program can only make calls, so it is of no use where none could be recorded.
        return bool(state.plan.breaker_share and state.promotions and behaviour and behaviour.calls)
    is_lost = breaker.placement > 0 and breaker.host not in hosts
    return not (breaker.stopped or is_lost) and now < breaking_ends(state)


def awaits_behaviour(state: RunState, now: float, presence: Presence) -> bool:
    """Return whether a run that has stopped should wait before it takes the champion as final."""
    must_meet = champion_must_meet(state) and now < champion_is_final(state)
    return bool(must_meet) or _awaits_breaker(state, now, presence)
