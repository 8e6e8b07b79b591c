"""The boundary of a job: whatever goes wrong becomes its result."""

import logging
from collections.abc import Callable

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.connection import Connection
from evidence_board.errors import BoardError
from evidence_board.store import Store
from tasks import room
from tasks.environment import refuse_exposure
from tasks.format import Spec
from tasks.load import Task
from tasks.sandbox.client import Offer
from verifier import jobs, pace, sealing
from verifier.baseline import inputs_of, verify_baseline
from verifier.bench import Bench, open_bench
from verifier.children import Children
from verifier.faults import ERRORS, MACHINE_ERRORS, Unjudged, clip
from verifier.runner import Runner, open_runner
from verifier.runs import Served
from verifier.slots import Aside

MAX_STARTS = 6
ATTEMPTS = 2

logger = logging.getLogger(__name__)


class DiskFull:
    """The job failed, and that is no fault of the candidate's, and no reason to give up on it."""


class Answerer:
    def __init__(self, connection: Connection, name: str, offer: Offer) -> None:
        self._name, self._offer, self._secrets = name, offer, connection.access.secrets
        self._public, self._private = Store(connection, "public"), Store(connection, "private")

    async def answer(
        self,
        served: Served,
        job: ev.JobOrdered,
        earlier_starts: int,
        aside: Aside,
        report: Callable[[ev.Progressed], None],
    ) -> ev.Result | DiskFull:
        result = _error(job, served, f"{MAX_STARTS} verifiers stopped while they had this job, or had no disk space")
        for _ in range(ATTEMPTS if earlier_starts < MAX_STARTS else 0):
            try:
                async with open_runner(await self._bench(served)) as runner:
                    runner.report = report
                    if served.log.state.plan.children:
                        runner.children = Children(served.log, self._public, job.id, self._name, aside)
                    return await self._run(runner, served, job)
            except Exception as problem:
                if room.blames_the_disk(problem) or room.is_full():
                    return DiskFull()
                expected = isinstance(problem, (BoardError, *ERRORS, *MACHINE_ERRORS))
                if not expected:
                    logger.exception("job %s failed", job.id)
                result = _error(job, served, str(problem) if expected else f"the verifier failed: {problem!r}")
        return result

    async def _bench(self, served: Served) -> Bench:
        frozen, plan = served.log.state.task, served.log.state.plan
        abi = self._offer.landlock_abi if plan.sandbox == "auto" else None
        if served.log.state.runs_untrusted_code and plan.sandbox == "auto" and abi is None:
            raise Unjudged(f"{self._name} has no sandbox for a model's code ({self._offer.detail})")
        async with served.laying_out:
            if served.bench is None:
                spec = Spec.model_validate_json(await self._public.get(frozen.spec))
                refuse_exposure(spec.run, self._secrets)
                files = await self._public.get_files(frozen.workspace), await self._private.get_files(frozen.judge)
                bench = open_bench(Task(spec, *files), await self._private.get(frozen.secret), abi)
                served.bench = await served.held.enter_async_context(bench)
        return served.bench

    async def _run(self, runner: Runner, served: Served, job: ev.JobOrdered) -> ev.Result:
        store, state = self._public, served.log.state
        baseline = state.baseline
        runner.noisy |= bool(baseline and baseline.noisy)
        files = await store.get_files(job.snapshot)
        rival = await store.get_files(job.against) if job.against else {}
        scale = 1.0 if job.kind in ("baseline", "sealed") else await pace.scale(runner, baseline)

        def scaled(score: float | None) -> float | None:
            return score and score * scale

        on_dev = state.dev_score(job.snapshot) is None
        match job.kind:
            case "evaluation":
                evaluated = await jobs.evaluate(runner, files, rival if job.against else None)
                return replace(evaluated, score=scaled(evaluated.score))
            case "screening":
                screening = await jobs.screen(runner, files, rival, job.glance, job.removal, on_dev)
                return replace(screening, dev_score=scaled(screening.dev_score))
            case "verdict":
                verdict = await jobs.verify(runner, files, rival, job.trial, on_dev)
                score, reference, dev_score = map(scaled, (verdict.score, verdict.reference, verdict.dev_score))
                return replace(verdict, score=score, reference=reference, dev_score=dev_score)
            case "sealed":
                return await sealing.seal(runner, files, job.trial, sealing.size_for(state))
            case "baseline":
                result = await verify_baseline(runner)
                if result.score is None:
                    return result
                return replace(result, dev_inputs=await store.put_files(await inputs_of(runner, "dev")))


def _error(job: ev.JobOrdered, served: Served, reason: str) -> ev.Result:
    snapshot, sandbox, reason = job.snapshot, served.bench.sandbox if served.bench else "none", clip(reason)
    match job.kind:
        case "evaluation":
            return ev.Evaluated(snapshot=snapshot, sandbox=sandbox, reason=reason, outcome="error")
        case "verdict":
            return ev.Verified(
                snapshot=snapshot, sandbox=sandbox, reason=reason, outcome="error", against=job.against or ""
            )
        case "screening":
            return ev.Screened(
                snapshot=snapshot, sandbox=sandbox, reason=reason, outcome="error", against=job.against or ""
            )
        case "sealed":
            return ev.Sealed(snapshot=snapshot, sandbox=sandbox, reason=reason)
        case "baseline":
            return ev.Baselined(snapshot=snapshot, sandbox=sandbox, reason=reason)
