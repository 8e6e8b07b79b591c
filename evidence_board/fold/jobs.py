"""Folds the ordering, start, progress and result of each of the verifiers' jobs."""

from bisect import bisect_left

from evidence_board import events as ev
from evidence_board.fold import boards, merge_queue, witnesses
from evidence_board.fold.warm_start import apply_warm_start
from evidence_board.state.analyses import analysis_of
from evidence_board.state.board import describe_evaluation, describe_verdict
from evidence_board.state.run_state import JOB_SECONDS, ArchivedSnapshot, Champion, Durations, RunState


def order_job(state: RunState, job: ev.JobOrdered) -> None:
    if job.kind == "evaluation":
        state.evaluations_ordered += 1
    elif job.kind == "verdict":
        state.trials += 1
    elif job.kind == "delivery":
        merge_queue.close(state)
        state.delivering, state.trials = job, state.trials + 1
    elif job.kind == "sealed":
        merge_queue.close(state)
        state.drop_jobs(lambda other: other.kind == "delivery")
        state.sealing, state.seals = job, state.seals + 1
    if job.kind in ("screening", "verdict") and not merge_queue.take_job(state, job):
        return
    state.jobs[job.id] = job


def decline(state: RunState, event: ev.Declined) -> None:
    state.verifiers.declined[event.author] = event.reason


def start_job(state: RunState, event: ev.JobStarted) -> None:
    if event.job in state.jobs:
        state.verifiers.served.add(event.author)
        state.verifiers.declined.pop(event.author, None)
        state.running[event.job] = event
        state.starts[event.job] += 1
        state.progress.pop(event.job, None)


def note_progress(state: RunState, event: ev.Progressed) -> None:
    if event.job in state.running:
        state.progress[event.job] = event


def _close_job(state: RunState, result: ev.Result) -> bool:
    """Close the job that the result answers. Return False if there is no such open job."""
    job = state.jobs.get(result.job)
    if job is None or job.snapshot != result.snapshot:
        return False
    del state.jobs[job.id], state.starts[job.id]
    state.child_requests.pop(job.id, None)
    state.progress.pop(job.id, None)
    state.last_result_time = result.time
    if started := state.running.pop(job.id, None):
        durations = state.durations.get(job.kind) or state.durations.setdefault(job.kind, Durations())
        seconds = abs(result.time - started.time)
        durations.counts[bisect_left(JOB_SECONDS, seconds)] += 1
        durations.seconds += seconds
    return True


def take_baseline(state: RunState, result: ev.Baselined) -> None:
    if _close_job(state, result):
        state.baseline = result
        if result.score is None:
            state.verifiers.declined[result.author] = result.reason
        state.champion = Champion(result.snapshot, result.score, time=state.last_time)
        state.evaluations.add(
            ev.Evaluated(snapshot=result.snapshot, sandbox=result.sandbox, outcome="valid", score=result.dev_score)
        )
        for group in state.groups.values():
            group.score = result.dev_score
        if result.dev_score is not None:
            state.best_dev_score = result.dev_score
            state.archive[result.snapshot] = ArchivedSnapshot(0, result.dev_score)
        if state.plan.warm_start and result.score is not None:
            apply_warm_start(state, state.plan.warm_start, result.seq)


def take_evaluation(state: RunState, result: ev.Evaluated) -> None:
    if _close_job(state, result):
        state.evaluated += 1
        state.evaluation_outcomes[result.outcome] += 1
        state.evaluations.add(result)
        if result.outcome == "error":
            state.last_error = result
        for request in state.evaluation_requests.pop(result.snapshot, ()):
            boards.show_evaluation(state, request, result, result.seq)
    elif result.outcome == "invalid":
        state.failures[result.snapshot] = describe_evaluation(result)


def take_screening(state: RunState, result: ev.Screened) -> None:
    if job := _close_comparison(state, result):
        state.screening_outcomes[result.outcome] += 1
        merge_queue.take_screening(state, job, result)


def take_verdict(state: RunState, result: ev.Verified) -> None:
    if job := _close_comparison(state, result):
        state.verdict_outcomes[result.outcome] += 1
        state.verdicts[result.snapshot] = result
        merge_queue.take_verdict(state, job, result)


def _close_comparison(state: RunState, result: ev.Screened | ev.Verified) -> ev.JobOrdered | None:
    """Close a screening or a verdict, and return its job if that was open.

    A failure is remembered even if nobody wants the result any more.
    """
    if result.outcome == "invalid":
        state.failures[result.snapshot] = describe_verdict(result)
    if result.champion_failure == "behaviour":
        state.failures[result.against] = f"invalid (behaviour): {result.reason}"
        state.witnesses.refused.add(result.against)
    elif result.champion_failure:
        state.failures[result.against] = f"invalid ({result.champion_failure}) when it was run again"
    witnesses.take_behaviour(state, result)
    job = state.jobs.get(result.job)
    if not (job and _close_job(state, result)):
        return None
    if result.behaviour:
        witnesses.note_comparison(state, job)
    if result.outcome == "error":
        state.last_error = result
    if result.dev_score is not None:
        state.dev_scores.setdefault(result.snapshot, result.dev_score)
    return job


def take_analysis(state: RunState, result: ev.Profiled | ev.Covered) -> None:
    job = state.jobs.get(result.job)
    if job and _close_job(state, result):
        state.analyses.requested.pop(analysis_of(job), None)
        if isinstance(result, ev.Profiled):
            state.analyses.profiles[result.snapshot] = result
        else:
            state.analyses.coverage[result.snapshot, result.against] = result


def take_comparison(state: RunState, result: ev.Compared) -> None:
    _take_refusal(state, result)
    job = state.jobs.get(result.job)
    if job and _close_job(state, result):
        witnesses.note_comparison(state, job)
        if result.reason and not result.failure:
            state.witnesses.errors[result.snapshot] = result.reason


def _take_refusal(state: RunState, result: ev.Compared | ev.Delivered | ev.Sealed) -> None:
    if result.failure == "behaviour":
        state.failures[result.snapshot] = f"invalid (behaviour): {result.reason}"
    witnesses.take_behaviour(state, result)


def _call_off_the_end(state: RunState, result: ev.Delivered | ev.Sealed) -> None:
    """The champion shows a witness. Open the queue again, so that it is revoked."""
    if isinstance(result, ev.Sealed) and result.failure == "behaviour":
        state.seals -= 1  # Its cases were not opened.
    state.delivering = state.delivered = state.sealing = None
    merge_queue.reopen(state)
    _take_refusal(state, result)


def take_delivery(state: RunState, result: ev.Delivered) -> None:
    is_awaited = _close_job(state, result)
    if result.failure == "behaviour":
        (_call_off_the_end if is_awaited else _take_refusal)(state, result)
        return
    if is_awaited:
        state.delivered = result
        if result.verdict:
            witnesses.take_behaviour(state, result.verdict)
    if result.failure:
        state.failures[result.snapshot] = f"invalid ({result.failure}) when it was run again"


def take_seal(state: RunState, result: ev.Sealed) -> None:
    if not _close_job(state, result):
        return
    if result.failure == "behaviour" or result.snapshot in state.witnesses.refused:
        _call_off_the_end(state, result)
    else:
        state.sealed = result
        merge_queue.settle_held(state, result.held)
