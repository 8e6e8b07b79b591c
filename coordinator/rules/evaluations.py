"""Orders a job for each snapshot that an agent wants evaluated."""

from collections.abc import Iterator

from evidence_board import events as ev
from evidence_board.state.run_state import RunState


def order_evaluations(state: RunState, machines: int) -> Iterator[ev.JobOrdered]:
    left = beside_a_verdict = state.evaluations_left
    if state.verdicts_occupy_a_machine and state.queue.open_batches("verdict"):
        # A run that needs the machine to itself pauses the verdict, which on many cores would get one turn in many.
        beside_a_verdict = machines - sum(job.kind == "evaluation" for job in state.jobs.values())
    pairs_share_the_machine = bool(state.timing and state.timing.way == "one_core")
    for snapshot, requests in state.evaluation_requests.items():
        job, against = f"job:{requests[0].id}", requests[0].against
        if job not in state.seen and left > 0 and (beside_a_verdict > 0 or (against and pairs_share_the_machine)):
            left, beside_a_verdict = left - 1, beside_a_verdict - 1
            yield ev.JobOrdered(id=job, kind="evaluation", snapshot=snapshot, against=against)
