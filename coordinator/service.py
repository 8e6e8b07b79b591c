"""Runs the rules against a live log: it appends what they decide, merges batches, and queues the open jobs."""

import time
import uuid
from collections.abc import Callable

import anyio
from anyio import to_thread
from msgspec.structs import replace

from coordinator.membership import tracking_membership
from coordinator.merge_batch import merge_batch, snapshots_needed
from coordinator.rules.decide import decide
from evidence_board import events as ev
from evidence_board.concurrency import map_concurrently
from evidence_board.errors import CorruptData, RunLost, files_lost
from evidence_board.nats.job_queues import ACK_WAIT, Pointer, QueueName, enqueue, is_empty
from evidence_board.nats.log import Log
from evidence_board.nats.object_store import Store
from evidence_board.state.run_state import RunState

AUTHOR = "coordinator"
_TICK = 0.1
_AT_ONCE = 64
_REST, _WORTH_RESTING = 10, 0.005
"""In a large swarm a decision takes a while. Resting `_REST` times as long lets the next one cover more events."""
_BACKLOG = 4


class Replaced(RunLost):
    """Another coordinator has resumed the run."""


class Coordinator:
    def __init__(self, log: Log, term: int) -> None:
        self.log = log
        self._connection = log.connection
        self._term = term
        self._queued: set[str] = set()
        self._series = log.run

    async def coordinate(self, held_up: Callable[[], bool]) -> None:
        """Coordinate until the run has finished. While `held_up` is true, nothing is decided, so nothing is spent."""
        await self.log.unless(lambda state: state.term != self._term, self._work, held_up)
        if self.log.state.term != self._term:
            raise Replaced(f"another coordinator has resumed run {self.log.run}, so this one has stopped.")

    async def emit(self, event: ev.CoordinatorEvent) -> None:
        """Append an event, marked with this coordinator's term."""
        event = replace(event, term=self._term)
        if isinstance(event, ev.Promoted):
            await self.log.promote(event, AUTHOR)
        else:
            await self.log.append(event, AUTHOR)

    async def _work(self, held_up: Callable[[], bool]) -> None:
        async with (
            tracking_membership(self._connection, self.log.run) as membership,
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(self._notice_lost_pointers)
            tasks.start_soon(self._merge_batches)
            while not self.log.state.finished:
                known = len(self.log.state.seen)
                if not held_up():
                    began = time.thread_time()
                    outstanding = decide(self.log.state, time.time(), membership.presence)
                    rest = _REST * (time.thread_time() - began)
                    # The rules must not run again before the state shows what they decided last.
                    await map_concurrently(self.emit, outstanding, _AT_ONCE)
                    await self._point_at_jobs()
                    if _has_a_backlog(self.log.state):
                        rest = max(rest, _TICK)
                    await anyio.sleep(rest if rest > _WORTH_RESTING else 0)
                with anyio.move_on_after(_TICK):
                    await self.log.news(known)

    async def _merge_batches(self) -> None:
        def unmerged(state: RunState) -> ev.BatchOpened | None:
            return next((batch.opened for batch in state.queue.batches.values() if batch.snapshot is None), None)

        store = Store(self._connection, "public")
        while not self.log.state.finished:
            if batch := unmerged(self.log.state):
                try:
                    snapshots = {name: await store.get_files(name) for name in snapshots_needed(batch)}
                except CorruptData as problem:
                    raise files_lost(problem) from None
                merged, files = await to_thread.run_sync(merge_batch, batch, snapshots)
                await store.put_files(files)
                await self.emit(merged)
            await self.log.until(unmerged)

    async def _point_at_jobs(self) -> None:
        async def point(job: ev.JobOrdered) -> None:
            can_wait = job.kind in ("evaluation", "profile", "coverage", "behaviour")
            queue: QueueName = "evaluations" if can_wait else "verdicts"
            await enqueue(self._connection, queue, Pointer(self.log.run, job.id), self._series)

        jobs = self.log.state.jobs
        new = [job for job in jobs.values() if job.id not in self._queued]
        self._queued = set(jobs)
        await map_concurrently(point, new, _AT_ONCE)

    async def _notice_lost_pointers(self) -> None:
        """Have the open jobs queued again if the queues are empty, as they can be after the server has lost power."""
        suspects: set[str] = set()
        while True:
            await anyio.sleep(ACK_WAIT / 2)
            if suspects & self.log.state.jobs.keys():
                self._queued, self._series = set(), uuid.uuid4().hex
            queued = set(self._queued)
            suspects = queued if queued and await is_empty(self._connection) else set()


def _has_a_backlog(state: RunState) -> bool:
    """Return whether several jobs wait for each running one. Then haste gains nothing, and batches save CPU time."""
    return 0 < _BACKLOG * len(state.running) <= len(state.jobs) - len(state.running)
