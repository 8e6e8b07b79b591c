"""Runs one job, and turns whatever goes wrong into its result."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext

import msgspec
from anyio import to_thread
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.errors import BoardError
from evidence_board.nats.connection import Connection
from evidence_board.nats.object_store import Store
from evidence_board.secrecy.variables import Mask, read_variables
from evidence_board.secrecy.withheld import withhold
from evidence_board.state.deadlines import spare_for_trimming, time_for_trimming, time_to_prove_a_trimming
from evidence_board.state.run_state import RunState
from tasks.fs import disk_space
from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import refuse_exposure
from tasks.sandbox.registry import find_sandbox
from tasks.spec.load import Task
from tasks.spec.task_toml import Spec
from verifier.analysis.hot_spots import as_flame
from verifier.delivery.ideas import Idea
from verifier.delivery.sources import waiting_in_the_champion
from verifier.execution.job_context import JobContext, open_job_context
from verifier.execution.prepared_task import PreparedTask, prepare_task
from verifier.execution.run import inputs_of
from verifier.faults import ERRORS, MACHINE_ERRORS, Unjudged, clip
from verifier.jobs.baseline import try_baseline, verify_baseline
from verifier.jobs.behaviour import compare_with_baseline, refusal_of
from verifier.jobs.coverage import cover
from verifier.jobs.delivery import Limits, Trimmer
from verifier.jobs.evaluation import evaluate
from verifier.jobs.findings import Findings, adopt_baseline, subject_of
from verifier.jobs.profile import NoProfile, take_profile
from verifier.jobs.screening import screen
from verifier.jobs.seal import seal
from verifier.jobs.seal_size import size_for
from verifier.jobs.verdict import verify
from verifier.scoring import machine_speed
from verifier.service.child_runs import ChildRunMeasure
from verifier.service.followed_runs import FollowedRun
from verifier.service.slots import ReleaseSlot
from verifier.service.witnesses import fitted, learn

MAX_STARTS = 6
"""A job that has been started this many times without a result is answered with an error."""
ATTEMPTS = 2
_NOT_SCALED = ("baseline", "delivery", "sealed", "profile", "coverage", "behaviour")

logger = logging.getLogger(__name__)


class DiskFull:
    """The job failed for lack of disk space. That is not the candidate's fault, and no reason to give up on the job."""


class JobExecutor:
    def __init__(self, connection: Connection, name: str, sandbox: Sandbox) -> None:
        self._name, self._sandbox, self._secrets = name, sandbox, connection.access.secrets
        self._public, self._private = Store(connection, "public"), Store(connection, "private")

    async def answer(
        self,
        followed: FollowedRun,
        job: ev.JobOrdered,
        earlier_starts: int,
        release_slot: ReleaseSlot,
        report: Callable[[ev.Progressed], None],
    ) -> ev.Result | DiskFull:
        """Run the job, and return its result as the log may hold it."""
        result = await self._attempt(followed, job, earlier_starts, release_slot, report)
        prepared = followed.prepared
        if isinstance(result, ev.Result) and prepared and prepared.spec.holds_out_data:
            return withhold(result, prepared.secret)
        return result

    async def _attempt(
        self,
        followed: FollowedRun,
        job: ev.JobOrdered,
        earlier_starts: int,
        release_slot: ReleaseSlot,
        report: Callable[[ev.Progressed], None],
    ) -> ev.Result | DiskFull:
        """Try the job again after an exception, and return an error if that fails too."""
        result = _error(job, followed, f"{MAX_STARTS} verifiers stopped while they had this job, or had no disk space")
        if earlier_starts >= MAX_STARTS:
            return result
        for _ in range(ATTEMPTS):
            try:
                async with self._context_for(followed, job.id, release_slot) as context:
                    context.report = report
                    learn(context.prepared, followed.log.state)
                    return fitted(await self._run(context, followed, job))
            except Exception as problem:
                if disk_space.blames_the_disk(problem) or disk_space.is_full():
                    return DiskFull()
                result = _error(job, followed, _explain(problem, job.id))
        return result

    async def why_unfit(self, followed: FollowedRun) -> str | DiskFull:
        """Try the baseline here, and return why it fails, or "".

        Without this trial, a missing compiler would be blamed on each candidate in turn.
        """
        reason = ""
        for _ in range(ATTEMPTS):
            try:
                async with self._context_for(followed, "", nullcontext) as context:
                    await try_baseline(context)
            except Exception as problem:
                if disk_space.blames_the_disk(problem) or disk_space.is_full():
                    return DiskFull()
                reason = clip(_explain(problem, "the trial of the baseline"))
            else:
                return ""
        return reason

    @asynccontextmanager
    async def _context_for(self, followed: FollowedRun, job: str, release: ReleaseSlot) -> AsyncIterator[JobContext]:
        async with open_job_context(await self._prepare(followed)) as context:
            if followed.log.state.plan.child_runs:
                secret = context.prepared.secret
                context.measure = ChildRunMeasure(followed.log, self._public, job, self._name, secret, release)
            yield context

    async def _prepare(self, followed: FollowedRun) -> PreparedTask:
        frozen, plan = followed.log.state.task, followed.log.state.plan
        if followed.prepared:
            sandbox = followed.prepared.sandbox
        else:
            sandbox = self._sandbox if plan.sandbox == "auto" else await find_sandbox(plan.sandbox)
        if lacks_a_sandbox(followed.log.state, sandbox):
            raise Unjudged(f"{self._name} has no sandbox for a model's code ({sandbox.detail})")
        async with followed.preparing:
            if followed.prepared is None:
                spec = Spec.model_validate_json(await self._public.get(frozen.spec))
                if frozen.variables:
                    spec = spec.with_env(read_variables(await self._public.get(frozen.variables)))
                refuse_exposure(spec.run, self._secrets)
                files = await self._public.get_files(frozen.workspace), await self._private.get_files(frozen.judge)
                followed.log.mask = await to_thread.run_sync(Mask, spec.run.variables, files[0])
                prepared = prepare_task(Task(spec, *files), await self._private.get(frozen.secret), sandbox)
                followed.prepared = await followed.held.enter_async_context(prepared)
        return followed.prepared

    async def _run(self, context: JobContext, followed: FollowedRun, job: ev.JobOrdered) -> ev.Result:
        store, state = self._public, followed.log.state
        baseline = state.baseline
        if baseline and baseline.noisy:
            context.noisy = True
        files = await store.get_files(job.snapshot)
        rival = await store.get_files(job.against) if job.against else {}
        scale = 1.0 if job.kind in _NOT_SCALED else await machine_speed.scale(context, baseline)

        def scaled(score: float | None) -> float | None:
            return score * scale if score else score

        on_dev = state.dev_score(job.snapshot) is None
        match job.kind:
            case "evaluation":
                evaluated = await evaluate(context, files, rival if job.against else None)
                return replace(evaluated, score=scaled(evaluated.score))
            case "screening":
                screening = await screen(context, files, rival, on_dev)
                return replace(screening, dev_score=scaled(screening.dev_score))
            case "verdict":
                verdict = await verify(context, files, rival, job.trial, on_dev)
                score, reference, dev_score = map(scaled, (verdict.score, verdict.reference, verdict.dev_score))
                return replace(verdict, score=score, reference=reference, dev_score=dev_score)
            case "behaviour":
                return await compare_with_baseline(context, files)
            case "sealed" | "delivery" if refused := await _refused(context, job, files):
                return refused
            case "sealed":
                trimmed = await store.get_files(job.delivery) if job.delivery else None
                sealed = await seal(context, files, job.trial, size_for(state), trimmed, bool(state.plan.warm_start))
                return replace(sealed, held=await waiting_in_the_champion(state, store.get_files))
            case "delivery":
                return await self._deliver(context, state, job, files)
            case "coverage":
                return await cover(context, files, rival, every_case=state.sealed is not None)
            case "profile":
                profiled = ev.Profiled(snapshot=job.snapshot, sandbox=context.prepared.sandbox.name)
                found = await self._findings(context, state) if job.snapshot == state.task.baseline else None
                if found and found.profile:
                    profile, flame = found.profile, found.flame
                else:
                    try:
                        profile, stacks = await take_profile(context, files)
                    except NoProfile as advice:
                        return replace(profiled, reason=clip(advice))
                    flame = as_flame(stacks) if stacks else b""
                stored = await store.put_files({"stacks.txt": (flame, False)}) if flame else None
                return replace(profiled, profile=profile, stacks=stored)
            case "baseline":
                found = await self._findings(context, state)
                result = await (adopt_baseline(context, found.baseline) if found else verify_baseline(context))
                if result.score is None:
                    return result
                followed.is_qualified = True
                return replace(result, dev_inputs=await store.put_files(await inputs_of(context, "dev")))

    async def _findings(self, context: JobContext, state: RunState) -> Findings | None:
        """Return what was found before the run began, if it holds for this task on this verifier."""
        if not state.task.findings:
            return None
        found, prepared = (
            msgspec.json.decode(await self._private.get(state.task.findings), type=Findings),
            context.prepared,
        )
        subject = await to_thread.run_sync(subject_of, prepared.task, prepared.secret, prepared.sandbox.name)
        return found if found.subject == subject else None

    async def _deliver(self, context: JobContext, state: RunState, job: ev.JobOrdered, champion: Files) -> ev.Result:
        limits = Limits(time_for_trimming(state), spare_for_trimming(state), time_to_prove_a_trimming(state))
        store, trimmer = self._public, Trimmer(context, champion, limits)
        known = list(context.prepared.witnesses)
        ideas = [
            Idea(each.id, await store.get_files(base), await store.get_files(each.snapshot), each.outcome == "invalid")
            for each, base in state.queue.ideas(state.task.baseline, with_invalid=True)
        ]
        await trimmer.run(ideas, state.plan.worth, job.trial)
        if context.prepared.witnesses != known:  # What the trimming has found may be true of the rest too.
            if refused := await _refused(context, job, champion):
                return refused
            await trimmer.meet_witnesses()
        for step in trimmer.result.steps:
            await store.put_files(trimmer.files[step.snapshot])
        return trimmer.result


async def _refused(context: JobContext, job: ev.JobOrdered, champion: Files) -> ev.Delivered | ev.Sealed | None:
    """Return the result of a delivery or a seal whose champion shows a known witness."""
    if not (refusal := await refusal_of(context, champion)):
        return None
    return (ev.Sealed if job.kind == "sealed" else ev.Delivered)(
        snapshot=job.snapshot,
        sandbox=context.prepared.sandbox.name,
        failure=refusal.failure,
        reason=clip(refusal),
        behaviour=ev.Behaviour(witnesses=(refusal.witness,)),
    )


def lacks_a_sandbox(state: RunState, sandbox: Sandbox) -> bool:
    return state.runs_untrusted_code and state.plan.sandbox != "none" and not sandbox.confines


def _explain(problem: Exception, what: str) -> str:
    if isinstance(problem, (BoardError, *ERRORS, *MACHINE_ERRORS)):
        return str(problem)
    logger.error("%s failed", what, exc_info=problem)
    return f"the verifier failed: {problem!r}"


def _error(job: ev.JobOrdered, followed: FollowedRun, reason: str) -> ev.Result:
    snapshot = job.snapshot
    sandbox = followed.prepared.sandbox.name if followed.prepared else "none"
    reason = clip(reason)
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
        case "profile":
            return ev.Profiled(snapshot=snapshot, sandbox=sandbox, reason=reason)
        case "coverage":
            against, is_sealed = job.against or "", followed.log.state.sealed is not None
            return ev.Covered(snapshot=snapshot, sandbox=sandbox, reason=reason, against=against, every_case=is_sealed)
        case "behaviour":
            return ev.Compared(snapshot=snapshot, sandbox=sandbox, reason=reason)
        case "delivery":
            return ev.Delivered(snapshot=snapshot, sandbox=sandbox, reason=reason)
        case "sealed":
            return ev.Sealed(snapshot=snapshot, sandbox=sandbox, reason=reason)
        case "baseline":
            return ev.Baselined(snapshot=snapshot, sandbox=sandbox, reason=reason)
