"""Defines the events of the log, which are its stored format. A change to one needs a step in upgrade.py."""

from typing import Literal

import msgspec
from msgspec import Struct

FORMAT = 1

Goal = Literal["maximize", "minimize"]
Outcome = Literal["better", "not_better", "invalid", "error"]
Failure = Literal[
    "snapshot", "build", "check", "crash", "timeout", "memory", "processes", "output", "rejected", "limit",
    "behaviour",
]  # fmt: skip
JobKind = Literal[
    "baseline", "evaluation", "screening", "verdict", "delivery", "sealed", "profile", "coverage", "behaviour"
]
AnalysisKind = Literal["profile", "coverage", "behaviour"]
"""Jobs that agents may ask for, and that never promote."""
ChangeOutcome = Literal[
    "promoted", "not_better", "invalid", "error", "conflict", "redundant", "included", "removed", "revoked",
    "unjudged",
]  # fmt: skip
Confirmation = Literal["confirmed", "too_few_runs", "does_not_carry_over", "failed"]
PostKind = Literal["finding", "dead_end", "note"]
StopReason = Literal["time", "evaluations", "target", "budget", "exhausted", "user", "error"]
Priority = Literal["P0", "P1", "P2", "P3"]
Trust = Literal["full", "weak"]
"""Trust is weak if the score rests on what the candidate's own process reports. It says nothing else."""
AgentRole = Literal["member", "guest", "lead", "reader", "polisher", "reviewer", "breaker", "stand_in"]
"""A stand-in runs on no host. It is the author of what comes from outside the swarm: a whole snapshot, or a bill."""
Way = Literal["one_core", "all_cores", "in_turns"]
"""How a pair is timed: in alternating slices, on one core or on all, or one run after the other."""
Unfinished = Literal["dividing", "weighing", "proving", "ordering"]
"""The parts of trimming: dividing the champion into its submissions, weighing each, proving what is left, and ordering
that into commits."""
Knobs = dict[str, int | float | str]


class Price(Struct, frozen=True):
    """A model's prices are in dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class Tokens(Struct, frozen=True):
    """The four counts do not overlap, so they add up to the total."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0

    @property
    def sent(self) -> int:
        return self.input + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.sent + self.output

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(
            self.input + other.input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
        )


class Saving(Struct, frozen=True):
    """What a mechanism of the harness saved. A value below zero is what it cost."""

    tokens: int
    usd: float | None

    def __add__(self, other: "Saving") -> "Saving":
        return Saving(
            self.tokens + other.tokens, None if self.usd is None or other.usd is None else self.usd + other.usd
        )


class StreamRule(Struct, frozen=True):
    """A stream rule cuts off a model's reply when it matches the pattern, and sends the model the reminder."""

    pattern: str
    reminder: str


class Prompts(Struct, frozen=True, kw_only=True):
    """A harness profile can replace these prompts. None means Waggle's own."""

    system: str | None = None
    opening: str | None = None
    compaction: str | None = None
    reducer: str | None = None


class Harness(Struct, frozen=True, kw_only=True):
    """A harness profile says which mechanisms are on, and sets their thresholds."""

    action_fusion: bool
    hashline: bool
    observation_pack: bool
    evidence_preserving_reducer: bool
    online_context_compact: bool
    pack_above: int
    pack_after: int
    pack_arguments: bool
    pack_superseded: bool
    pack_in_batches: bool
    reduce_above: int
    compact_keep: int
    horizon: int
    cache_write_read_ratio: float | None = None
    context_window: int | None = None
    shared_reading: bool = False
    cells: bool = False
    subagents: bool = False
    stream_rules: tuple[StreamRule, ...] = ()
    prompts: Prompts = Prompts()


class Paced(Struct, frozen=True):
    """A request waited this many seconds for its turn, while its host sent this many a minute."""

    seconds: float
    per_minute: float


class Model(Struct, frozen=True):
    name: str
    base_url: str | None = None
    price: Price | None = None
    """The price that the user gave. Without one, the published price is looked up."""
    role: str = "agents"
    """Names the variables that may hold the model's own key, headers and query, such as WAGGLE_LEAD_API_KEY."""
    needs: tuple[str, ...] = ()
    """Those of them that were set when the run began must be set on every host. Their values are never logged."""
    beside: str = ""
    """The model is on this role's server, and takes that role's variables where it has none of its own."""
    own_key_only: bool = False
    """The provider's usual key is for another role, on the provider's own server, and must not go to this one."""
    effort: str | None = None
    max_reply: int | None = None
    timeout: float | None = None
    """A request fails after this many seconds of silence."""


class FrozenTask(Struct, frozen=True, kw_only=True):
    """A frozen task names its parts by their hashes. `judge` and `secret` are in the private store."""

    name: str
    metric: str
    goal: Goal
    spec: str
    workspace: str
    baseline: str
    judge: str
    secret: str
    variables: str = ""
    """The task's `env`, which `spec` then lacks. Hosts get it, but a run folder keeps it under private/."""
    findings: str = ""
    """In the private store: the baseline's result and profile, if the command that began the run already had them."""


class OutsideAgent(Struct, frozen=True, kw_only=True):
    """The command that starts an outside agent, with the host's variables and folders that it may use."""

    command: str
    env: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    assistant: str = ""
    """What `--agent` named, as NAME or NAME:MODEL. The host knows how to start that, and `command` is empty."""


class WarmStart(Struct, frozen=True, kw_only=True):
    """A warm start is what a run takes over from an earlier one. The snapshot must win a verdict like any other."""

    run: str
    snapshot: str
    posts: tuple[tuple[PostKind, str], ...] = ()


class ChildRuns(Struct, frozen=True, kw_only=True):
    """The limits of a child run. Each case is such a run, of one agent on another task."""

    budget: float
    max_evaluations: int
    time: float
    reserve: float
    """The part of the parent run's budget that is kept back for the sealed cases."""


class AgentTraits(Struct, frozen=True, kw_only=True):
    """All that the coordinator and the verifiers know of a kind of agent. Each default is the cautious one."""

    name: str
    trusted: bool = False
    """It only changes values that the task's author has marked, so its snapshots may run without a sandbox."""
    cost_is_known: bool = False
    """It spends money only under the run's grants, so the summary can state the run's cost."""
    searches_knobs: bool = False
    """Its submissions are whole states that replace each other. They are free, and it can change hosts at any time."""


TUNERS = AgentTraits(name="tuner", trusted=True, cost_is_known=True, searches_knobs=True)
MODEL_AGENTS = AgentTraits(name="model", cost_is_known=True)
OUTSIDE_AGENTS = AgentTraits(name="outside")


class Plan(Struct, frozen=True, kw_only=True):
    """The plan holds a run's settings, as the first event of its log records them."""

    directions: tuple[str, ...]
    """There is one direction for each group."""
    group_size: int
    seed: int
    time: float
    max_evaluations: int | None = None
    target: float | None = None
    budget: float | None = None
    model: Model | None = None
    reducer_model: Model | None = None
    harness: Harness | None = None
    sandbox: Literal["auto", "landlock", "none"] = "auto"
    outside_agent: OutsideAgent | None = msgspec.field(default=None, name="outsider")
    warm_start: WarmStart | None = msgspec.field(default=None, name="inheritance")
    group_models: dict[int, Model] = {}
    advisor_model: Model | None = None
    lead_model: Model | None = None
    lead_every: float = 60.0
    archive: bool = False
    shift_effort: bool = False
    board: bool = True
    """Without boards, each agent is a group of its own, and nothing passes between the agents."""
    child_runs: ChildRuns | None = msgspec.field(default=None, name="children")
    grace: float | None = None
    """The merge queue gets this many seconds to drain when the time is up. None means the default."""
    agent_traits: AgentTraits | None = None
    """Read it through `agents`."""
    analyses: tuple[AnalysisKind, ...] = ()
    """The run makes these kinds of analysis."""
    tuners: int = 0
    """Beside agents of another kind, this many tuners polish the knobs of each new champion."""
    trim_time: float | None = 0.0
    """Before the seal, a verifier gets this many seconds to trim the champion. None means the time that is left."""
    worth: float = 0.0
    """A change that gains less than this share is left out of the delivery."""
    breaker_share: float = 0.0
    """This share of the budget is kept for a model that tries to break the champion. With 0, none tries."""
    lists_ideas: bool = False
    """The agents share one list of ideas."""
    wins_back: float | None = None
    """The run stops once its promotions together have gained this share."""

    @property
    def agents(self) -> AgentTraits:
        """Return the agents' traits. If the plan has none, they follow from whether it has a model or a command."""
        if self.agent_traits:
            return self.agent_traits
        if self.model:
            return MODEL_AGENTS
        return OUTSIDE_AGENTS if self.outside_agent else TUNERS

    @property
    def measuring_costs_money(self) -> bool:
        """Return whether every run of a case is paid for, so that none is made that the run can do without.

        Three policies follow: `trims`, `Change.goes_alone` and `RunState.verdicts_occupy_a_machine`.
        """
        return self.child_runs is not None

    @property
    def trims(self) -> bool:
        return self.trim_time != 0 and not self.measuring_costs_money

    @property
    def models(self) -> list[Model]:
        others = (self.reducer_model, self.advisor_model, self.lead_model)
        return list(dict.fromkeys(filter(None, (self.model, *self.group_models.values(), *others))))

    @property
    def has_tuners(self) -> bool:
        return self.agents.searches_knobs

    @property
    def is_untrusted(self) -> bool:
        """Return whether the run's snapshots must be treated as untrusted code.

        Even trusted agents may start from an earlier run's champion, which a model may have written.
        """
        return not self.agents.trusted or self.warm_start is not None


class Gain(Struct, frozen=True, kw_only=True):
    """A gain is an improvement as a share of the reference score, with its 95% interval if the scores are noisy."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def margin_of_error(self) -> float:
        """Return the distance from the value to either end of the interval, or 0 if there is none."""
        return 0.0 if self.high is None else self.high - self.value


class Timing(Struct, frozen=True, kw_only=True):
    """How the pairs of a comparison were timed. Only on one core do other commands go on meanwhile."""

    way: Way
    why: str = ""
    """Why no sharper way was valid, in Waggle's own words."""


IN_TURNS = Timing(way="in_turns")
"""How pairs were run if nothing says so."""


class Comparison(Struct, frozen=True, kw_only=True):
    """Compares the baseline and the champion on one set of cases.

    `reason` says why a score is None, or what the champion's child runs lost.
    """

    baseline: float | None
    champion: float | None
    gain: Gain | None = None
    runs: int = 1
    reason: str = ""
    cases: int = 0
    worse: dict[str, Gain] = {}
    """On these cases the champion is worse by more than their noise. The worst comes first."""
    peak_memory: tuple[int, int] | None = None
    """The peaks of the baseline and of the champion, in bytes."""
    untimed: dict[str, tuple[float, float]] = {}
    """If calls are timed, these are the baseline's and the champion's seconds for `start_up` and `first_call`."""
    timing: Timing | None = None


class Outlook(Struct, frozen=True, kw_only=True):
    """An outlook forecasts a run's speed and sensitivity from the baseline's runs, on the machine that made them."""

    seconds: dict[str, float]
    """How long one run of each of the task's commands takes."""
    cases: int
    smallest_gain: float
    evaluations_a_minute: float
    timing: Timing | None = None
    verdicts: tuple[tuple[float, float], ...] = ()
    """For a few gains on a noisy score, the seconds from a submission to its verdict if nothing else runs."""


class Checks(Struct, frozen=True, kw_only=True):
    """What a task times, and what holds a result to be right. All but the two commands is in Waggle's own words."""

    timed: str
    command: str = ""
    compared: str
    check: str | None = None
    """The command of the tests. It is empty if the user has left them out."""
    tests: int | None = None
    """How many passed on the baseline, if the runner's output could be read."""
    has_tests: bool = False
    """A task with a judge of its own may have tests, and name none."""
    not_checked: tuple[str, ...] = ()
    accepted: tuple[str, ...] = ()
    """The differences that the user has accepted, by name."""
    altered: str = ""
    """What is altered to make held-out cases for a task that has none of its own. Empty if nothing can be."""


class Witness(Struct, frozen=True, kw_only=True):
    """An input on which a snapshot and the baseline behave differently. It is never made from a held-out case."""

    kind: Literal["calls", "memory", "input"]
    name: str
    """What differs, and how, as in `lib.parse/result`. Other witnesses of that difference have the same name."""
    text: str
    """A few lines to paste: Python, or for an `input`, shell."""
    old: str
    new: str
    excuse: str = ""
    """Why it refuses nothing, if it does not: the user has accepted it, or it needs types that were never seen."""
    replay: str = ""
    """What a verifier needs to try it again."""


class Behaviour(Struct, frozen=True, kw_only=True):
    """What came of running a snapshot and the baseline on varied calls and inputs. Only what both answered counts."""

    calls: int = 0
    functions: int = 0
    inputs: int = 0
    witnesses: tuple[Witness, ...] = ()
    not_reached: dict[str, tuple[int, ...]] = {}
    """The changed lines of Python that none of the calls ran."""
    why_none: str = ""
    """Why no call was made, if none was."""

    @property
    def refusals(self) -> tuple[Witness, ...]:
        return tuple(each for each in self.witnesses if not each.excuse)


class HotLine(Struct, frozen=True):
    number: int
    share: float
    source: str


class HotSpot(Struct, frozen=True, kw_only=True):
    """A hot spot is a function of an editable file, with its shares of a profile's time."""

    function: str
    path: str
    share: float
    """Spent in the function, or in code that it called and that is not editable."""
    total: float
    """Also counts the editable functions that it called."""
    lines: tuple[HotLine, ...] = ()
    callers: tuple[str, ...] = ()
    waiting: float = 0.0
    """The part of `share` in which it waited, and nothing else ran."""

    @property
    def name(self) -> str:
        return f"{self.function} in {self.path}"


class Profile(Struct, frozen=True, kw_only=True):
    """A profile says where a snapshot's time goes on the dev cases."""

    profiler: str
    samples: int = 0
    spots: tuple[HotSpot, ...] = ()
    own: float = 0.0
    """The share of the time that was spent in the editable files' own code."""
    libraries: dict[str, float] = {}
    """The shares spent in other code, which the editable files called."""
    collecting: float = 0.0
    """The share of garbage collection, which is in no hot spot."""
    waiting: float = 0.0
    """The share in which no thread could run."""
    text: str = ""
    """A task's own profile command printed this, if that was not a list of stacks."""


class Proposal(Struct, frozen=True, kw_only=True):
    """An idea, as its author has put it."""

    text: str
    place: str = ""
    """A path, and after a colon, a function."""
    gain: float | None = None
    """The share of the score that its author expects of it."""


class Lines(Struct, frozen=True):
    """A stretch of a file, by the baseline's numbers, which are the same for all agents."""

    path: str
    first: int
    last: int


class Look(Struct, frozen=True):
    """A call of a tool that only reads."""

    tool: str
    arguments: str


class Event(Struct, frozen=True, kw_only=True, tag_field="type", gc=False):
    """Every event of the log has these fields.

    `gc=False` is safe because events form no cycles. A long run keeps too many of them for the collector to walk.
    """

    seq: int = 0
    """The event's position in the log, counted from 1. Readers set it."""
    id: str = ""
    time: float = 0.0
    author: str = ""


# From the coordinator.


class CoordinatorEvent(Event, frozen=True, kw_only=True):
    term: int | None = None
    """How often the run had been resumed when this coordinator took it over. After the next resume, events
    of this term are ignored."""


class Opened(Event, frozen=True, kw_only=True, tag="opened"):
    """The first event of every log. It records the task and the plan."""

    format: int = FORMAT
    run: str
    task: FrozenTask
    plan: Plan


class Resumed(CoordinatorEvent, frozen=True, kw_only=True, tag="resumed"):
    """A coordinator has taken the run over. This ends the term that the event names, and begins the next."""

    plan: Plan
    """Has the limits that hold from now on."""
    seconds: float
    """The time on the run's clock, which stands still from a stop or a crash until the resume."""


class Waiting(CoordinatorEvent, frozen=True, kw_only=True, tag="waiting"):
    """The coordinator is waiting for processes that the run needs."""

    roles: tuple[str, ...]
    """No process of these roles sends heartbeats. If there are none, the wait is over."""


class Started(CoordinatorEvent, frozen=True, kw_only=True, tag="started"):
    """The baseline is valid, and the run's clock starts."""


class AgentOrdered(CoordinatorEvent, frozen=True, kw_only=True, tag="agent_ordered"):
    """An agent is added to a group. It starts once it has been placed on a host."""

    agent: str
    group: int
    role: AgentRole = "member"


class Placed(CoordinatorEvent, frozen=True, kw_only=True, tag="placed"):
    """An agent is assigned to a host."""

    agent: str
    host: str
    placement: int
    """Numbers the agent's placements, from 1."""


class JobOrdered(CoordinatorEvent, frozen=True, kw_only=True, tag="job_ordered"):
    """The coordinator asks the verifiers for a job."""

    kind: JobKind
    snapshot: str
    against: str | None = None
    trial: int = 0
    """For a verdict or a delivery, this is the verdict's number in the run, which sets its share of the run's error
    rate. For a sealed job, it counts the earlier sealed jobs, each of which had cases of its own."""
    batch: str = ""
    """A screening or a verdict belongs to this batch."""
    delivery: str = ""
    """A sealed job also measures this snapshot, which was trimmed from the champion."""


class Part(Struct, frozen=True):
    """A part is one change of a batch: the difference from `base` to `snapshot`."""

    change: str
    """A change has the id of its first submission."""
    base: str
    snapshot: str


class BatchOpened(CoordinatorEvent, frozen=True, kw_only=True, tag="batch_opened"):
    """Changes are to be merged into `onto`, in this order, and the result compared with it."""

    purpose: Literal["screening", "verdict"]
    onto: str
    parts: tuple[Part, ...]


class BatchMerged(CoordinatorEvent, frozen=True, kw_only=True, tag="batch_merged"):
    """A batch's changes have been merged into one snapshot.

    A change that is named nowhere here clashes with an earlier one of the batch, and waits for the next batch.
    """

    batch: str
    snapshot: str
    changes: tuple[str, ...]
    """The snapshot holds these changes."""
    conflicts: dict[str, tuple[str, ...]] = {}
    """The changes that conflict with the batch's `onto`, each in the paths given."""
    contained: tuple[str, ...] = ()
    """The batch's `onto` already holds these changes."""


class BatchClosed(CoordinatorEvent, frozen=True, kw_only=True, tag="batch_closed"):
    """The batch is not promoted, and a result that is still to come for it counts for nothing."""

    batch: str
    why: Literal["stale", "split", "displaced"]


class Settled(CoordinatorEvent, frozen=True, kw_only=True, tag="settled"):
    """A change has failed on its own, or is `included` in a later one that has been promoted."""

    change: str
    outcome: ChangeOutcome
    reason: str
    """The reason quotes no hidden case."""


class Promoted(CoordinatorEvent, frozen=True, kw_only=True, tag="promoted"):
    """A snapshot becomes the champion, after a `better` verdict against the one that it replaces."""

    snapshot: str
    replaces: str
    batch: str = ""
    changes: tuple[str, ...] = ()
    """The changes that were proved together."""


class Revoked(CoordinatorEvent, frozen=True, kw_only=True, tag="revoked"):
    """The champion has failed since its promotion, and its predecessor is champion again."""

    snapshot: str
    restores: str
    reason: str
    """The reason quotes no hidden case."""


class Relayed(CoordinatorEvent, frozen=True, kw_only=True, tag="relayed"):
    """An entry of another group's board is copied to this group's."""

    origin: str
    """The id of the original entry."""
    group: int


class Moved(CoordinatorEvent, frozen=True, kw_only=True, tag="moved"):
    """A stalled group starts again from another snapshot: the champion, or one drawn from the archive."""

    group: int
    snapshot: str
    drawn: bool = False


class Seeded(CoordinatorEvent, frozen=True, kw_only=True, tag="seeded"):
    """No reading has brought any ideas, so the profile's hot spots stand in for them."""

    ideas: tuple[Proposal, ...]


class Reassigned(CoordinatorEvent, frozen=True, kw_only=True, tag="reassigned"):
    """An agent changes to another group."""

    agent: str
    group: int


class GuestLost(CoordinatorEvent, frozen=True, kw_only=True, tag="guest_lost"):
    """A guest's heartbeats have stopped, so it counts as gone until it starts again."""

    agent: str


class Granted(CoordinatorEvent, frozen=True, kw_only=True, tag="granted"):
    request: str


class ChildEnded(CoordinatorEvent, frozen=True, kw_only=True, tag="child_ended"):
    """A child run has ended, with a result or with the reason why it has none."""

    request: str
    invalid: str = ""
    """Why the profile could not be used."""
    error: str = ""
    """Why there is no result, if that is no fault of the profile's."""
    run: str = ""
    gain: float = 0.0
    cost_usd: float = 0.0
    requests: int = 0
    tokens: int = 0


class Stopping(CoordinatorEvent, frozen=True, kw_only=True, tag="stopping"):
    reason: StopReason
    detail: str = ""


class Finished(CoordinatorEvent, frozen=True, kw_only=True, tag="finished"):
    pass


# From people, who may also write `Stopping`.


class Hinted(Event, frozen=True, kw_only=True, tag="hinted"):
    text: str
    group: int | None = None
    """None sends the hint to every group."""


# From agents, whose names are the authors.


class FromPlacedAgent(Event, frozen=True, kw_only=True):
    placement: int = 0
    """If the agent has been placed again since this placement, the event has no effect."""


class Joined(Event, frozen=True, kw_only=True, tag="joined"):
    """A guest, who is the author, joins a group. The coordinator did not order this agent, and no host runs it."""

    group: int
    sends_heartbeats: bool = False


class AgentStarted(FromPlacedAgent, frozen=True, kw_only=True, tag="agent_started"):
    pass


class AgentLeft(FromPlacedAgent, frozen=True, kw_only=True, tag="agent_left"):
    """The agent has left its host, which is shutting down."""


class AgentStopped(FromPlacedAgent, frozen=True, kw_only=True, tag="agent_stopped"):
    reason: Literal["done", "gave_up", "fatal"]
    """With `fatal` the host declines the run: the cause, such as a wrong key, would stop its other agents too."""
    detail: str = ""
    """With `done`, this is the last note of an agent that has retired."""


class SharedFiles(Struct, frozen=True):
    """Files, such as a helper script, that come with a post. They are no part of any snapshot."""

    name: str
    """Names their manifest in the store."""
    paths: tuple[str, ...]


class Posted(Event, frozen=True, kw_only=True, tag="posted"):
    kind: PostKind
    text: str
    shared: SharedFiles | None = None
    snapshot: str = ""
    """The text names this snapshot."""


class EvaluationRequested(Event, frozen=True, kw_only=True, tag="evaluation_requested"):
    snapshot: str
    parent: str
    knobs: Knobs = {}
    against: str | None = None
    """If the metric is a time, this is the snapshot to run in pairs with the candidate."""


class AnalysisRequested(Event, frozen=True, kw_only=True, tag="analysis_requested"):
    kind: AnalysisKind
    snapshot: str
    against: str | None = None
    """For coverage, the lines that differ from this snapshot count as changed."""
    program: str = ""
    """For behaviour, Python that calls the project. It is kept for later candidates too."""


class Submitted(Event, frozen=True, kw_only=True, tag="submitted"):
    snapshot: str
    parent: str
    summary: str
    ancestors: tuple[str, ...] = ()
    """The agent's earlier snapshots, the latest first. Without them, the log's parents are followed."""
    ideas: tuple[int, ...] = ()
    """The numbers of the ideas that it tries."""


class ReadingEnded(Event, frozen=True, kw_only=True, tag="reading_ended"):
    """The reader or the lead has read the hot code, or `error` says why that brought nothing."""

    ideas: tuple[Proposal, ...] = ()
    looks: tuple[tuple[Look, ...], ...] = ()
    """What it read, turn by turn. Each agent's conversation begins with the same."""
    error: str = ""


class Proposed(Event, frozen=True, kw_only=True, tag="proposed"):
    ideas: tuple[Proposal, ...]
    claims: bool = False
    """The author takes the first of them, unless another agent has it."""


class Claimed(Event, frozen=True, kw_only=True, tag="claimed"):
    """The author takes an idea if it is open, and then gives back the one that it had."""

    idea: int = 0
    """0 asks for the most worthwhile one."""
    drops: str = ""
    """Why the idea that it had is not worth trying. Nobody gets that one again."""


class Editing(Event, frozen=True, kw_only=True, tag="editing"):
    """The author has changed these lines, and no others, since its last submission or checkout."""

    lines: tuple[Lines, ...]


class Saved(Event, frozen=True, kw_only=True, tag="saved"):
    """An agent's work was saved, because a checkout would have overwritten it."""

    snapshot: str
    parent: str


class LeadRelay(Struct, frozen=True):
    """The lead relays an entry to a group, and says why."""

    entry: int
    """The `seq` at which the entry reached its own board."""
    group: int
    why: str


class Led(Event, frozen=True, kw_only=True, tag="led"):
    """The lead has made a decision, or `error` says why it made none."""

    assessment: str = ""
    directions: dict[int, str] = {}
    relays: tuple[LeadRelay, ...] = ()
    error: str = ""


class GrantRequested(FromPlacedAgent, frozen=True, kw_only=True, tag="grant_requested"):
    usd: float | None
    """The worst-case cost of one model request, or None if the price is unknown."""
    optional: bool = False
    """The agent can do without it, so it is withdrawn as soon as it can never fit the budget."""


class GrantSettled(Event, frozen=True, kw_only=True, tag="grant_settled"):
    """A model request has ended, and its real cost replaces what its grant had reserved."""

    request: str
    model: str
    purpose: str = "agent"
    tokens: Tokens
    usd: float | None
    estimated: bool = False
    error: str = ""
    transcript: str | None = None
    """Names the request's transcript, if the request was answered."""
    calls: tuple[str, ...] = ()
    """The first few tools that the reply called."""
    cut_by: str = ""
    """The pattern of the stream rule that stopped the reply, if one did."""
    saved: dict[str, Saving] = {}
    """Estimates what each mechanism of the harness has saved since the agent's previous request."""
    requests: int = 1
    """Counts the requests made under the grant. A child run makes many."""
    paced: Paced | None = None
    """Set if a rate limit made the request wait."""


# From verifiers.


class JobStarted(Event, frozen=True, kw_only=True, tag="job_started"):
    job: str


class Declined(Event, frozen=True, kw_only=True, tag="declined"):
    """A verifier cannot run the task, and leaves the run's jobs to the others until it starts one again."""

    reason: str
    """May quote the judge."""


class Progressed(Event, frozen=True, kw_only=True, tag="progressed"):
    """A verifier reports how far a long measurement has come. What is left is an estimate."""

    job: str = ""
    pairs: int
    gain: Gain | None
    pairs_left: int
    seconds_left: float
    timing: Timing | None = None


class ChildRequested(Event, frozen=True, kw_only=True, tag="child_requested"):
    """A verifier asks for a child run. This replaces any earlier request of the same job."""

    job: str
    case: str
    """An alias of the case's source. Until e8795a9, it was the source itself."""
    profile: str
    """Names the harness profile's file in the store."""


class Result(Event, frozen=True, kw_only=True):
    """A result is a verifier's answer to a job."""

    job: str = ""
    snapshot: str
    sandbox: str
    reason: str = ""
    """Why the outcome is invalid, an error or not better."""
    withheld: bytes = b""
    """What may quote a held-out case has been moved here, encrypted with the run's secret."""
    failure: Failure | None = None
    """Set if the snapshot is invalid."""


class Baselined(Result, frozen=True, kw_only=True, tag="baselined"):
    """The baseline has been measured."""

    score: float | None = None
    """The score on the hidden cases, or None if the task cannot be run."""
    dev_score: float | None = None
    dev_inputs: str | None = None
    noisy: bool = False
    margin: float = 0.0
    held_out: bool = False
    warnings: tuple[str, ...] = ()
    machine: str = ""
    """If the score is a time, this names the machine that measured it. Other machines' times are scaled to it."""
    trust: Trust = "full"
    checks: Checks | None = None
    outlook: Outlook | None = None
    seal_seconds: float | None = None
    """The shortest sealed measurement should take at most this long. Without it, the run has no latest end."""


class Evaluated(Result, frozen=True, kw_only=True, tag="evaluated"):
    outcome: Literal["valid", "invalid", "error"]
    score: float | None = None
    metrics: dict[str, float] = {}
    feedback: str = ""
    against: str | None = None
    """If the snapshot ran in pairs, this is the other snapshot, and `gain` and `runs` describe those pairs."""
    gain: Gain | None = None
    runs: int = 1


class Profiled(Result, frozen=True, kw_only=True, tag="profiled"):
    """Without a profile, `reason` says why there is none, and how to get one."""

    profile: Profile | None = None
    stacks: str | None = None
    """Names the stacks for a flame graph, in the store."""


class Covered(Result, frozen=True, kw_only=True, tag="covered"):
    """Which of a snapshot's changed lines of Python were never run, unless `reason` says why it cannot."""

    against: str
    changed: int = 0
    missed: dict[str, tuple[int, ...]] = {}
    every_case: bool = False
    """The hidden and sealed cases ran too, and not only the dev cases and `check`."""


class Compared(Result, frozen=True, kw_only=True, tag="compared"):
    """How a snapshot behaves beside the baseline, unless `reason` says why that is not known."""

    behaviour: Behaviour | None = None


class AgainstChampion(Result, frozen=True, kw_only=True):
    """A snapshot has been compared with the champion, or with a snapshot that is expected to become it."""

    against: str
    gain: Gain | None = None
    runs: int = 0
    dev_score: float | None = None
    """Set if the snapshot had to be run on the dev cases."""
    failed_on_dev: bool = False
    champion_failure: Failure | None = None
    """Set, with the outcome `error`, if `against` failed twice at a moment when the baseline did not."""
    behaviour: Behaviour | None = None
    """None if the task has a judge of its own, or the snapshot failed before it got that far."""


class Screened(AgainstChampion, frozen=True, kw_only=True, tag="screened"):
    """A screening: a cheap first measurement, which ranks a change and can refuse it, but never promotes."""

    outcome: Literal["promising", "doubtful", "not_better", "invalid", "error"]


class Verified(AgainstChampion, frozen=True, kw_only=True, tag="verified"):
    """A verdict: it says, from the hidden cases, whether the snapshot is better than `against`."""

    outcome: Outcome
    score: float | None = None
    reference: float | None = None
    trust: Trust = "full"
    timing: Timing | None = None


class Step(Struct, frozen=True, kw_only=True):
    """A step is one commit of a delivery. Its snapshot holds the earlier steps too, and passes the tests."""

    snapshot: str
    changes: tuple[str, ...]
    gain: Gain | None = None
    """The gain over the step before, on the hidden cases, if that was measured."""


class Dropped(Struct, frozen=True, kw_only=True):
    """Edits of the champion that are not in the delivery."""

    why: Literal["layout", "stray", "no_gain", "too_small"]
    paths: tuple[str, ...]
    change: str = ""


class Delivered(Result, frozen=True, kw_only=True, tag="delivered"):
    """The champion, which is `snapshot`, has been trimmed. That promotes nothing.

    Without steps, `reason` or `unfinished` says why the champion is delivered whole.
    """

    steps: tuple[Step, ...] = ()
    dropped: tuple[Dropped, ...] = ()
    verdict: Verified | None = None
    """The verdict on the last step, against the baseline. There is none if that step is the champion."""
    within: float = 0.0
    """The last step was shown to be worse than the champion by at most this share."""
    against_champion: Gain | None = None
    unfinished: tuple[Unfinished, ...] = ()
    """What was left undone, for lack of time or because it could not be done."""
    formatted: bool = False
    lint: Literal["", "passes", "fails"] = ""
    """Empty unless the task has a linter, and the baseline passes it."""
    behaviour: Behaviour | None = None
    """With the failure `behaviour`, the witness that the champion shows. It is then revoked, and not delivered."""

    @property
    def trimmed(self) -> str:
        """Return the snapshot to deliver, or "" if that is the champion."""
        return self.steps[-1].snapshot if self.steps and self.steps[-1].snapshot != self.snapshot else ""


class Sealed(Result, frozen=True, kw_only=True, tag="sealed"):
    """The seal: the final comparison of the baseline and the champion, for each set of cases."""

    splits: dict[str, Comparison] = {}
    caveat: str = ""
    delivery: Comparison | None = None
    """Compares the baseline and the job's `delivery` on the sealed cases."""
    machine: str = ""
    """Describes the machine, for people."""
    busy: str = ""
    """A warning, if other programs kept the machine busy during the timed runs."""
    behaviour: Behaviour | None = None
    """As in `Delivered`. No sealed case has then been opened."""
    held: tuple[str, ...] = ()
    """These changes have had no verdict of their own, but their edits are in the champion."""


# From `waggle confirm`, after the run's end.


class Remeasured(Event, frozen=True, kw_only=True, tag="remeasured"):
    """The baseline and the champion have run one more pair on the sealed cases."""

    champion: float | None
    baseline: float | None
    gain: Gain | None = None
    """Like `answer`, this covers all such pairs since the seal."""
    answer: Confirmation
    reason: str = ""
    """Why the champion failed."""
    withheld: bytes = b""
    """As in `Result`."""
    timing: Timing | None = None
    """Earlier pairs that were timed in another way no longer count."""


# From `waggle review`, after the run's end, with its grants in between.


class ReviewStarted(Event, frozen=True, kw_only=True, tag="review_started"):
    budget: float | None
    """The run's total budget from now on."""


class Finding(Struct, frozen=True, kw_only=True):
    priority: Priority
    confidence: float
    reviewer: str
    path: str
    text: str


class Reviewed(Event, frozen=True, kw_only=True, tag="reviewed"):
    snapshot: str
    model: str
    advice: Literal["ship", "hold", "incomplete"]
    findings: tuple[Finding, ...]
    failures: dict[str, str] = {}
    """What went wrong, for each reviewer that failed."""
    program: str = ""
    """What the breaker wrote. If the run is resumed, it counts as an agent's does."""
    behaviour: Behaviour | None = None
    """How the snapshot and the baseline compared with that program."""


class Obsolete(Event, frozen=True, kw_only=True, tag="obsolete"):
    """Keeps the place of an earlier release's event that no longer has any effect."""


AFTER_THE_END = (Resumed, ReviewStarted, Remeasured)
"""What may follow `Finished`."""
OF_A_REVIEW = (GrantRequested, Granted, GrantSettled, Reviewed)
"""What may also follow `Finished`, but only while a review is under way."""
OF_AGENTS = (
    Joined, AgentStarted, AgentLeft, AgentStopped, Posted, EvaluationRequested, Submitted, GrantRequested, GrantSettled,
    Led, Saved, AnalysisRequested, ReadingEnded, Proposed, Claimed, Editing,
)  # fmt: skip
OF_VERIFIERS = (
    JobStarted, Declined, Progressed, ChildRequested, Baselined, Evaluated, Screened, Verified, Delivered, Sealed,
    Profiled, Covered, Compared,
)  # fmt: skip
KNOWN = (
    Opened | Resumed | Waiting | Started | AgentOrdered | Placed | JobOrdered | Promoted | Relayed | Moved | Granted
    | Stopping | Finished | Hinted | Joined | Reassigned | Obsolete | Led | ReviewStarted | Reviewed
    | AgentStarted | AgentLeft | AgentStopped | Posted | EvaluationRequested | Submitted | GrantRequested | GrantSettled
    | JobStarted | Baselined | Evaluated | Verified | Sealed | ChildRequested | ChildEnded
    | BatchOpened | BatchMerged | BatchClosed | Settled | Revoked | Saved | Progressed | Screened | Remeasured
    | GuestLost | AnalysisRequested | Profiled | Covered | Delivered | Declined | Compared
    | Seeded | ReadingEnded | Proposed | Claimed | Editing
)  # fmt: skip


class Unknown(Event, frozen=True, kw_only=True, tag="unknown"):
    """Stands in for an event of a type that this version does not know."""


class _Header(Struct):
    type: str
    id: str
    time: float
    author: str
    seq: int = 0


_known: msgspec.json.Decoder[Event] = msgspec.json.Decoder(KNOWN)
_header = msgspec.json.Decoder(_Header)
_TYPES = {kind.__struct_config__.tag for kind in KNOWN.__args__}


def type_of(event: Event) -> str:
    return str(event.__struct_config__.tag)


def encode(event: Event) -> bytes:
    return msgspec.json.encode(event)


def decode(data: bytes) -> Event:
    """Decode one event, and raise ValueError for anything that is not an event."""
    try:
        return _known.decode(data)
    except msgspec.ValidationError:
        header = _header.decode(data)
        if header.type in _TYPES:
            raise
        return Unknown(seq=header.seq, id=header.id, time=header.time, author=header.author)


def is_better(score: float, reference: float, goal: Goal, margin: float = 0.0) -> bool:
    """Return whether the score is better than the reference by more than `margin`, a share of the reference."""
    return (score - reference if goal == "maximize" else reference - score) > margin * abs(reference)
