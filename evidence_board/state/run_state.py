"""Defines the state of a run. It is plain data, and only the fold changes it."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from evidence_board import events as ev
from evidence_board.state.analyses import Analyses
from evidence_board.state.board import Entry, describe_evaluation
from evidence_board.state.compact import Evaluations, IdSet, PackedList
from evidence_board.state.crew import Crew
from evidence_board.state.ideas import Ideas
from evidence_board.state.ledger import Ledger
from evidence_board.state.merge_queue import MergeQueue
from evidence_board.state.witnesses import Witnesses

RECENT_FINDINGS = 64
STALL_AFTER = 3
"""A group has stalled after this many evaluations without a gain for each of its agents."""
LEAD, READER, REVIEWER = "lead", "reader", "review"
WARM_START, CHILD_RUNS = "earlier-run", "child-runs"
"""The stand-ins: one submits an earlier run's champion, and the other holds the grants of child runs."""
POLISHER = "tuner-"
"""The name of a tuner that works beside agents of another kind begins with this."""
JOB_SECONDS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
"""The upper ends of the buckets in which the jobs' durations are counted."""

Activity = Literal["host", "work", "budget", "model", "tools", "evaluation", "verdict"]
"""An activity is what an agent waits for, or is busy with."""


@dataclass(slots=True)
class ArchivedSnapshot:
    number: int
    score: float
    explored: int = 0
    """Counts the evaluations that have started from the snapshot."""


@dataclass(slots=True)
class Effort:
    """What a group has added to the run's best dev score, and at what cost.

    Older evaluations count for less.
    """

    gain: float = 0.0
    usd: float = 0.0
    evaluations: float = 0.0


@dataclass(slots=True)
class Group:
    direction: str
    best: str
    """The group's agents build on this snapshot."""
    score: float | None
    """The score of `best` on the dev cases."""
    since_gain: int = 0
    moves: int = 0
    moved_at: int = 0
    recent: Effort = field(default_factory=Effort)
    board: PackedList[Entry] = field(default_factory=lambda: PackedList(Entry))
    received: set[str] = field(default_factory=set)
    """The ids of the entries that were relayed to the group."""
    relay_times: deque[float] = field(default_factory=lambda: deque(maxlen=16))
    hints: deque[Entry] = field(default_factory=lambda: deque(maxlen=3))


@dataclass(slots=True)
class Agent:
    group: int
    since: float
    doing: Activity = "host"
    calls: tuple[str, ...] = ()
    status: Literal["ordered", "working", "stopped"] = "ordered"
    stopped: ev.AgentStopped | None = None
    measured: ev.Evaluated | None = None
    """The agent's latest valid evaluation."""
    snapshot: str | None = None
    """The snapshot that it last had evaluated or submitted. On another host, it starts from there."""
    host: str | None = None
    placement: int = 0
    role: ev.AgentRole = "member"
    sends_heartbeats: bool = False
    """A guest that does is lost when they stop."""
    former_group: int = 0
    reassigned_at: int = 0

    def group_at(self, seq: int) -> int:
        """Return the agent's group at this event. What it asked for before a move stays its former group's."""
        return self.former_group if seq < self.reassigned_at else self.group

    @property
    def was_declined(self) -> bool:
        """Return whether the agent stopped because its host cannot serve the run. Another host may."""
        return self.needs_a_host and self.stopped is not None and self.stopped.reason == "fatal"

    @property
    def needs_a_host(self) -> bool:
        return self.role in ("member", "lead", "reader", "polisher", "breaker")

    @property
    def works_on_the_task(self) -> bool:
        """Return whether the agent edits and submits code, unlike the lead and the roles that only hold grants."""
        return self.role in ("member", "guest")


@dataclass(frozen=True)
class Champion:
    snapshot: str
    score: float | None
    agent: str | None = None
    verdict: ev.Verified | None = None
    time: float = 0.0
    evaluated: int = 0
    """The run's count of evaluations at the promotion."""
    changes: tuple[str, ...] = ()
    """The promotion brought these changes."""


@dataclass(slots=True)
class Durations:
    """A histogram of the jobs' durations, in the buckets of `JOB_SECONDS`, with their sum."""

    counts: list[int] = field(default_factory=lambda: [0] * (len(JOB_SECONDS) + 1))
    seconds: float = 0.0


@dataclass(slots=True)
class RunState:
    """The state is all that is known about a run, as the fold computes it from the log."""

    opened: ev.Opened
    plan: ev.Plan
    champion: Champion
    start_snapshot: str
    """The groups begin with this snapshot."""
    former_champions: list[Champion] = field(default_factory=list)
    """The champion's predecessors, from the baseline on. None of them has been revoked."""
    revocations: list[ev.Revoked] = field(default_factory=list)
    seen: IdSet = field(default_factory=IdSet)
    """The ids of the events that the fold has applied."""
    last_time: float = 0.0

    baseline: ev.Baselined | None = None
    started: ev.Started | None = None
    clock_began: float = 0.0
    """When the run would have started, had it never been interrupted."""
    stopping: ev.Stopping | None = None
    user_stop: ev.Stopping | None = None
    """A person's request to stop. It may come after the time is up, and then cuts the grace short."""
    delivering: ev.JobOrdered | None = None
    delivered: ev.Delivered | None = None
    sealing: ev.JobOrdered | None = None
    sealed: ev.Sealed | None = None
    remeasured: list[ev.Remeasured] = field(default_factory=list)
    finished: bool = False

    term: int = 0
    """How often the run was resumed."""
    reopenings: int = 0
    """How often the run was resumed after it had stopped."""
    seals: int = 0
    placements: int = 0
    members_ordered: int = 0
    """Counts the ordered agents whose role is `member`."""
    guests: int = 0
    absent: tuple[str, ...] = ()
    """The coordinator gets no heartbeat from any process of these roles."""
    hosts: Crew = field(default_factory=Crew)
    verifiers: Crew = field(default_factory=Crew)

    groups: dict[int, Group] = field(default_factory=dict)
    agents: dict[str, Agent] = field(default_factory=dict)
    relay_candidates: dict[str, Entry] = field(default_factory=dict)
    """Recent entries that other groups could use."""
    offered_texts: set[str] = field(default_factory=set)
    """The normalized texts of the posts that were offered to other groups, so that none is offered twice."""
    dead_ends: deque[Entry] = field(default_factory=lambda: deque(maxlen=1000))
    best_dev_score: float | None = None
    archive: dict[str, ArchivedSnapshot] = field(default_factory=dict)
    shifted_at: int = 0
    """The count of evaluations when an agent last changed groups."""
    lead_decision: ev.Led | None = None
    breaker_ordered: float = 0.0
    reviewing: bool = False
    review: ev.Reviewed | None = None

    jobs: dict[str, ev.JobOrdered] = field(default_factory=dict)
    """The jobs that have been ordered, have no result yet, and are still wanted."""
    running: dict[str, ev.JobStarted] = field(default_factory=dict)
    progress: dict[str, ev.Progressed] = field(default_factory=dict)
    starts: Counter[str] = field(default_factory=Counter)
    """How often each open job has been started."""
    child_requests: dict[str, ev.ChildRequested | ev.ChildEnded] = field(default_factory=dict)
    """Each open job's latest request for a child run, or the answer to it."""
    evaluation_requests: dict[str, list[ev.EvaluationRequested]] = field(default_factory=dict)
    """The requests that wait for an evaluation. They are keyed by snapshot, like the next four fields."""
    evaluations: Evaluations = field(default_factory=Evaluations)
    verdicts: dict[str, ev.Verified] = field(default_factory=dict)
    """Each snapshot's latest verdict."""
    dev_scores: dict[str, float] = field(default_factory=dict)
    """The dev scores that come from screenings and verdicts."""
    failures: dict[str, str] = field(default_factory=dict)
    """The failures that `evaluations` lacks, in words that an agent may read."""
    queue: MergeQueue = field(default_factory=MergeQueue)
    ideas: Ideas = field(default_factory=Ideas)
    analyses: Analyses = field(default_factory=Analyses)
    witnesses: Witnesses = field(default_factory=Witnesses)
    last_result_time: float = 0.0
    last_error: ev.Result | None = None

    evaluations_ordered: int = 0
    evaluated: int = 0
    submitted: int = 0
    trials: int = 0
    evaluation_outcomes: Counter[str] = field(default_factory=Counter)
    screening_outcomes: Counter[str] = field(default_factory=Counter)
    verdict_outcomes: Counter[str] = field(default_factory=Counter)
    durations: dict[ev.JobKind, Durations] = field(default_factory=dict)
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def seconds(self) -> float:
        return self.last_time - self.clock_began if self.started else 0.0

    @property
    def time_used(self) -> float:
        """Return the seconds used of the time limit. The last verdicts and the sealed cases do not count against it."""
        return max(self.stopping.time - self.clock_began, 0) if self.stopping and self.started else self.seconds

    @property
    def queue_is_closed(self) -> bool:
        """Return whether the champion is final, because its delivery or its seal has been ordered."""
        return bool(self.delivering or self.sealing)

    @property
    def task(self) -> ev.FrozenTask:
        return self.opened.task

    @property
    def outside_agents(self) -> int:
        """Count the agents whose cost cannot be known."""
        return self.guests + (0 if self.plan.agents.cost_is_known else self.members_ordered)

    @property
    def runs_untrusted_code(self) -> bool:
        return self.plan.is_untrusted or self.guests > 0

    @property
    def promotions(self) -> int:
        return len(self.former_champions)

    @property
    def own_promotions(self) -> int:
        """Count the promotions that this run has paid for, which leaves out that of a warm start's champion."""
        if not self.started:
            return 0
        if self.start_snapshot == self.task.baseline:
            return self.promotions
        return max(self.promotions - 1, 0)

    @property
    def errors(self) -> int:
        return sum(each["error"] for each in (self.evaluation_outcomes, self.screening_outcomes, self.verdict_outcomes))

    @property
    def is_noisy(self) -> bool:
        return bool(self.baseline and self.baseline.noisy)

    @property
    def verdicts_occupy_a_machine(self) -> bool:
        """Return whether a verdict is a long series of pairs, which takes its verifier's whole machine."""
        return self.is_noisy and not self.plan.measuring_costs_money

    @property
    def timing(self) -> ev.Timing | None:
        """Return how pairs are being timed: the way that pauses other commands, if a running job has come to one."""
        running = [each.timing for each in self.progress.values() if each.timing]
        usual = self.baseline.outlook.timing if self.baseline and self.baseline.outlook else None
        return next((each for each in running if each.way != "one_core"), running[0] if running else usual)

    @property
    def evaluations_left(self) -> float:
        limit = self.plan.max_evaluations
        return float("inf") if limit is None else limit - self.evaluations_ordered

    @property
    def spendable(self) -> float | None:
        """Return the budget, less what is kept back for the child runs of the seal, or for the breaker."""
        plan = self.plan
        if plan.budget and plan.child_runs and not self.sealing:
            return plan.budget - plan.child_runs.reserve
        if plan.budget and not self.stopping:
            return plan.budget * (1 - plan.breaker_share)
        return plan.budget

    @property
    def breakers_name(self) -> str:
        return f"breaker-{self.reopenings + 1}"

    @property
    def breaker(self) -> Agent | None:
        """Return the agent that tries to break the champion, once it is ordered. Each end of a run has its own."""
        return self.agents.get(self.breakers_name)

    def pack(self) -> None:
        """Keep what has been folded so far in less memory."""
        self.seen.pack()
        self.evaluations.pack()
        for group in self.groups.values():
            group.board.pack()

    def drop_jobs(self, unwanted: Callable[[ev.JobOrdered], bool]) -> None:
        for name in [name for name, job in self.jobs.items() if unwanted(job)]:
            for of_jobs in (self.jobs, self.running, self.progress, self.child_requests, self.starts):
                of_jobs.pop(name, None)

    def can_never_grant(self, usd: float | None) -> bool:
        """Return whether a request would pass the budget even if every open grant turned out to cost nothing."""
        return usd is not None and self.spendable is not None and self.ledger.sunk_usd + usd > self.spendable

    def activity(self, name: str) -> Activity:
        """Return what the agent is busy with, or waits for.

        A model that has replied with no tool call waits for the outcome of its submission, if it has one queued.
        """
        agent = self.agents[name]
        idle = agent.doing == "work" and agent.role == "member" and self.plan.model is not None
        return "verdict" if idle and self.queue.submitted_by(name) else agent.doing

    def dev_score(self, snapshot: str) -> float | None:
        result = self.evaluations.get(snapshot)
        return result.score if result else self.dev_scores.get(snapshot)

    def failure_of(self, snapshot: str) -> str | None:
        """Return how the snapshot has failed, if it ever has. It can then never be champion."""
        result = self.evaluations.get(snapshot)
        if result and result.outcome == "invalid":
            return f"{describe_evaluation(result)} (its evaluation on the dev cases)"
        return self.failures.get(snapshot)

    def failure_of_change(self, snapshot: str) -> str | None:
        """Return how a submitted snapshot has failed, unless by a witness, which may be about what it was built on.

        The change then meets that witness once it is merged.
        """
        return None if snapshot in self.witnesses.refused else self.failure_of(snapshot)

    def behaviour_of(self, snapshot: str) -> ev.Behaviour | None:
        """Return the snapshot's latest comparison with the baseline, if it has had one."""
        return self.witnesses.behaviours.get(snapshot)

    @property
    def patience(self) -> int:
        """Return how many evaluations a group gets for a gain."""
        return max(STALL_AFTER * self.plan.group_size, 8)

    def has_stalled(self, group: int) -> bool:
        return self.groups[group].since_gain >= self.patience

    @property
    def needs_a_reading(self) -> bool:
        """Return whether several agents are to share ideas, and there is a profile to find them from."""
        latest = self.latest_profile
        return bool(self.plan.lists_ideas and latest and latest.profile and latest.profile.spots)

    @property
    def latest_profile(self) -> ev.Profiled | None:
        """Return the profile of the latest champion that has one."""
        champions = (each.snapshot for each in (self.champion, *reversed(self.former_champions)))
        return next((self.analyses.profiles[each] for each in champions if self.analyses.profile_of(each)), None)


def find_entry(state: RunState, seq: int) -> Entry | None:
    """Return the entry that the event with this `seq` put on a board, unless that is only a relay."""
    for group in state.groups.values():
        place = bisect_left(group.board, seq, key=lambda entry: entry.seq)
        if place < len(group.board) and group.board[place].seq == seq and not group.board[place].relayed:
            return group.board[place]
    return None
