"""The fold from events to state. The live run, the coordinator's rules and every later view use this one."""

from collections.abc import Iterable

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.board import Entry, describe_evaluation, describe_verdict
from evidence_board.errors import Damage
from evidence_board.state import RECENT_FINDINGS, Agent, Champion, Group, Ledger, RunState


def fold(events: Iterable[ev.Event]) -> RunState:
    remaining = iter(events)
    state = begin(next(remaining, None))
    for event in remaining:
        apply(state, event)
    return state


def begin(event: ev.Event | None) -> RunState:
    if not isinstance(event, ev.Opened):
        raise Damage("the log does not begin with an `opened` event")
    return RunState(event, Champion(event.task.baseline, None), {event.id}, event.time)


def apply(state: RunState, event: ev.Event) -> None:
    """Advance the state in place. An event that is repeated, or that comes too late to matter, changes nothing."""
    if event.id in state.seen or state.finished:
        return
    state.seen.add(event.id)
    state.last_time = max(state.last_time, event.time)
    match event:
        case ev.Result():
            _answer_job(state, event)
        case ev.JobOrdered():
            _order_job(state, event)
        case ev.JobStarted() if event.job in state.jobs:
            state.running.add(event.job)
        case ev.Granted() | ev.GrantRequested() | ev.GrantSettled():
            _account(state.ledger, event)
        case ev.Started():
            state.started = event
        case ev.AgentOrdered():
            state.agents[event.agent] = Agent(event.group)
            state.groups.setdefault(event.group, Group(state.task.baseline, state.dev_score(state.task.baseline)))
        case ev.Promoted() if event.replaces == state.champion.snapshot and event.snapshot in state.submissions:
            _promote(state, event)
        case ev.Relayed() if event.origin in state.findings:
            group = state.groups[event.group]
            group.board.append(replace(state.findings[event.origin], seq=event.seq, relayed=True))
            group.received.add(event.origin)
            group.relay_times.append(event.time)
        case ev.Moved():
            _move(state, event)
        case ev.Stopping() if state.stopping is None:
            state.stopping = event
            _drop_jobs(state, "baseline", "evaluation")
        case ev.Finished():
            state.finished = True
            state.jobs.clear()
        case _ if event.author in state.agents:
            _act(state, state.agents[event.author], event)


def _act(state: RunState, agent: Agent, event: ev.Event) -> None:
    match event:
        case ev.AgentStarted():
            agent.status, agent.stopped = "working", None
        case ev.AgentStopped():
            agent.status, agent.stopped = "stopped", event
        case ev.Posted():
            _post(state, agent, event)
        case ev.EvaluationRequested():
            earlier = state.evaluations.get(event.snapshot)
            if earlier and earlier.outcome != "error":
                _show_evaluation(state, event, earlier, event.seq)
            else:
                state.wanted.setdefault(event.snapshot, []).append(event)
        case ev.Submitted():
            state.submitted += 1
            verdict = state.verdicts.get(event.snapshot)
            # A snapshot that lost, or that was champion once, gets no second throw of the dice.
            unanswered = verdict is None or verdict.outcome == "error" or event.snapshot in state.submissions
            if unanswered and event.snapshot != state.task.baseline:
                state.submissions.setdefault(event.snapshot, []).append(event)


def _order_job(state: RunState, job: ev.JobOrdered) -> None:
    state.evaluations_ordered += job.kind == "evaluation"
    state.trials += job.kind == "verdict"
    if job.kind == "sealed":
        _drop_jobs(state, "verdict")
        state.submissions.clear()
    if job.kind != "verdict" or job.against == state.champion.snapshot:
        state.jobs[job.id] = job


def _drop_jobs(state: RunState, *kinds: ev.JobKind) -> None:
    state.jobs = {name: job for name, job in state.jobs.items() if job.kind not in kinds}
    state.running &= state.jobs.keys()


def _answer_job(state: RunState, result: ev.Result) -> None:
    job = state.jobs.get(result.job)
    if job is None or job.snapshot != result.snapshot:
        return
    del state.jobs[job.id]
    state.running.discard(job.id)
    state.last_result_time = result.time
    if isinstance(result, ev.Evaluated | ev.Verified) and result.outcome == "error":
        state.errors += 1
        state.last_error = result
    match result:
        case ev.Baselined():
            state.baseline = result
            state.champion = Champion(result.snapshot, result.score)
            state.evaluations[result.snapshot] = ev.Evaluated(
                snapshot=result.snapshot, sandbox=result.sandbox, outcome="valid", score=result.dev_score
            )
        case ev.Evaluated():
            state.evaluated += 1
            state.evaluations[result.snapshot] = result
            for request in state.wanted.pop(result.snapshot, ()):
                _show_evaluation(state, request, result, result.seq)
        case ev.Verified():
            state.verdicts[result.snapshot] = result
            if result.outcome != "better":
                _settle(state, result, result.seq)
        case ev.Sealed():
            state.sealed = result


def _promote(state: RunState, event: ev.Promoted) -> None:
    verdict = state.verdicts.get(event.snapshot)
    if verdict is None or verdict.outcome != "better" or verdict.against != event.replaces:
        return
    state.champion = Champion(event.snapshot, verdict.score, state.submissions[event.snapshot][0].author, verdict)
    state.promotions += 1
    _drop_jobs(state, "verdict")
    _settle(state, verdict, event.seq)


def _settle(state: RunState, verdict: ev.Verified, seq: int) -> None:
    won = verdict.outcome == "better"
    score = state.dev_score(verdict.snapshot)
    for index, submission in enumerate(state.submissions.pop(verdict.snapshot, ())):
        number = state.agents[submission.author].group
        entry = Entry(
            id=submission.id,
            seq=seq,
            group=number,
            author=submission.author,
            grade="verified",
            kind="promotion" if won else "verdict",
            text=describe_verdict(verdict) + (f"; dev score {score:.8g}" if score is not None else ""),
            claim=submission.summary,
            snapshot=verdict.snapshot,
            score=score,
        )
        group = state.groups[number]
        group.board.append(entry)
        if won and score is None:
            group.line, group.since_gain = verdict.snapshot, 0
        if won and index == 0:
            _offer(state, entry)


def _show_evaluation(state: RunState, request: ev.EvaluationRequested, result: ev.Evaluated, seq: int) -> None:
    agent = state.agents[request.author]
    group = state.groups[agent.group]
    entry = Entry(
        id=request.id,
        seq=seq,
        group=agent.group,
        author=request.author,
        grade="measured",
        kind="evaluation",
        text=describe_evaluation(result),
        snapshot=result.snapshot,
        score=result.score,
        knobs=request.knobs,
    )
    group.board.append(entry)
    group.since_gain += 1
    if result.score is None:
        return
    agent.measured = result
    if group.score is None or ev.beats(result.score, group.score, state.task.goal):
        group.line, group.score, group.since_gain = result.snapshot, result.score, 0
        _offer(state, entry)


def _post(state: RunState, agent: Agent, event: ev.Posted) -> None:
    evidence = agent.measured if event.kind == "finding" else None
    entry = Entry(
        id=event.id,
        seq=event.seq,
        group=agent.group,
        author=event.author,
        grade="claimed",
        kind=event.kind,
        text=f"its author's latest, {describe_evaluation(evidence)}" if evidence else "",
        claim=event.text,
        snapshot=evidence.snapshot if evidence else None,
        score=evidence.score if evidence else None,
    )
    state.groups[agent.group].board.append(entry)
    words = " ".join(event.text.casefold().split())
    if (evidence or event.kind == "dead_end") and words not in state.said:
        state.said.add(words)
        _offer(state, entry)


def _offer(state: RunState, entry: Entry) -> None:
    state.findings[entry.id] = entry
    if len(state.findings) > RECENT_FINDINGS:
        del state.findings[next(iter(state.findings))]


def _move(state: RunState, event: ev.Moved) -> None:
    group = state.groups[event.group]
    score = state.dev_score(event.snapshot)
    group.line, group.score, group.since_gain = event.snapshot, group.score if score is None else score, 0
    group.board.append(
        Entry(
            id=event.id,
            seq=event.seq,
            group=event.group,
            author=event.author,
            grade="verified",
            kind="move",
            text="this group has stalled, so it goes on from this champion",
            snapshot=event.snapshot,
            score=score,
        )
    )


def _account(ledger: Ledger, event: ev.Granted | ev.GrantRequested | ev.GrantSettled) -> None:
    match event:
        case ev.GrantRequested():
            ledger.waiting[event.id] = event
        case ev.Granted() if event.request in ledger.waiting:
            ledger.open[event.request] = request = ledger.waiting.pop(event.request)
            ledger.requests += 1
            ledger.unpriced |= request.usd is None
        case ev.GrantSettled() if event.request in ledger.open:
            del ledger.open[event.request]
            ledger.settled_usd += event.usd or 0.0
            ledger.tokens += event.tokens
            ledger.estimated |= event.estimated
            for mechanism, saving in event.saved.items():
                ledger.saved[mechanism] = ledger.saved.get(mechanism, ev.Saving(0, 0.0)) + saving
            ledger.last_error = event if event.error else None
