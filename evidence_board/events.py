"""The events of the log. These structs are the stored format: add to them, but never rename or reuse a name."""

from typing import Literal

import msgspec
from msgspec import Struct

FORMAT = 1

Goal = Literal["maximize", "minimize"]
Outcome = Literal["better", "not_better", "invalid", "error"]
Failure = Literal[
    "snapshot", "build", "check", "crash", "timeout", "memory", "processes", "output", "rejected", "limit"
]
JobKind = Literal["baseline", "evaluation", "screening", "verdict", "sealed"]
ChangeOutcome = Literal[
    "promoted", "not_better", "invalid", "error", "conflict", "redundant", "removed", "revoked", "unjudged"
]
Confirmation = Literal["confirmed", "too_few_runs", "does_not_carry_over", "failed"]
PostKind = Literal["finding", "dead_end", "note"]
StopReason = Literal["time", "evaluations", "target", "budget", "exhausted", "user", "error"]
Priority = Literal["P0", "P1", "P2", "P3"]
Trust = Literal["full", "weak"]
"""It is weak if the candidate shares a process with what scores it."""
Knobs = dict[str, int | float | str]


class Price(Struct, frozen=True):
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


class Tokens(Struct, frozen=True):
    """Four counts that do not overlap."""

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
    """What a mechanism of the harness saved; below zero, what it cost."""

    tokens: int
    usd: float | None

    def __add__(self, other: "Saving") -> "Saving":
        return Saving(
            self.tokens + other.tokens, None if self.usd is None or other.usd is None else self.usd + other.usd
        )


class StreamRule(Struct, frozen=True):
    pattern: str
    reminder: str


class Prompts(Struct, frozen=True, kw_only=True):
    """None for Waggle's own."""

    system: str | None = None
    opening: str | None = None
    compaction: str | None = None
    reducer: str | None = None


class Harness(Struct, frozen=True, kw_only=True):
    """A profile: which mechanisms are on, and their thresholds."""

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
    cells: bool = False
    subagents: bool = False
    stream_rules: tuple[StreamRule, ...] = ()
    prompts: Prompts = Prompts()


class Model(Struct, frozen=True):
    name: str
    base_url: str | None = None
    price: Price | None = None
    """The user's own price. Without one, the published price is looked up."""


class FrozenTask(Struct, frozen=True, kw_only=True):
    """A task by its hashes. `judge` and `secret` are in the private store."""

    name: str
    metric: str
    goal: Goal
    spec: str
    workspace: str
    baseline: str
    judge: str
    secret: str


class OutsideAgent(Struct, frozen=True, kw_only=True):
    """Another program as the agent, and what it gets of its host."""

    command: str
    env: tuple[str, ...] = ()
    folders: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()


class WarmStart(Struct, frozen=True, kw_only=True):
    """What a run takes over from an earlier one. The snapshot must win a verdict like any other."""

    run: str
    snapshot: str
    posts: tuple[tuple[PostKind, str], ...] = ()


class ChildRuns(Struct, frozen=True, kw_only=True):
    """Each case is a run of its own, of one agent on another task, with these limits."""

    budget: float
    max_evaluations: int
    time: float
    reserve: float
    """Of the parent's budget, for the sealed cases."""


class AgentTraits(Struct, frozen=True, kw_only=True):
    """This is all that the coordinator and the verifiers know of a kind of agent. Each default is the cautious one."""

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
    directions: tuple[str, ...]
    """One for each group."""
    group_size: int
    seed: int
    time: float
    max_evaluations: int | None = None
    target: float | None = None
    budget: float | None = None
    model: Model | None = None
    reducer_model: Model | None = None
    harness: Harness | None = None
    sandbox: Literal["auto", "none"] = "auto"
    outside_agent: OutsideAgent | None = msgspec.field(default=None, name="outsider")
    warm_start: WarmStart | None = msgspec.field(default=None, name="inheritance")
    group_models: dict[int, Model] = {}
    advisor_model: Model | None = None
    lead_model: Model | None = None
    lead_every: float = 60.0
    archive: bool = False
    merge: bool = False
    """Has no effect. In a log from before the merge queue, the run had an agent that merged the groups' work."""
    shift_effort: bool = False
    board: bool = True
    """Without one, each agent is a group of its own, and nothing passes between them."""
    child_runs: ChildRuns | None = msgspec.field(default=None, name="children")
    grace: float | None = None
    """Seconds that the merge queue gets to drain when the time is up. None for the default."""
    agent_traits: AgentTraits | None = None
    """Read it through `agents`, because older logs lack it."""

    @property
    def agents(self) -> AgentTraits:
        """If the plan names no kind of agent, the kind follows from whether it has a model or a command."""
        if self.agent_traits:
            return self.agent_traits
        if self.model:
            return MODEL_AGENTS
        return OUTSIDE_AGENTS if self.outside_agent else TUNERS

    @property
    def measuring_costs_money(self) -> bool:
        """Every run of a case is paid for, so the coordinator orders none that it can do without."""
        return self.child_runs is not None

    @property
    def models(self) -> list[Model]:
        others = (self.reducer_model, self.advisor_model, self.lead_model)
        return list(dict.fromkeys(filter(None, (self.model, *self.group_models.values(), *others))))

    @property
    def has_tuners(self) -> bool:
        return self.agents.searches_knobs

    @property
    def is_untrusted(self) -> bool:
        """Even trusted agents may start from an earlier run's champion, which a model may have written."""
        return not self.agents.trusted or self.warm_start is not None


class Gain(Struct, frozen=True, kw_only=True):
    """An improvement as a share of the reference's size, with its 95% interval if the scores are noisy."""

    value: float
    low: float | None = None
    high: float | None = None

    @property
    def standard_error(self) -> float:
        """Half the way from the value to an end of the interval: with many pairs, about one standard error."""
        return 0.0 if self.high is None else (self.high - self.value) / 2


class Comparison(Struct, frozen=True, kw_only=True):
    """Baseline and champion on one split. `reason` says why a score is None, or what the champion's child runs lost."""

    baseline: float | None
    champion: float | None
    gain: Gain | None = None
    runs: int = 1
    reason: str = ""
    cases: int = 0
    worse: dict[str, Gain] = {}
    """The cases on which the champion is worse beyond their noise, the worst first."""
    peak_memory: tuple[int, int] | None = None
    """The baseline's and the champion's, in bytes."""


class Outlook(Struct, frozen=True, kw_only=True):
    """What the baseline's runs let a run expect, on the machine that made them."""

    seconds: dict[str, float]
    """Of one run of each of the task's commands."""
    cases: int
    smallest_gain: float
    evaluations_a_minute: float


class Event(Struct, frozen=True, kw_only=True, tag_field="type", gc=False):
    """Events form no cycles, and a long run keeps too many of them for the garbage collector to walk."""

    seq: int = 0
    """The place in the log, from 1. Readers set it."""
    id: str = ""
    time: float = 0.0
    author: str = ""


# From the coordinator.


class CoordinatorEvent(Event, frozen=True, kw_only=True):
    term: int | None = None
    """How often the run had been resumed when this coordinator took it. After the next time, its word is void."""


class Opened(Event, frozen=True, kw_only=True, tag="opened"):
    format: int = FORMAT
    run: str
    task: FrozenTask
    plan: Plan


class Resumed(CoordinatorEvent, frozen=True, kw_only=True, tag="resumed"):
    """Ends the term that it names, and begins the next."""

    plan: Plan
    """With the limits that hold from now on."""
    seconds: float
    """On the run's clock, which stands still from a stop or a crash until now."""


class Waiting(CoordinatorEvent, frozen=True, kw_only=True, tag="waiting"):
    roles: tuple[str, ...]
    """Those of which no process can be heard."""


class Started(CoordinatorEvent, frozen=True, kw_only=True, tag="started"):
    """The baseline is sound, and the clock runs."""


class AgentOrdered(CoordinatorEvent, frozen=True, kw_only=True, tag="agent_ordered"):
    agent: str
    group: int


class Placed(CoordinatorEvent, frozen=True, kw_only=True, tag="placed"):
    agent: str
    host: str
    placement: int
    """Its number among the agent's placements, from 1."""


class JobOrdered(CoordinatorEvent, frozen=True, kw_only=True, tag="job_ordered"):
    kind: JobKind
    snapshot: str
    against: str | None = None
    trial: int = 0
    """Of a verdict: its number in the run, which sets its share of the run's error rate.
    Of a sealed job: how many came before it, each with cases of its own."""
    batch: str = ""
    """Of a screening or a verdict. A verdict from before the merge queue has none."""
    glance: bool = False
    """Of a screening: it should take as few runs as it can."""
    removal: bool = False
    """Of a screening: the snapshot is the champion without a passenger."""


class Part(Struct, frozen=True):
    """One change of a batch: the difference from `base` to `snapshot`."""

    change: str
    """The id of its first submission."""
    base: str
    snapshot: str


class BatchOpened(CoordinatorEvent, frozen=True, kw_only=True, tag="batch_opened"):
    """These changes are to be merged into `onto`, in this order, and the result compared with it."""

    purpose: Literal["screening", "verdict"]
    onto: str
    parts: tuple[Part, ...]


class BatchMerged(CoordinatorEvent, frozen=True, kw_only=True, tag="batch_merged"):
    """A change that is named nowhere here clashes with an earlier one of the batch, and waits for the next."""

    batch: str
    snapshot: str
    changes: tuple[str, ...]
    """Those that the snapshot holds."""
    conflicts: dict[str, tuple[str, ...]] = {}
    """The paths in which a change conflicts with the batch's `onto`."""
    contained: tuple[str, ...] = ()
    """Those that `onto` holds already."""


class BatchClosed(CoordinatorEvent, frozen=True, kw_only=True, tag="batch_closed"):
    """The batch is not promoted, and a result that is still to come for it counts for nothing."""

    batch: str
    why: Literal["stale", "split", "displaced"]


class Settled(CoordinatorEvent, frozen=True, kw_only=True, tag="settled"):
    """A change has failed on its own."""

    change: str
    outcome: Literal["not_better", "invalid", "error"]
    reason: str
    """It quotes no hidden case."""


class Promoted(CoordinatorEvent, frozen=True, kw_only=True, tag="promoted"):
    snapshot: str
    replaces: str
    batch: str = ""
    changes: tuple[str, ...] = ()
    """Those that were proved together. A promotion from before the merge queue has neither."""


class Revoked(CoordinatorEvent, frozen=True, kw_only=True, tag="revoked"):
    """The champion has failed since its promotion, and its predecessor is champion again."""

    snapshot: str
    restores: str
    reason: str
    """It quotes no hidden case."""


class Relayed(CoordinatorEvent, frozen=True, kw_only=True, tag="relayed"):
    origin: str
    """The id of the board entry."""
    group: int


class Moved(CoordinatorEvent, frozen=True, kw_only=True, tag="moved"):
    """A stalled group takes up another line of work: the champion, or one drawn from the archive."""

    group: int
    snapshot: str
    drawn: bool = False


class MergeOrdered(CoordinatorEvent, frozen=True, kw_only=True, tag="merge_ordered"):
    """Only in a log from before the merge queue. The result goes on the board of the group that made `theirs`."""

    group: int
    base: str
    ours: str
    theirs: str


class Reassigned(CoordinatorEvent, frozen=True, kw_only=True, tag="reassigned"):
    agent: str
    group: int


class Granted(CoordinatorEvent, frozen=True, kw_only=True, tag="granted"):
    request: str


class ChildEnded(CoordinatorEvent, frozen=True, kw_only=True, tag="child_ended"):
    request: str
    invalid: str = ""
    """Why the profile could not be used..."""
    error: str = ""
    """...or why there is no result, through no fault of the profile's."""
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
    """None for every group."""


# From agents, whose names are the authors.


class FromPlacedAgent(Event, frozen=True, kw_only=True):
    placement: int = 0
    """If the agent has been placed again since, this has no effect."""


class Joined(Event, frozen=True, kw_only=True, tag="joined"):
    """Its author is a guest: an agent that nobody ordered, and that no host runs."""

    group: int


class AgentStarted(FromPlacedAgent, frozen=True, kw_only=True, tag="agent_started"):
    pass


class AgentLeft(FromPlacedAgent, frozen=True, kw_only=True, tag="agent_left"):
    """Its host is shutting down."""


class AgentStopped(FromPlacedAgent, frozen=True, kw_only=True, tag="agent_stopped"):
    reason: Literal["done", "gave_up", "fatal"]
    """`fatal` ends the run: the cause, such as a wrong key, would stop every other agent too."""
    detail: str = ""


class Posted(Event, frozen=True, kw_only=True, tag="posted"):
    kind: PostKind
    text: str


class EvaluationRequested(Event, frozen=True, kw_only=True, tag="evaluation_requested"):
    snapshot: str
    parent: str
    knobs: Knobs = {}
    against: str | None = None
    """On a clock, the snapshot to run in pairs with it."""


class Submitted(Event, frozen=True, kw_only=True, tag="submitted"):
    snapshot: str
    parent: str
    summary: str
    ancestors: tuple[str, ...] = ()
    """What the agent's files were before, the latest first. Without these, the log's parents are followed."""


class Saved(Event, frozen=True, kw_only=True, tag="saved"):
    """Work that a checkout would have overwritten."""

    snapshot: str
    parent: str


class Merged(Event, frozen=True, kw_only=True, tag="merged"):
    order: str
    snapshot: str | None
    """None if the result was one of the two."""


class LeadRelay(Struct, frozen=True):
    entry: int
    """The `seq` at which it reached its own board."""
    group: int
    why: str


class Led(Event, frozen=True, kw_only=True, tag="led"):
    """A decision of the lead, or the `error` that there was none."""

    assessment: str = ""
    directions: dict[int, str] = {}
    relays: tuple[LeadRelay, ...] = ()
    error: str = ""


class GrantRequested(FromPlacedAgent, frozen=True, kw_only=True, tag="grant_requested"):
    usd: float | None
    """The worst case of one model request; None if the price is unknown."""


class GrantSettled(Event, frozen=True, kw_only=True, tag="grant_settled"):
    request: str
    model: str
    purpose: str = "agent"
    tokens: Tokens
    usd: float | None
    estimated: bool = False
    error: str = ""
    transcript: str | None = None
    """Of a request that was answered."""
    calls: tuple[str, ...] = ()
    """The first few tools that the reply called."""
    cut_by: str = ""
    """The pattern of the stream rule that stopped the reply."""
    saved: dict[str, Saving] = {}
    """Estimated, by mechanism, since the agent's previous request."""
    requests: int = 1
    """A child run makes many under one grant."""


# From verifiers.


class JobStarted(Event, frozen=True, kw_only=True, tag="job_started"):
    job: str


class Progressed(Event, frozen=True, kw_only=True, tag="progressed"):
    """How far a long measurement has come. What is left is an estimate."""

    job: str = ""
    pairs: int
    gain: Gain | None
    pairs_left: int
    seconds_left: float


class ChildRequested(Event, frozen=True, kw_only=True, tag="child_requested"):
    """It replaces any earlier request of that job."""

    job: str
    case: str
    profile: str
    """The name of a file in the store."""


class Result(Event, frozen=True, kw_only=True):
    job: str = ""
    snapshot: str
    sandbox: str
    reason: str = ""
    """Why it is invalid, in error or not better. It may quote a hidden case."""
    failure: Failure | None = None
    """Set if the snapshot is invalid."""


class Baselined(Result, frozen=True, kw_only=True, tag="baselined"):
    score: float | None = None
    """On the hidden cases; None if the task cannot be run."""
    dev_score: float | None = None
    dev_inputs: str | None = None
    noisy: bool = False
    margin: float = 0.0
    held_out: bool = False
    warnings: tuple[str, ...] = ()
    machine: str = ""
    """If the score is a time, that of any other machine is scaled to this one's."""
    trust: Trust = "full"
    outlook: Outlook | None = None
    seal_seconds: float | None = None
    """The most that the shortest sealed measurement should take. Without it, the run has no latest end."""


class Evaluated(Result, frozen=True, kw_only=True, tag="evaluated"):
    outcome: Literal["valid", "invalid", "error"]
    score: float | None = None
    metrics: dict[str, float] = {}
    feedback: str = ""
    against: str | None = None
    """Set if the snapshot ran in pairs with this one, like the next two."""
    gain: Gain | None = None
    runs: int = 1


class AgainstChampion(Result, frozen=True, kw_only=True):
    """A snapshot has been compared with a champion, or with one that is expected to be."""

    against: str
    gain: Gain | None = None
    runs: int = 0
    dev_score: float | None = None
    """If it had to be run on the dev cases."""
    failed_on_dev: bool = False
    champion_failure: Failure | None = None
    """With the outcome `error`: `against` failed twice, at a moment at which the baseline did not."""


class Screened(AgainstChampion, frozen=True, kw_only=True, tag="screened"):
    """A first, cheap look, which ranks a change and can refuse it. It never promotes."""

    outcome: Literal["promising", "doubtful", "not_better", "invalid", "error"]


class Verified(AgainstChampion, frozen=True, kw_only=True, tag="verified"):
    outcome: Outcome
    score: float | None = None
    reference: float | None = None
    trust: Trust = "full"


class Sealed(Result, frozen=True, kw_only=True, tag="sealed"):
    splits: dict[str, Comparison] = {}
    caveat: str = ""


# From `waggle confirm`, after the run's end.


class Remeasured(Event, frozen=True, kw_only=True, tag="remeasured"):
    """One more pair of runs on the sealed cases."""

    champion: float | None
    baseline: float | None
    gain: Gain | None = None
    """Over all such pairs since the seal, like the answer."""
    answer: Confirmation
    reason: str = ""
    """Why the champion failed. It may quote a sealed case."""


# From `waggle review`, after the run's end, with its grants in between.


class ReviewStarted(Event, frozen=True, kw_only=True, tag="review_started"):
    budget: float | None
    """The run's total from now on."""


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
    """By reviewer."""


AFTER_THE_END = (Resumed, ReviewStarted, Remeasured)
OF_A_REVIEW = (GrantRequested, Granted, GrantSettled, Reviewed)
OF_AGENTS = (
    Joined, AgentStarted, AgentLeft, AgentStopped, Posted, EvaluationRequested, Submitted, GrantRequested, GrantSettled,
    Merged, Led, Saved,
)  # fmt: skip
OF_VERIFIERS = (JobStarted, Progressed, ChildRequested, Baselined, Evaluated, Screened, Verified, Sealed)
KNOWN = (
    Opened | Resumed | Waiting | Started | AgentOrdered | Placed | JobOrdered | Promoted | Relayed | Moved | Granted
    | Stopping | Finished | Hinted | Joined | MergeOrdered | Reassigned | Merged | Led | ReviewStarted | Reviewed
    | AgentStarted | AgentLeft | AgentStopped | Posted | EvaluationRequested | Submitted | GrantRequested | GrantSettled
    | JobStarted | Baselined | Evaluated | Verified | Sealed | ChildRequested | ChildEnded
    | BatchOpened | BatchMerged | BatchClosed | Settled | Revoked | Saved | Progressed | Screened | Remeasured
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
    """Raises ValueError for anything that is not an event."""
    try:
        return _known.decode(data)
    except msgspec.ValidationError:
        header = _header.decode(data)
        if header.type in _TYPES:
            raise
        return Unknown(seq=header.seq, id=header.id, time=header.time, author=header.author)


def is_better(score: float, reference: float, goal: Goal, margin: float = 0.0) -> bool:
    return (score - reference if goal == "maximize" else reference - score) > margin * abs(reference)
