"""Turns the run's state into what the page shows, so that the page needs no fold of its own.

Each event gives one frame: `[seconds, key, value, key, value, ...]`, with the values that the event changed. What the
page shows after event N is the last value of each key up to frame N, or for a list such as a board, all of them.
A snapshot or a job is referred to by the number of the frame that first names it. This is not a stored format.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from evidence_board import events as ev
from evidence_board.fold.dispatch import advance
from evidence_board.results.confirmation import claimed_gain
from evidence_board.results.profiles import show_shares
from evidence_board.results.summary import summarize
from evidence_board.state.board import SHORT_ID, Entry, show_knobs
from evidence_board.state.deadlines import latest_end
from evidence_board.state.run_state import WARM_START, RunState
from waggle.text.account import for_the_user
from waggle.text.activity import QUIET, show_activity, show_gain_so_far, show_waiting_for, waiting_jobs
from waggle.text.merge_queue import expected_end, show_estimate, show_under_way, stages
from waggle.text.summary import ADVICE, SEALED_IS_THE_RESULT, score_rows, show_outcomes, show_stop, show_swarm
from waggle.web.changes import champions_changes, champions_summary
from waggle.web.levels import Levels, is_a_time, show_interval, show_with_unit, speed_up, with_units

Frame = list[object]

_JOBS_LISTED = 8
_CHANGES_LISTED = 12
_TURNING_POINTS = (ev.Promoted, ev.Revoked, ev.Stopping, ev.Finished, ev.Resumed)
_CHANGES_THE_STANDING = (
    *_TURNING_POINTS,
    ev.Opened,
    ev.Baselined,
    ev.Sealed,
    ev.Remeasured,
    ev.Reviewed,
    ev.AgentStopped,
    ev.Declined,
    ev.Profiled,
)
_CHANGES_THE_QUEUE = (*_TURNING_POINTS, ev.JobOrdered, ev.JobStarted, ev.Result, ev.BatchClosed)
_CHANGES_THE_MERGE_QUEUE = (
    *_TURNING_POINTS, ev.Started, ev.Submitted, ev.BatchOpened, ev.BatchMerged, ev.BatchClosed, ev.Settled,
    ev.AgainstChampion, ev.Progressed, ev.Sealed,
)  # fmt: skip
_BRINGS_A_SNAPSHOT = (ev.EvaluationRequested, ev.Submitted, ev.Saved)
_NAMES_AN_AGENT = (ev.AgentOrdered, ev.Placed, ev.Reassigned, ev.GuestLost)
_CHANGES_OTHER_AGENTS = (*_NAMES_AN_AGENT, ev.Baselined, ev.Stopping, ev.Resumed, ev.Granted)
_ROUTINE = (
    ev.EvaluationRequested, ev.JobOrdered, ev.JobStarted, ev.Evaluated, ev.GrantRequested, ev.Granted, ev.GrantSettled,
    ev.Posted, ev.Relayed, ev.Moved,
)  # fmt: skip


class Merged(NamedTuple):
    """The submissions that the merge queue combined into a snapshot, for that snapshot's history."""

    submissions: list[ev.Submitted]


HistoryItem = ev.Evaluated | ev.Submitted | ev.Screened | ev.Verified | Merged


@dataclass(slots=True)
class Origin:
    """An origin records where a snapshot came from, and the events about it, each with its frame."""

    snapshot: str
    parent: int | None
    agent: str | None
    history: list[tuple[int, HistoryItem]] = field(default_factory=list)
    start: int | None = None
    """If the snapshot is a promoted change, its author began that change from this one."""


class Timeline:
    """A timeline turns a run's events into frames, and indexes the snapshots and turns by frame number."""

    def __init__(self) -> None:
        self.state: RunState | None = None
        self.frames = 0
        self.origins: dict[int, Origin] = {}
        self.numbers: dict[str, int] = {}
        self.turns: dict[int, tuple[str, str]] = {}
        """The agent and the transcript of each turn, by its frame's number."""
        self.flames: dict[int, str] = {}
        """The stacks of each champion's profile, by the profile's `seq`."""
        self._levels = Levels()
        self._jobs: dict[str, int] = {}
        self._summaries: dict[str, int] = {}
        self._shown: dict[str, object] = {}
        self._board_sizes: dict[int, int] = {}
        self._frame: Frame = []
        self._idle = 0.0
        """The seconds without a coordinator, which the page leaves out."""

    def add(self, event: ev.Event) -> Frame:
        known, last_time = (len(self.state.seen), self.state.last_time) if self.state else (0, 0)
        self.state = state = advance(self.state, event)
        self.frames += 1
        if isinstance(event, ev.Resumed):
            self._idle += event.time - last_time
        self._frame = [self._clock(state, state.last_time)]
        if len(state.seen) > known:
            for step in _steps_for(type(event)):
                step(self, state, event)
        return self._frame

    def _clock(self, state: RunState, moment: float) -> float:
        return round(moment - state.opened.time - self._idle, 3)

    def _append(self, key: str, value: object) -> None:
        self._frame += (key, value)

    def _set(self, key: str, value: object) -> None:
        if self._shown.get(key) != value:
            self._shown[key] = value
            self._frame += (key, value)

    def _origins(self, state: RunState, event: ev.Event) -> None:
        if event is state.opened:
            self._name(state.task.baseline, None, None)
        elif event is state.baseline and state.evaluation_requests:
            self._name(next(iter(state.evaluation_requests)), 1, WARM_START)
        elif isinstance(event, _BRINGS_A_SNAPSHOT) and event.snapshot not in self.numbers:
            self._name(event.snapshot, self.numbers.get(event.parent, 1), event.author)
        elif isinstance(event, ev.BatchMerged) and event.snapshot not in self.numbers:
            self._name_merge(state, event)

    def _history(self, state: RunState, event: ev.Evaluated | ev.Submitted | ev.Screened | ev.Verified) -> None:
        if not (number := self.numbers.get(event.snapshot)):
            return
        if isinstance(event, (ev.Submitted, ev.Screened)):
            self.origins[number].history.append((self.frames, event))
            if isinstance(event, ev.Screened):
                self._levels.add(state, event)
        elif event is state.verdicts.get(event.snapshot) or event == state.evaluations.get(event.snapshot):
            self.origins[number].history.append((self.frames, event))
            agent, level = state.agents.get(self.origins[number].agent or ""), self._levels.add(state, event)
            if agent and (level is not None or event.outcome == "invalid"):
                self._append("attempt", (number, agent.group, level, int(isinstance(event, ev.Verified))))
            else:
                self._append("undrawn", (number,))

    def _name(self, snapshot: str, parent: int | None, agent: str | None) -> None:
        self.numbers[snapshot], self.origins[self.frames] = self.frames, Origin(snapshot, parent, agent)
        self._append("snapshot", (snapshot[:SHORT_ID], parent, agent))

    def _name_merge(self, state: RunState, event: ev.BatchMerged) -> None:
        batch = state.queue.batches.get(event.batch)
        submissions = [state.queue.changes[name].submissions[0] for name in (batch.changes if batch else ())]
        author = submissions[0].author if submissions else state.champion.agent
        self._name(event.snapshot, self.numbers[batch.onto if batch else state.champion.snapshot], author)
        self.origins[self.frames].history.append((self.frames, Merged(submissions)))

    def _merge_queue(self, state: RunState, event: ev.Event) -> None:
        listed = [
            (self.numbers.get(change.snapshot, 1), change.author, stage, show_estimate(change))
            for change, stage in stages(state)[:_CHANGES_LISTED]
            if not change.outcome
        ]
        outcomes = show_outcomes(state.queue.outcomes())
        self._set("merge_queue", (outcomes, show_under_way(state), listed))
        ends = (expected_end(state, state.last_time), latest_end(state)) if state.started else (None, None)
        self._set("end", [round(self._clock(state, end)) if end else end for end in ends])

    def _changes(self, state: RunState, event: ev.Event) -> None:
        (count, listed), rows = champions_changes(state), []
        for change, start, gain, remark in listed:
            number = self.numbers[change.snapshot]
            self.origins[number].start = self.numbers.get(start)
            if change.id not in self._summaries:
                self._summaries[change.id] = len(self._summaries)
                self._append("summary", change.submissions[0].summary)
            rows.append((number, change.author, self._summaries[change.id], gain, remark))
        self._set("changes", (count, rows))

    def _ideas(self, state: RunState, event: ev.Event) -> None:
        for idea in state.ideas.listed:
            key, proposal, change = f"idea/{idea.number}", idea.proposal, idea.change
            if key not in self._shown:
                guess = "" if proposal.gain is None else f"{proposal.gain:.0%}"
                self._append("idea", (proposal.text, proposal.place, guess, idea.author))
            submitted = (self.numbers.get(change.snapshot), show_estimate(change)) if change else (None, "")
            self._set(key, (idea.status.replace("_", " "), idea.holder, *submitted, idea.dropped))

    def _queue(self, state: RunState, event: ev.Event) -> None:
        if isinstance(event, ev.JobOrdered) and event.id in state.jobs:
            self._jobs[event.id] = self.frames
            self._append("job", (event.kind, self.numbers.get(event.snapshot, 1)))
        elif isinstance(event, ev.Result) and event.job not in state.jobs:
            self._jobs.pop(event.job, None)
        running = [self._jobs[job] for job in state.running][:_JOBS_LISTED]
        waiting = [self._jobs[job] for job in islice(state.jobs, 2 * _JOBS_LISTED) if job not in state.running]
        self._set("queue", (len(state.running), *waiting_jobs(state), running, waiting[: _JOBS_LISTED - len(running)]))

    def _money(self, state: RunState, event: ev.Event) -> None:
        ledger = state.ledger
        self._set("spent", (None if ledger.unpriced else round(ledger.spent_usd, 6), ledger.requests, ledger.estimated))
        if isinstance(event, ev.GrantSettled) and (agent := state.agents.get(event.author)):
            if spending := ledger.spending.get((agent.group, event.purpose)):
                row = (spending.requests, spending.tokens, round(spending.usd, 6))
                self._set(f"spending/{agent.group}/{event.purpose}", row)
            for name in event.saved.keys() & ledger.saved.keys():
                self._set(f"saved/{name}", (ledger.saved[name].tokens, ledger.saved[name].usd))
            self._append(
                f"turn/{event.author}", (event.purpose, event.tokens, event.usd, event.calls, event.error, event.cut_by)
            )
            if event.transcript:
                self.turns[self.frames] = event.author, event.transcript

    def _profiles(self, state: RunState, event: ev.Event) -> None:
        for side, result in (
            ("baseline", state.analyses.profiles.get(state.task.baseline)),
            ("champion", state.latest_profile),
        ):
            if result and (profile := result.profile):
                if result.stacks:
                    self.flames[result.seq] = result.stacks
                words = profile.text or show_shares(profile)
                self._set(f"profile/{side}", (self.numbers[result.snapshot], words, result.stacks and result.seq))

    def _boards(self, state: RunState, event: ev.Event) -> None:
        if _only_waits_for_a_score(state, event):
            return
        for number, group in state.groups.items():
            if (size := self._board_sizes.get(number, 0)) < (grown := len(group.board)):
                self._board_sizes[number] = grown
                for entry in group.board[size:]:
                    self._append(f"board/{number}", self._entry(state, entry))
                    self._agent(state, entry.author)
                best = self._levels.of(group.best) if is_a_time(state) else group.score
                self._set(f"group/{number}", (self.numbers.get(group.best, 1), best))
                self._set(f"direction/{number}", group.direction)

    def _entry(self, state: RunState, entry: Entry) -> tuple[object, ...]:
        snapshot = self.numbers.get(entry.snapshot or "")
        origin = entry.group if entry.relayed else 0
        said = (
            entry.text if entry.grade == "claimed" else with_units(state, entry.text),
            entry.claim,
            show_knobs(entry.knobs),
            entry.why,
        )
        return entry.grade, entry.kind, entry.author, origin, snapshot, *said

    def _agents(self, state: RunState, event: ev.Event) -> None:
        """Show the agents that an event is about, but not by."""
        names: Iterable[str] = state.agents
        if isinstance(event, _NAMES_AN_AGENT):
            names = [event.agent]
        elif isinstance(event, ev.Granted):
            names = [asked.author] if (asked := state.ledger.open.get(event.request)) else []
        for name in names:
            self._agent(state, name)

    def _agent(self, state: RunState, name: str) -> None:
        if agent := state.agents.get(name):
            since = None if agent.stopped or state.stopping else round(self._clock(state, agent.since), 1)
            detail = agent.stopped.detail if agent.stopped else ""
            self._set(f"agent/{name}", (agent.group, show_activity(state, name), since, detail))

    def _after_any(self, state: RunState, event: ev.Event) -> None:
        if event.author in state.agents:
            self._agent(state, event.author)
        self._set("awaited", show_waiting_for(state))
        if event is state.last_error:
            self._standing(state, event)

    def _counts(self, state: RunState, event: ev.Event) -> None:
        self._set("counts", (state.evaluated, state.submitted, state.promotions, state.own_promotions))

    def _milestones(self, state: RunState, event: ev.Event) -> None:
        if isinstance(event, ev.Opened | ev.Resumed | ev.ReviewStarted):
            sealing = state.clock_began - state.started.time - self._idle if state.started else 0
            self._append("run", _describe(state) | {"opened": state.opened.time + self._idle, "uncounted": sealing})
        if event is state.started:
            self._append("started", True)
        if isinstance(event, ev.Baselined | ev.Promoted | ev.Revoked) and state.champion.score is not None:
            champion = state.champion
            about = self._levels.of_champion(state), champion.agent, champion.evaluated, champions_summary(state)
            self._set("champion", (self.numbers[champion.snapshot], *about))
        if event is state.lead_decision and state.lead_decision:
            self._set("lead", (state.lead_decision.assessment, state.lead_decision.error))
        if isinstance(event, ev.Reviewed):
            self._set(
                "review", (self.numbers.get(event.snapshot), ADVICE[event.advice], event.findings, event.failures)
            )
        self._set("outsiders", state.outside_agents)
        self._set("absent", bool(state.absent) and not state.finished)

    def _standing(self, state: RunState, event: ev.Event) -> None:
        summary, timed = summarize(state), is_a_time(state)
        standing = {
            "state": summary.state,
            "because": show_stop(summary.stopped_by) if summary.stopped_by else None,
            "error": summary.error,
            "noisy": summary.noisy,
            "sandbox": summary.sandbox,
            "baseline_dev": None if timed else state.dev_score(state.task.baseline),
            "baseline_time": show_with_unit(state, summary.baseline.score, True) if timed else None,
            "sealed_speed_up": speed_up(summary.sealed.gain) if timed and summary.sealed else None,
            "interval": show_interval(summary.sealed.gain if summary.sealed else claimed_gain(state)) if timed else "",
            "gain": show_gain_so_far(state),
            "result": score_rows(summary, functools.partial(show_with_unit, state)) if summary.sealed else None,
            "held_out": SEALED_IS_THE_RESULT if summary.held_out else "",
            "troubles": summary.troubles,
            "account": for_the_user(summary.account),
        }
        self._set("standing", standing)


def _only_waits_for_a_score(state: RunState, event: ev.Event) -> bool:
    if isinstance(event, ev.JobOrdered):
        return event.kind == "evaluation"
    return isinstance(event, ev.EvaluationRequested) and event.snapshot in state.evaluation_requests


@functools.cache
def _steps_for(kind: type[ev.Event]) -> list[Callable[[Timeline, RunState, Any], None]]:
    """Return the steps that can add to the frame of this kind of event. A long log is mostly kinds that need few."""
    is_routine = issubclass(kind, _ROUTINE)
    needs = {
        Timeline._origins: issubclass(kind, (*_BRINGS_A_SNAPSHOT, ev.Opened, ev.Baselined, ev.BatchMerged)),
        Timeline._history: issubclass(kind, (ev.Evaluated, ev.Submitted, ev.Screened, ev.Verified)),
        Timeline._queue: issubclass(kind, _CHANGES_THE_QUEUE),
        Timeline._merge_queue: issubclass(kind, _CHANGES_THE_MERGE_QUEUE),
        Timeline._ideas: not is_routine,
        Timeline._money: issubclass(kind, (ev.Granted, ev.GrantSettled)),
        Timeline._profiles: issubclass(kind, (ev.Profiled, ev.Promoted, ev.Revoked)),
        Timeline._boards: not issubclass(kind, (ev.JobStarted, ev.GrantRequested, ev.Granted, ev.GrantSettled)),
        Timeline._agents: issubclass(kind, _CHANGES_OTHER_AGENTS),
        Timeline._milestones: not is_routine,
        Timeline._counts: not is_routine or kind is ev.Evaluated,
        Timeline._after_any: True,
        Timeline._standing: issubclass(kind, _CHANGES_THE_STANDING),
        Timeline._changes: issubclass(kind, (ev.Promoted, ev.Revoked, ev.Sealed, ev.Resumed)),
    }
    return [step for step, is_needed in needs.items() if is_needed]


def _describe(state: RunState) -> dict[str, object]:
    task, plan = state.task, state.plan
    return {
        "id": state.opened.run,
        "task": task.name,
        "metric": task.metric,
        "goal": task.goal,
        "directions": plan.directions,
        "swarm": show_swarm(plan),
        "tuners": plan.has_tuners,
        "time": plan.time,
        "max_evaluations": plan.max_evaluations,
        "budget": plan.budget,
        "model": plan.model.name if plan.model else None,
        "quiet": QUIET,
    }
