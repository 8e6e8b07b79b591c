"""Describes a run in plain lines, one for each event that a person should hear of."""

from evidence_board import events as ev
from evidence_board.results.account import caveat_in
from evidence_board.results.profiles import show_shares
from evidence_board.state.board import SHORT_ID, counted, show_gain, show_trust
from evidence_board.state.deadlines import grace, latest_end, planned_end, search_time, time_for_trimming
from evidence_board.state.ideas import show_ideas
from evidence_board.state.ledger import WAITS_THAT_MATTER
from evidence_board.state.run_state import RunState
from tasks.units import show_duration
from waggle.text.activity import QUIET, show_absence, show_waiting_for
from waggle.text.merge_queue import show_end, show_queue, show_under_way
from waggle.text.summary import ADVICE, show_prospects, show_score, show_spent, show_stop, show_swarm, show_work

_ERRORS_SHOWN = 3
_IDEAS_SIZE = 2000
_NEVER_TOLD = {ev.EvaluationRequested, ev.JobStarted, ev.GrantRequested, ev.Granted, ev.Relayed}
"""They make up much of a long log, so they are not tried against every case."""


def line_for(state: RunState, event: ev.Event) -> str | None:
    """Return the event's line, or None if it has none. Call this after the event has been applied to `state`."""
    if type(event) in _NEVER_TOLD:
        return None
    text = _tell(state, event)
    if not text:
        return text
    return _stamped(state, state.last_time, text)


def progress_report(state: RunState, now: float) -> str:
    """Return the periodic progress report for output that has no live panel."""
    spent, ledger = "", state.ledger
    if ledger.requests:
        usd = "" if ledger.unpriced else f", {show_spent(ledger.spent_usd, ledger.committed_usd)}"
        spent = f", {counted(ledger.requests, 'request')}{usd}"
    work = f"{show_work(state.evaluated, state.submitted)}, {counted(state.promotions, 'promotion')}{spent}"
    stuck = state.started is None or state.absent or now - state.last_time > QUIET
    more = [f"queue: {queue}" if (queue := show_queue(state)) else "", *show_under_way(state)]
    ends = show_end(state, now) if any(more) or state.stopping else ""
    return _stamped(state, now, "\n".join(filter(None, [show_waiting_for(state) if stuck else work, *more, ends])))


def _tell(state: RunState, event: ev.Event) -> str | None:
    noisy = bool(state.baseline and state.baseline.noisy)
    match event:
        case ev.GrantSettled(paced=ev.Paced()) if (
            limit := state.ledger.rate_limits.get(event.model)
        ) and limit.waits == WAITS_THAT_MATTER:
            return f"Warning: {limit.describe(event.model)}"
        case ev.Baselined(outlook=ev.Outlook() as outlook):
            # `init` has said that nothing is held out, and the summary will. The rest may be worth stopping for.
            urgent = [f"Warning: {each}" for each in event.warnings if caveat_in(each).kind != "nothing_held_out"]
            return "\n".join([show_prospects(outlook), *urgent])
        case ev.Started() if state.baseline:
            baseline = show_score(state.baseline.score, noisy)
            return f"baseline {baseline}; starting {show_swarm(state.plan)}\n{_show_limits(state)}"
        case ev.Profiled() if event.snapshot == state.task.baseline:
            if event.profile is None:
                return f"no profile: {event.reason}"
            return show_shares(event.profile) if event.profile.samples else None
        case ev.AgentOrdered(role="reader"):
            return "a model reads the hot code once, and lists ideas for all agents"
        case ev.ReadingEnded(error="") | ev.Seeded():
            return "\n".join([f"{counted(len(event.ideas), 'idea')}:", *show_ideas(state.ideas.open(), _IDEAS_SIZE)])
        case ev.ReadingEnded():
            return f"the reading brought no ideas: {event.error}"
        case ev.Led():
            return f"the lead failed: {event.error}" if event.error else f"the lead says: {event.assessment}"
        case ev.Reassigned():
            return f"{event.agent} moves to group {event.group}"
        case ev.Reviewed():
            return f"review by {event.model}: {ADVICE[event.advice]}"
        case ev.Joined():
            return f"{event.author} joined group {event.group}"
        case ev.Resumed():
            return f"resumed; the champion has {show_score(state.champion.score, noisy)}\n{_show_limits(state)}"
        case ev.Waiting():
            return show_absence(state) if state.absent else "going on"
        case ev.Promoted() if verdict := state.champion.verdict:
            gain = f", {show_gain(verdict.gain)}" if verdict.gain else ""
            score = show_score(verdict.score, noisy)
            trust = show_trust(verdict.trust)
            return f"promoted {event.snapshot[:SHORT_ID]} {_show_origin(state)}: {score}{gain}{trust}"
        case ev.Revoked():
            return f"revoked {event.snapshot[:SHORT_ID]}, and {event.restores[:SHORT_ID]} is back: {event.reason}"
        case ev.Result(failure="behaviour"):
            is_an_agents_trial = isinstance(event, ev.Compared) and event.snapshot != state.champion.snapshot
            return None if is_an_agents_trial else f"refused {event.snapshot[:SHORT_ID]}: {event.reason}"
        case ev.AgentOrdered(role="breaker"):
            return "a model reads the champion's patch, and tries to break it"
        case ev.Result() if event is state.last_error and state.errors <= _ERRORS_SHOWN:
            return f"error, not held against {event.snapshot[:SHORT_ID]}: {event.reason}"
        case ev.Declined():
            return f"{event.author} declines the run: {event.reason}"
        case ev.AgentStopped(reason="fatal") if host := _declined_with(state, event):
            return f"{host} declines the run: {event.detail}"
        case ev.JobOrdered(kind="baseline") if failed := state.baseline:
            return f"the baseline fails on {failed.author}, so another verifier tries it"
        case ev.AgentStopped(reason="gave_up"):
            return f"{event.author} gave up: {event.detail}"
        case ev.AgentStopped(reason="done") if event.detail:
            return f"{event.author} retired: {event.detail}"
        case ev.GuestLost():
            return f"{event.agent} has fallen silent, and counts as gone"
        case ev.Hinted():
            return f"hint to {f'group {event.group}' if event.group else 'every group'}: {event.text}"
        case ev.Stopping(reason="time") if state.queue.waiting:
            return f"the time is up; the queue gets up to {show_duration(grace(state))} more to drain"
        case ev.Stopping() if state.started:
            return f"stopping, because {show_stop(event.reason)}"
        case ev.JobOrdered(kind="delivery"):
            return f"trimming the champion to a small patch, for up to {show_duration(time_for_trimming(state))}"
        case ev.JobOrdered(kind="sealed"):
            return "scoring the baseline and the champion on the sealed cases"
    return None


def _declined_with(state: RunState, event: ev.AgentStopped) -> str | None:
    """Return the agent's host, if this is the first of its agents to fail, and the run has other hosts."""
    host = state.agents[event.author].host if event.author in state.agents else None
    failed = [agent.stopped for agent in state.agents.values() if agent.host == host and agent.was_declined]
    return host if failed == [event] and len(state.hosts.served) > 1 else None


def _show_limits(state: RunState) -> str:
    if not (end := latest_end(state)):
        return ""
    planned, latest = (show_duration(round(each - state.clock_began)) for each in (planned_end(state), end))
    search = show_duration(search_time(state))
    return f"agents get {search}; with its proofs the run plans to end within {planned}, and by {latest} at the latest"


def _show_origin(state: RunState) -> str:
    changes = [state.queue.changes[name] for name in state.champion.changes]
    if not changes:
        return "with a change of a batch taken out, or put back"
    authors = ", ".join(dict.fromkeys(change.author or "" for change in changes))
    return f"with {len(changes)} changes proved together, by {authors}" if changes[1:] else f"by {authors}"


def _stamped(state: RunState, moment: float, text: str) -> str:
    """Put the run's clock before the text. Later lines are indented, so that no text can pass for an event's line."""
    clock = show_duration(max(round(moment - state.clock_began), 0)) if state.started else ""
    return f"{clock:>7}  " + text.rstrip().replace("\n", f"\n{'':>9}| ")
