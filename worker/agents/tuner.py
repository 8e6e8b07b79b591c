"""The tuner: an agent that needs no model. It searches the task's knobs, and learns from its board."""

from dataclasses import dataclass
from functools import partial

import anyio
from anyio import to_thread

from evidence_board import events as ev
from evidence_board.state import RunState
from tasks.errors import TaskError
from tasks.files import Files
from tasks.knobs import Knob, find_knobs, set_knobs
from worker.agents.search import Search
from worker.seat import Seat
from worker.site import Site

_QUEUED = 2
"""A point is chosen only when fewer evaluations are waiting than this, or than are running, so that
it rests on the latest results."""


@dataclass(frozen=True)
class Attempt:
    snapshot: str
    parent: str
    point: ev.Knobs
    files: Files


class Tuners:
    """The tuners of one run on one host."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._start: Files = {}
        self._knobs: list[Knob] = []
        self._searches: dict[int, Search] = {}
        self._turn = anyio.Lock(fast_acquire=True)

    async def work(self, seat: Seat) -> None:
        if not self._start:
            start = await self._site.store.get_files(seat.state.start)
            self._start, self._knobs = start, find_knobs(start)
        if not self._knobs:
            return
        best: Attempt | None = None
        attempt = await self._take_up(seat) or await self._request(seat)
        while attempt and (result := await seat.evaluation(attempt.snapshot)):
            record = seat.state.dev_score(best.snapshot) if best else None
            if result.score is not None and (record is None or ev.beats(result.score, record, seat.state.task.goal)):
                best = attempt
            if best and seat.is_worth_submitting(best.snapshot):
                await self._submit(seat, best)
                best = None
            attempt = await self._request(seat)
        # Its last good point may have been held back for a rival that then lost.
        await self._site.log.until(lambda state: not state.queue.waiting)
        if best and seat.is_worth_submitting(best.snapshot):
            await self._submit(seat, best)

    async def _take_up(self, seat: Seat) -> Attempt | None:
        """What it was last at, on another host: nobody else would submit it."""
        snapshot = seat.agent.snapshot
        if snapshot is None or not (snapshot in seat.state.wanted or snapshot in seat.state.evaluations):
            return None
        files = await self._site.store.get_files(snapshot)
        return Attempt(snapshot, seat.group.line, self._point_of(files), files)

    async def _request(self, seat: Seat) -> Attempt | None:
        async with self._turn:
            await self._site.log.until(lambda state: _has_room(state) or state.evaluations_left <= 0)
            if seat.state.evaluations_left <= 0:
                return None
            parent, search = seat.group.line, self._search(seat)
            best = self._point_of(files := await self._site.store.get_files(parent))
            if set_knobs(self._start, self._knobs, best) == files:  # Not if it is a guest's code.
                search.learn(best, seat.state.dev_score(parent))
            for entry in seat.news():
                search.learn(entry.knobs, entry.score)
            pending = {search.key(first.knobs) for first, *_ in seat.state.wanted.values() if first.knobs}
            propose = partial(search.propose, best, pending)
            point = await to_thread.run_sync(propose) if search.thinks_long else propose()
            if point is None:
                return None
            files = set_knobs(self._start, self._knobs, point)
            return Attempt(await seat.request_evaluation(files, parent, point), parent, point, files)

    def _search(self, seat: Seat) -> Search:
        state, number = seat.state, seat.group_number
        if number not in self._searches:
            self._searches[number] = Search(
                self._knobs, state.task.goal, seat.direction, f"{state.plan.seed}/{seat.name}"
            )
            self._searches[number].learn({knob.name: knob.value for knob in self._knobs}, state.dev_score(state.start))
        return self._searches[number]

    async def _submit(self, seat: Seat, attempt: Attempt) -> None:
        changes = [
            f"{knob.name}={attempt.point[knob.name]}" for knob in self._knobs if attempt.point[knob.name] != knob.value
        ]
        await seat.outcome(await seat.submit(attempt.files, [attempt.parent], " ".join(changes)[:2000]))

    def _point_of(self, files: Files) -> ev.Knobs:
        """A guest may have changed or removed knobs. Those count as they were at the start."""
        try:
            found = {(knob.name, knob.domain): knob.value for knob in find_knobs(files)}
        except TaskError:
            found = {}
        return {knob.name: found.get((knob.name, knob.domain), knob.value) for knob in self._knobs}


def _has_room(state: RunState) -> bool:
    running = sum(state.jobs[job].kind == "evaluation" for job in state.running)
    return len(state.wanted) - running < max(_QUEUED, running)
