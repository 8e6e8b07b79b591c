"""Runs the verifier as a process, which takes jobs from the queues for every run on the server."""

import logging
import os
import time
from contextlib import ExitStack

import anyio
from anyio.abc import TaskStatus
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.nats.connection import Connection
from evidence_board.nats.heartbeats import sending_heartbeats
from evidence_board.nats.job_queues import QUEUES, HandBack, Pointer, Queue, QueueName, open_queue
from evidence_board.nats.log import Listener
from tasks.fs import disk_space
from tasks.sandbox.base import Sandbox
from verifier.scoring.machine_speed import this_machine
from verifier.service.followed_runs import FollowedRun, FollowedRuns
from verifier.service.job_executor import DiskFull, JobExecutor, lacks_a_sandbox
from verifier.service.slots import ReleaseSlot, Slots

_REPORT_EVERY = 2.0
_HAND_BACK_AFTER = 0.5
_TRY_AGAIN_AFTER = 300
"""A verifier that has declined a run tries its baseline again after this many seconds."""
_BETWEEN_REFUSALS, _OFFER_AGAIN, _OFFER_AGAIN_IF_IDLE = 0.02, 0.1, 2.0

logger = logging.getLogger(__name__)


async def serve(
    connection: Connection, name: str, sandbox: Sandbox, listener: Listener | None, draining: anyio.Event
) -> None:
    """Take jobs until `draining` is set. Then take no more, and return when those at hand are done."""
    async with anyio.create_task_group() as following, sending_heartbeats(connection, "verifier", name, this_machine()):
        verifier = _Verifier(
            name, JobExecutor(connection, name, sandbox), FollowedRuns(connection, following, listener), draining
        )
        async with anyio.create_task_group() as pulling:
            for queue in QUEUES:
                pulling.start_soon(verifier.pull, connection, queue)
        following.cancel_scope.cancel()


class _Verifier:
    def __init__(self, name: str, executor: JobExecutor, runs: FollowedRuns, draining: anyio.Event) -> None:
        self._name, self._executor, self._runs, self._draining = name, executor, runs, draining
        self._not_begun: set[anyio.CancelScope] = set()
        self._timing = False

    async def pull(self, connection: Connection, name: QueueName) -> None:
        """Take jobs from one queue until the verifier drains, one for each core at a time."""
        slots = Slots(len(os.sched_getaffinity(0)))
        async with open_queue(connection, name) as queue, anyio.create_task_group() as jobs:
            jobs.start_soon(self._give_back_when_draining)
            while not self._draining.is_set():
                await jobs.start(self._take, queue, slots)

    async def _give_back_when_draining(self) -> None:
        await self._draining.wait()
        for scope in self._not_begun:
            scope.cancel()

    async def _take(self, queue: Queue, slots: Slots, task_status: TaskStatus[None]) -> None:
        """Take one job and run it. Report `started` as soon as the next job may be pulled."""
        with anyio.CancelScope() as scope, ExitStack() as held:
            self._not_begun.add(scope)
            await slots.until_one_is_free()
            if disk_space.is_full():
                await disk_space.wait_for_space()
            async with queue.take() as pointer:
                if pointer:
                    async with self._runs.use(pointer.run) as followed:
                        if followed and pointer.order not in followed.log.state.seen:
                            await followed.log.refresh()
                        if followed and await self._declines(followed, pointer.order):
                            await anyio.sleep(_BETWEEN_REFUSALS)
                            is_lively = time.time() - followed.log.state.last_time < _TRY_AGAIN_AFTER
                            raise HandBack(_OFFER_AGAIN if is_lively else _OFFER_AGAIN_IF_IDLE)
                        if followed and not self._claim_timing(followed, pointer.order, held):
                            self._not_begun.discard(scope)
                            task_status.started()
                            await anyio.sleep(_HAND_BACK_AFTER)
                            await _give_back(scope)
                        async with slots.hold() as release_slot:
                            self._not_begun.discard(scope)
                            task_status.started()
                            result = await self._work(followed, pointer, release_slot) if followed else None
                        if isinstance(result, DiskFull):
                            await disk_space.wait_for_space()
                            await _give_back(scope)
                        elif followed and result:
                            result = replace(result, id=f"result:{pointer.order}", job=pointer.order)
                            await followed.log.send(result, self._name)
        if scope in self._not_begun:
            self._not_begun.discard(scope)
            task_status.started()

    async def _declines(self, followed: FollowedRun, order: str) -> bool:
        """Return whether this verifier must leave the job to the others. When it finds that out, it says why."""
        state = followed.log.state
        if not (job := state.jobs.get(order)):
            return False
        if job.kind == "baseline" or state.champion.score is None:
            return self._name in state.verifiers.declined
        # A guest brings untrusted code to a run that had none.
        if followed.is_qualified and followed.prepared and not lacks_a_sandbox(state, followed.prepared.sandbox):
            return False
        if followed.declines_until and followed.qualifying.locked():
            return True
        followed.is_qualified = False
        async with followed.qualifying:
            # Resuming the run wipes its record of who has declined.
            is_due = anyio.current_time() >= followed.declines_until or self._name not in state.verifiers.declined
            if is_due and not followed.is_qualified:
                await followed.log.unless(lambda _: False, self._qualify, followed)
        return not (followed.is_qualified or state.finished)

    async def _qualify(self, followed: FollowedRun) -> None:
        reason = await self._executor.why_unfit(followed)
        followed.is_qualified = not reason
        if isinstance(reason, DiskFull):
            await disk_space.wait_for_space()
        elif reason:
            followed.declines_until = anyio.current_time() + _TRY_AGAIN_AFTER
            if self._name not in followed.log.state.verifiers.declined:
                logger.warning("declined run %s: %s", followed.log.run, reason)
                await followed.log.append(ev.Declined(reason=reason), self._name)

    def _claim_timing(self, followed: FollowedRun, order: str, held: ExitStack) -> bool:
        """Return whether the job may run here, and claim the one place for a timed verdict if it is one.

        A second timed verdict may not: the two would take turns, and another machine may be free.
        """
        log = followed.log
        job = log.state.jobs.get(order)
        if not (job and job.kind == "verdict" and log.state.verdicts_occupy_a_machine):
            return True
        if self._timing:
            return False
        self._timing = True
        held.callback(setattr, self, "_timing", False)
        return True

    async def _work(
        self, followed: FollowedRun, pointer: Pointer, release_slot: ReleaseSlot
    ) -> ev.Result | DiskFull | None:
        log = followed.log
        if not (job := log.state.jobs.get(pointer.order)):
            return None
        earlier = log.state.starts[job.id]
        reported = anyio.current_time()

        def report(progress: ev.Progressed) -> None:
            nonlocal reported
            if anyio.current_time() - reported >= _REPORT_EVERY:
                reported = anyio.current_time()
                tasks.start_soon(log.send, replace(progress, job=job.id), self._name)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(log.send, ev.JobStarted(job=job.id), self._name)
            result = await log.unless(
                lambda state: job.id not in state.jobs,
                self._executor.answer,
                followed,
                job,
                earlier,
                release_slot,
                report,
            )
        return result


async def _give_back(scope: anyio.CancelScope) -> None:
    """Put the job back in its queue, by cancelling the block that holds it."""
    scope.cancel()
    await anyio.sleep_forever()
