"""Orders a job for each snapshot that an agent wants evaluated."""

from collections.abc import Iterator

from evidence_board import events as ev
from evidence_board.state.run_state import RunState


def order_evaluations(state: RunState, machines: int) -> Iterator[ev.JobOrdered]:
    left = state.evaluations_left
    if state.verdicts_occupy_a_machine and state.queue.open_batches("verdict"):
        # Timed runs take turns. On a machine with many cores, the verdict would get one turn in many.
        left = min(left, machines - sum(job.kind == "evaluation" for job in state.jobs.values()))
    for snapshot, requests in state.evaluation_requests.items():
        job = f"job:{requests[0].id}"
        if job not in state.seen and left > 0:
            left -= 1
            yield ev.JobOrdered(id=job, kind="evaluation", snapshot=snapshot, against=requests[0].against)
