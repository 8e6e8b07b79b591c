"""Coordinates the child runs that verifiers ask for: on the parent's server and hosts, each under one of its grants."""

import hmac
import uuid
from contextlib import closing
from functools import partial

import anyio
from anyio import to_thread

from coordinator.freeze import freeze, open_run, thaw
from coordinator.recorder import Recorder, recording
from coordinator.rules.stopping import LAST_REPLIES, finish, stop
from coordinator.service import Coordinator
from evidence_board import events as ev
from evidence_board.disk.log_file import LogFile
from evidence_board.disk.run_folder import RunFolder
from evidence_board.nats.log import delete_log, open_log
from evidence_board.nats.object_store import Store
from evidence_board.results.summary import gain_on, summarize
from evidence_board.secrecy.withheld import alias
from evidence_board.state.ledger import Ledger
from evidence_board.state.run_state import CHILD_RUNS, RunState
from tasks.errors import TaskError
from tasks.fs.folders import scratch
from verifier.api import PROFILE
from waggle.launch.child_runs.task import task_of
from waggle.runs.create import new_id
from worker.agents.registry import find_kind
from worker.harness.profiles import load_profile

AT_ONCE = 16


async def serve_child_runs(coordinator: Coordinator, folder: RunFolder) -> None:
    """Answer each request for a child run by running it, and log the result in the parent run, if that has any."""
    if limits := coordinator.log.state.plan.child_runs:
        await _Service(coordinator, folder, limits).serve()


class _Service:
    def __init__(self, coordinator: Coordinator, folder: RunFolder, limits: ev.ChildRuns) -> None:
        self._coordinator = coordinator
        self._log = coordinator.log
        self._folder = folder
        self._limits = limits
        self._store = Store(self._log.connection, "public")
        self._task = thaw(self._log.state.task, folder)
        self._slots = anyio.Semaphore(AT_ONCE)
        self._asking = anyio.Lock()

    async def serve(self) -> None:
        taken: set[str] = set()

        def new(state: RunState) -> list[ev.ChildRequested]:
            asked = (each for each in state.child_requests.values() if isinstance(each, ev.ChildRequested))
            return [each for each in asked if each.id not in taken]

        async with anyio.create_task_group() as tasks:
            while not self._log.state.finished:
                for request in new(self._log.state):
                    taken.add(request.id)
                    tasks.start_soon(self._answer, request)
                await self._log.until(new)

    def _is_unwanted(self, request: ev.ChildRequested) -> bool:
        return self._log.state.child_requests.get(request.job) is not request

    async def _answer(self, request: ev.ChildRequested) -> None:
        ended = partial(ev.ChildEnded, id=f"ended:{request.id}", request=request.id)
        with scratch() as place:
            (place / PROFILE).write_bytes(await self._store.get(request.profile))
            try:
                profile = load_profile(str(place / PROFILE))
            except TaskError as problem:
                return await self._coordinator.emit(ended(invalid=str(problem).replace(f"{place}/", "")[:2000]))
        # A verdict takes dozens of child runs in a row. Evaluations wait, or they would use up the budget meanwhile.
        await self._log.until(lambda state: self._is_unwanted(request) or _may_begin(state, request.job))
        async with self._slots:
            if not (grant := await self._obtain_grant(request)):
                return await self._coordinator.emit(ended(error="the budget has no room for it"))
            child = await self._run(request, profile)
            await self._settle(grant, child)
        summary = summarize(child)
        # Agents that give up may be the profile's doing. Whatever else fails a run is not.
        gave_up = any(agent.stopped and agent.stopped.reason == "gave_up" for agent in child.agents.values())
        if gave_up:
            error = ""
        elif child.baseline and child.baseline.score is None:
            error = "its baseline fails, and `waggle verify` on that task says why"  # The task may be held out.
        elif summary.error:
            error = summary.error
        else:
            error = "" if summary.sealed else "it has no sealed score"
        await self._coordinator.emit(
            ended(
                error=error,
                run=summary.run,
                gain=gain_on(summary.sealed, summary.goal),
                cost_usd=child.ledger.committed_usd,
                requests=summary.requests,
                tokens=summary.tokens.total,
            )
        )

    async def _obtain_grant(self, request: ev.ChildRequested) -> str | None:
        """Return a grant for one child run, or None if it cannot be paid for or is no longer wanted.

        Grants are requested one at a time, since a request cannot be taken back.
        """
        log, usd = self._log, self._limits.budget
        async with self._asking:
            if self._is_unwanted(request):
                return None
            grant = await log.append(ev.GrantRequested(id=uuid.uuid4().hex, usd=usd), CHILD_RUNS)
            await log.until(lambda state: grant in state.ledger.open or (state.sealing and state.can_never_grant(usd)))
        if grant not in log.state.ledger.open:
            return None
        if self._is_unwanted(request):
            await self._settle(grant, None)
            return None
        return grant

    async def _settle(self, grant: str, child: RunState | None) -> None:
        model, ledger = self._log.state.plan.model, child.ledger if child else Ledger()
        bill = ev.GrantSettled(
            request=grant,
            model=model.name if model else "",
            purpose="child runs",
            tokens=ledger.tokens,
            usd=ledger.committed_usd,
            estimated=ledger.estimated or bool(ledger.unsettled or ledger.failed),
            requests=ledger.requests,
        )
        await self._log.append(bill, CHILD_RUNS)

    async def _run(self, request: ev.ChildRequested, profile: ev.Harness) -> RunState:
        """Run one child run to its end. All child runs on one case share a secret, so they get the same cases."""
        connection = self._log.connection
        parent = self._log.state
        limits = self._limits
        parent_secret = self._folder.private_objects.get(parent.task.secret)
        sources = ("/".join(path.split("/")[:2]) for path in self._task.judge)
        case = next((source for source in sources if alias(source, parent_secret) == request.case), request.case)
        task, run = task_of(self._task, case), new_id("child")
        folder = RunFolder(self._folder.private / "children" / run)
        folder.private.mkdir(parents=True)
        secret = hmac.digest(parent_secret, case.encode(), "sha256")
        plan = ev.Plan(
            directions=find_kind(ev.MODEL_AGENTS.name).hand_out_directions(1, task.spec.directions),
            group_size=1,
            seed=parent.plan.seed,
            time=limits.time,
            max_evaluations=limits.max_evaluations,
            budget=limits.budget,
            model=parent.plan.model,
            reducer_model=parent.plan.reducer_model,
            harness=profile,
            sandbox=parent.plan.sandbox,
        )
        opened = ev.Opened(run=run, task=await to_thread.run_sync(freeze, task, folder, secret), plan=plan)
        await open_run(connection, opened, folder)
        with closing(LogFile(folder)) as file:
            recorder = Recorder(folder, file, self._store, opened.task.baseline)
            async with recording(recorder), open_log(connection, run, lambda _, event: recorder.take(event)) as log:
                coordinator = Coordinator(log, 0)
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(self._end_when_unwanted, request, coordinator)
                    await coordinator.coordinate(recorder.is_behind)
                    tasks.cancel_scope.cancel()
        await delete_log(connection, run)
        return log.state

    async def _end_when_unwanted(self, request: ev.ChildRequested, child: Coordinator) -> None:
        await self._log.until(lambda _: self._is_unwanted(request))
        await child.emit(stop(child.log.state, "user"))
        with anyio.move_on_after(LAST_REPLIES - 2):
            await child.log.until(lambda state: not state.ledger.open)
        await child.emit(finish(child.log.state))


def _may_begin(state: RunState, job: str) -> bool:
    return state.jobs[job].kind != "evaluation" or not any(other.kind == "verdict" for other in state.jobs.values())
