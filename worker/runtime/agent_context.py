"""Defines `AgentContext`, through which every kind of agent reads its board and reaches the verifiers."""

import time
import uuid
from collections.abc import Sequence

import anyio
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.state.analyses import Analysis, analysis_of
from evidence_board.state.board import Entry
from evidence_board.state.deadlines import breaking_ends, search_time
from evidence_board.state.merge_queue import Change
from evidence_board.state.run_state import Agent, Group, RunState
from tasks.fs.folders import Files
from worker.runtime.errors import GiveUp, Leaving
from worker.runtime.run_context import RunContext

_WAITS_FOR_OTHERS = ("evaluation", "verdict", "budget")
_LAST_SECONDS = 60
_LAST_SHARE = 0.2
"""An agent turns to submitting a minute before the end, or in a short run for the last fifth."""
_DOES_NOT_FIT = "its next request does not fit the budget"


class AgentContext:
    """Lets one agent act in a run: read and post on its board, have files evaluated, and submit them.

    The host calls `start`, `finish_request` and `finish_turn`, and `ModelClient` calls `obtain_grant` and `settle`. The
    rest is for the agent's own code. Every wait also ends when the run does.
    """

    def __init__(self, run: RunContext, name: str, placement: int) -> None:
        self.run, self.name, self._placement = run, name, placement
        self._requests: set[str] = set()
        self._leaving = False
        self.group_number = run.log.state.agents[name].group
        self.tried: set[str] = set()
        """The snapshots that it has had evaluated or has submitted. They show whether it is getting anywhere."""
        self.saved: set[str] = set()
        """The snapshots that it has only stored with `save`, and may check out again."""
        self._entries_read = 0
        self.reserved_usd = self.turn_usd = 0.0
        """The worst case and the real cost of its latest turn, from which to tell when the money will run out."""

    @property
    def state(self) -> RunState:
        """Return the run's state, which is updated in place as events arrive."""
        return self.run.log.state

    @property
    def record(self) -> Agent:
        """Return what the run's state knows about this agent."""
        return self.state.agents[self.name]

    @property
    def group(self) -> Group:
        """Return the agent's group, which has the board and the group's best snapshot."""
        return self.state.groups[self.group_number]

    @property
    def direction(self) -> str:
        """Return the approach that the agent's group is to try."""
        return self.group.direction

    async def start(self) -> None:
        """Record in the log that the agent has started, or has started again after a crash."""
        self._requests.clear()
        await self.run.log.append(ev.AgentStarted(placement=self._placement), self.name)

    async def finish_request(self) -> None:
        """Allow no new model request, and wait for those in flight, so that the run knows what they cost."""
        self._leaving, ledger = True, self.state.ledger
        await self.run.log.until(
            lambda _: not any(name in ledger.open or name in ledger.abandoned for name in self._requests)
        )

    async def finish_turn(self) -> None:
        """Wait until the agent has done what its model's last reply asked for, or is only waiting for others.

        Then finish as `finish_request` does.
        """
        self._leaving = True
        while self.state.plan.model and self.record.role == "member":
            await self.run.log.until(lambda state: state.activity(self.name) in _WAITS_FOR_OTHERS)
            since = self.record.since
            await anyio.sleep(1)
            if self.record.since == since:
                break
        await self.finish_request()

    def news(self) -> list[Entry]:
        """Return the entries that have reached the group's board since the last call."""
        entries, self._entries_read = self.group.board[self._entries_read :], len(self.group.board)
        return entries

    async def files_of(self, snapshot: str) -> Files:
        """Return a snapshot's editable files."""
        return await self.run.store.get_files(snapshot)

    async def post(self, kind: ev.PostKind, text: str, files: Files | None = None, snapshot: str = "") -> None:
        """Put an entry on the group's board. With `files`, such as a helper script, other agents can take those."""
        files = files and self.run.log.mask.files(files)
        shared = ev.SharedFiles(await self.run.store.put_files(files), tuple(files)) if files else None
        await self.run.log.append(ev.Posted(kind=kind, text=text, shared=shared, snapshot=snapshot), self.name)

    @property
    def seconds_left(self) -> float:
        """Return the time until the search ends, or for the breaker, until the run goes on without it."""
        if self.record.role == "breaker":
            return breaking_ends(self.state) - time.time()
        return self.state.clock_began + search_time(self.state) - time.time()

    @property
    def seconds_to_last_call(self) -> float:
        """Return the time until the agent must turn to submitting what it has. After that moment it is negative."""
        return self.seconds_left - min(_LAST_SECONDS, _LAST_SHARE * self.state.plan.time)

    def has_time_for(self, seconds: float) -> bool:
        """Return whether something that takes this long would end before the search does."""
        return not seconds or seconds <= self.seconds_left

    async def obtain_grant(self, usd: float | None, optional: bool, seconds: float = 0) -> str:
        """Wait until the budget has room for a model request that costs at most `usd`, and return the grant's id.

        Raise `Leaving` if the agent must stop. An `optional` request that can never fit raises `GiveUp`. A request that
        takes more `seconds` than the run has left gets no grant.
        """
        ledger = self.state.ledger
        if not self.has_time_for(seconds):
            await self.run.log.until(lambda state: state.stopping)
            raise Leaving
        if self._leaving:
            raise Leaving
        if optional and usd and self.state.can_never_grant(usd):
            raise GiveUp(_DOES_NOT_FIT)
        asked = ev.GrantRequested(id=uuid.uuid4().hex, usd=usd, optional=optional, placement=self._placement)
        self._requests.add(asked.id)
        await self.run.log.send(asked, self.name)

        def is_granted(_: RunState) -> bool:
            return asked.id in ledger.open or asked.id in ledger.abandoned

        await self.run.log.until(lambda state: is_granted(state) or (optional and asked.id in ledger.withdrawn))
        if self.state.finished:
            raise Leaving
        if not is_granted(self.state):
            self._requests.discard(asked.id)
            raise GiveUp(_DOES_NOT_FIT)
        return asked.id

    async def settle(self, bill: ev.GrantSettled, transcript: Files) -> None:
        """Record what a granted request really cost, and store its transcript."""
        if bill.purpose == "agent" and not bill.error and (grant := self.state.ledger.open.get(bill.request)):
            self.reserved_usd, self.turn_usd = grant.usd or 0.0, bill.usd or 0.0
        name = await self.run.store.put_files(self.run.log.mask.transcript(transcript)) if transcript else None
        await self.run.log.append(replace(bill, transcript=name), self.name)
        self._requests.discard(bill.request)

    async def request_evaluation(self, files: Files, parent: str, knobs: ev.Knobs, against: str | None = None) -> str:
        """Ask for the files to be scored on the dev cases, and return their snapshot, to pass to `wait_for_evaluation`.

        `parent` is the snapshot that they were made from, and `knobs` holds a tuner's values, if any. With `against`,
        the files run in pairs with that snapshot.
        """
        snapshot = await self.run.store.put_files(files)
        self.tried.add(snapshot)
        against = None if against == snapshot else against
        request = ev.EvaluationRequested(snapshot=snapshot, parent=parent, knobs=knobs, against=against)
        await self.run.log.append(request, self.name)
        return snapshot

    async def wait_for_evaluation(self, snapshot: str) -> ev.Evaluated | None:
        """Wait for the snapshot's requested evaluation. Return None if the run has no evaluation left for it."""

        def refused(state: RunState) -> bool:
            return state.evaluations_left <= 0 and all(
                job.snapshot != snapshot or job.kind != "evaluation" for job in state.jobs.values()
            )

        await self.run.log.until(lambda state: snapshot not in state.evaluation_requests or refused(state))
        return None if snapshot in self.state.evaluation_requests else self.state.evaluations.get(snapshot)

    async def request_analysis(
        self, kind: ev.AnalysisKind, files: Files, against: str | None = None, program: str = ""
    ) -> Analysis:
        """Ask for the files' profile, their behaviour, or the coverage of their changes since `against`."""
        snapshot = await self.run.store.put_files(files)
        event = ev.AnalysisRequested(kind=kind, snapshot=snapshot, against=against, program=program)
        await self.run.log.append(event, self.name)
        return analysis_of(event)

    def is_worth_submitting(self, snapshot: str) -> bool:
        """Return whether the snapshot is new to the queue, and outscores the champion and every waiting submission.

        A verdict costs several evaluations, so only a snapshot with such a dev score should get one.
        """
        state = self.state
        score, margin = state.dev_score(snapshot), state.baseline.margin if state.baseline else 0.0
        if score is None or snapshot in state.queue.by_snapshot:
            return False
        challengers = (change.snapshot for change in state.queue.waiting.values())
        rivals = map(state.dev_score, (state.champion.snapshot, *challengers))
        return all(rival is None or ev.is_better(score, rival, state.task.goal, margin) for rival in rivals)

    async def submit(self, files: Files, history: Sequence[str], summary: str, ideas: tuple[int, ...] = ()) -> Change:
        """Put the files in the merge queue, and return their change, to pass to `wait_for_outcome`.

        `history` lists the snapshots that the files were before, the latest last, and must not be empty. `summary` says
        what was changed. Raise `Leaving` if the run has ended.
        """
        snapshot, queue = await self.run.store.put_files(files), self.state.queue
        self.tried.add(snapshot)
        ancestors = queue.back_to_landed(each for each in reversed(history) if each != snapshot)
        event = ev.Submitted(snapshot=snapshot, parent=history[-1], summary=summary, ancestors=ancestors, ideas=ideas)
        await self.run.log.append(event, self.name)
        if snapshot not in queue.by_snapshot:
            raise Leaving  # The run has ended.
        return queue.by_snapshot[snapshot]

    async def wait_for_outcome(self, change: Change) -> None:
        """Wait until the merge queue has decided on the change. The decision is then in `change.outcome`."""
        await self.run.log.until(lambda _: change.outcome)

    async def save(self, files: Files, parent: str) -> None:
        """Store the files as a snapshot that can be checked out later, without evaluating or submitting them."""
        snapshot = await self.run.store.put_files(files)
        self.saved.add(snapshot)
        await self.run.log.append(ev.Saved(snapshot=snapshot, parent=parent), self.name)
