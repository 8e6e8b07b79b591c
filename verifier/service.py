"""The verifier as a process: it takes jobs from the queues, for every run on the server."""

import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import anyio
from anyio.abc import TaskStatus
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.connection import Connection
from evidence_board.errors import BoardError
from evidence_board.log import Listener, Log
from evidence_board.queues import Queue, QueueName, open_queue
from evidence_board.runs import Runs
from evidence_board.store import Store, open_store
from tasks.format import Spec
from tasks.load import Task
from tasks.sandbox.client import Offer
from verifier import jobs
from verifier.baseline import inputs_of, verify_baseline
from verifier.bench import Bench, open_bench
from verifier.faults import ERRORS, MACHINE_ERRORS, Unjudged, clip
from verifier.runner import Runner, open_runner
from verifier.slots import Slots

MAX_DELIVERIES = 4
ATTEMPTS = 2

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Served:
    log: Log
    bench: Bench | str
    """Or why the task could not be laid out."""


async def serve(connection: Connection, name: str, offer: Offer, listener: Listener | None) -> None:
    public, private = await open_store(connection, "public"), await open_store(connection, "private")

    @asynccontextmanager
    async def equip(log: Log) -> AsyncIterator[Served]:
        frozen, abi = log.state.task, offer.landlock_abi if log.state.plan.sandbox == "auto" else None
        async with AsyncExitStack() as held:
            bench: Bench | str
            try:
                if log.state.plan.model and log.state.plan.sandbox == "auto" and abi is None:
                    raise Unjudged(f"there is no sandbox for a model's code ({offer.detail})")
                spec = Spec.model_validate_json(await public.get(frozen.spec))
                task = Task(spec, await public.get_files(frozen.workspace), await private.get_files(frozen.judge))
                bench = await held.enter_async_context(open_bench(task, await private.get(frozen.secret), abi))
            except (BoardError, ValueError, OSError, Unjudged) as problem:
                bench = clip(f"{name} cannot serve this run: {problem}")
            yield Served(log, bench)

    async with anyio.create_task_group() as tasks:
        verifier = _Verifier(name, public, Runs(connection, tasks, equip, listener))

        async def pull(queue_name: QueueName) -> None:
            # One job of each queue is fetched ahead, so the choice between them is made here, and at once.
            queue = await open_queue(connection, queue_name)
            while True:
                await tasks.start(verifier.take, queue, queue_name == "verdicts")

        tasks.start_soon(pull, "verdicts")
        tasks.start_soon(pull, "evaluations")


class _Verifier:
    def __init__(self, name: str, store: Store, runs: Runs[Served]) -> None:
        self._name, self._store, self._runs = name, store, runs
        self._slots = Slots(len(os.sched_getaffinity(0)))

    async def take(self, queue: Queue, urgent: bool, task_status: TaskStatus[None]) -> None:
        async with queue.take() as delivery, self._runs.use(delivery.run, delivery.order) as served:
            async with self._slots.hold(urgent):
                task_status.started()
                if served is None or delivery.order not in served.log.state.jobs:
                    return
                log, job = served.log, served.log.state.jobs[delivery.order]
                await log.send(ev.JobStarted(job=job.id), self._name)
                result = await log.unless(
                    lambda state: job.id not in state.jobs, self._do, served, job, delivery.attempt
                )
            if result:
                await log.send(replace(result, id=f"result:{job.id}", job=job.id), self._name)

    async def _do(self, served: Served, job: ev.JobOrdered, attempt: int) -> ev.Result:
        """The boundary of a job: whatever goes wrong becomes its result."""
        state, bench = served.log.state, served.bench
        if isinstance(bench, str):
            return _error(job, "none", bench)
        reason = f"{MAX_DELIVERIES} verifiers stopped while they had this job"
        for _ in range(ATTEMPTS if attempt <= MAX_DELIVERIES else 0):
            try:
                async with open_runner(bench) as runner:
                    runner.noisy |= bool(state.baseline and state.baseline.noisy)
                    return await self._run(runner, job)
            except (BoardError, *ERRORS, *MACHINE_ERRORS) as problem:
                reason = str(problem)
            except Exception as problem:
                logger.exception("job %s failed", job.id)
                reason = f"the verifier failed: {problem!r}"
        return _error(job, bench.sandbox, clip(reason))

    async def _run(self, runner: Runner, job: ev.JobOrdered) -> ev.Result:
        files = await self._store.get_files(job.snapshot)
        match job.kind:
            case "evaluation":
                return await jobs.evaluate(runner, files)
            case "verdict":
                return await jobs.verify(runner, files, await self._store.get_files(job.against or ""), job.trial)
            case "sealed":
                return await jobs.seal(runner, files)
            case "baseline":
                result = await verify_baseline(runner)
                if result.score is None:
                    return result
                return replace(result, dev_inputs=await self._store.put_files(await inputs_of(runner, "dev")))


def _error(job: ev.JobOrdered, sandbox: str, reason: str) -> ev.Result:
    snapshot = job.snapshot
    match job.kind:
        case "evaluation":
            return ev.Evaluated(snapshot=snapshot, sandbox=sandbox, reason=reason, outcome="error")
        case "verdict":
            return ev.Verified(
                snapshot=snapshot, sandbox=sandbox, reason=reason, outcome="error", against=job.against or ""
            )
        case "sealed":
            return ev.Sealed(snapshot=snapshot, sandbox=sandbox, reason=reason)
        case "baseline":
            return ev.Baselined(snapshot=snapshot, sandbox=sandbox, reason=reason)
