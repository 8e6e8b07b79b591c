"""The summary of a run, which is what `--json` prints. Keys may be added, but never changed."""

from typing import Literal

from msgspec import Struct

from evidence_board import events as ev
from evidence_board.board import counted
from evidence_board.state import RunState

WEAK_TRUST = (
    "these verdicts are of weaker trust: the evaluator runs in the candidate's sandbox, so a score could be forged"
)
_CARRIES_OVER = 0.5


class Scored(Struct, frozen=True):
    snapshot: str
    score: float | None


class Crowned(Scored, frozen=True):
    agent: str | None


class Summary(Struct, frozen=True, kw_only=True):
    run: str
    task: str
    state: Literal["running", "finished", "failed"]
    stopped_by: ev.StopReason | None
    error: str | None
    metric: str
    goal: ev.Goal
    baseline: Scored
    champion: Crowned
    sealed: ev.Comparison | None
    hidden: ev.Comparison | None
    dev: ev.Comparison | None
    noisy: bool
    held_out: bool
    sandbox: str | None
    trust: ev.Trust
    warnings: list[str]
    agents: int
    outside_agents: int
    evaluations: int
    submissions: int
    promotions: int
    requests: int
    tokens: ev.Tokens
    cost_usd: float | None
    requests_cost_usd: float | None
    cost_is_estimate: bool
    cost_per_promotion_usd: float | None
    budget_usd: float | None
    saved: dict[str, ev.Saving]
    review: Literal["ship", "hold", "incomplete"] | None
    seconds: float
    events: int


def summarize(state: RunState) -> Summary:
    baseline, ledger = state.baseline, state.ledger
    failed = state.stopping is not None and state.stopping.reason == "error"
    splits = state.sealed.splits if state.sealed else {}
    own_cost = None if ledger.unpriced else ledger.committed_usd
    cost = None if state.outsiders else own_cost
    return Summary(
        run=state.opened.run,
        task=state.task.name,
        state="running" if not state.finished else "failed" if failed else "finished",
        stopped_by=state.stopping.reason if state.stopping else None,
        error=state.stopping.detail if state.stopping and failed else None,
        metric=state.task.metric,
        goal=state.task.goal,
        baseline=Scored(state.task.baseline, baseline.score if baseline else None),
        champion=Crowned(state.champion.snapshot, state.champion.score, state.champion.agent),
        sealed=splits.get("sealed"),
        hidden=splits.get("hidden"),
        dev=splits.get("dev"),
        noisy=bool(baseline and baseline.noisy),
        held_out=bool(baseline and baseline.held_out),
        sandbox=baseline.sandbox if baseline else None,
        trust=baseline.trust if baseline else "full",
        warnings=_warnings(state),
        agents=state.staff + state.guests,
        outside_agents=state.outsiders,
        evaluations=state.evaluated,
        submissions=state.submitted,
        promotions=state.promotions,
        requests=ledger.requests,
        tokens=ledger.tokens,
        cost_usd=cost,
        requests_cost_usd=own_cost,
        cost_is_estimate=ledger.estimated or bool(ledger.unsettled),
        cost_per_promotion_usd=cost / state.own_promotions if cost is not None and state.own_promotions else None,
        budget_usd=state.plan.budget,
        saved=ledger.saved,
        review=state.review.advice if state.review and state.review.snapshot == state.champion.snapshot else None,
        seconds=round(state.seconds, 3),
        events=len(state.seen),
    )


def gain_on(split: ev.Comparison | None, goal: ev.Goal) -> float:
    """As a share of the baseline's score, or of 1 if that is 0."""
    if split is None or split.baseline is None or split.champion is None:
        return 0.0
    return (split.champion - split.baseline) / (abs(split.baseline) or 1) * (1 if goal == "maximize" else -1)


def _warnings(state: RunState) -> list[str]:
    warnings = list(state.baseline.warnings) if state.baseline else []
    warnings += filter(None, [state.sealed.caveat if state.sealed else ""])
    warnings += filter(None, [doubt(state) if state.sealed or state.finished else None])
    inherited = state.plan.inheritance
    if inherited and state.started and state.start != inherited.snapshot:
        verdict = state.verdicts[inherited.snapshot]
        warnings.append(f"the champion of {inherited.run} is {verdict.outcome} here, so the run began at the baseline")
    if state.last_error:
        jobs = counted(state.errors, "job")
        warnings.append(f"{jobs} ended in an error of the judge or the machine. The last: {state.last_error.reason}")
    if quitters := [
        agent.stopped for agent in state.agents.values() if agent.stopped and agent.stopped.reason == "gave_up"
    ]:
        warnings.append(f"{counted(len(quitters), 'agent')} gave up. {quitters[0].author}: {quitters[0].detail}")
    elif failure := state.ledger.last_error:
        warnings.append(f"the last model request failed: {failure.error}")
    lost = state.ledger.unsettled if state.finished else len(state.ledger.abandoned)
    if lost and not state.ledger.unpriced:
        warnings.append(f"{counted(lost, 'model request')} got no answer, so the worst case is counted")
    return warnings


def doubt(state: RunState) -> str | None:
    """Why the sealed cases do not bear the champion out."""
    if not (splits := state.sealed.splits if state.sealed else {}):
        cause = (
            state.sealed.reason if state.sealed else f"the run {'ended first' if state.finished else 'has not ended'}"
        )
        return f"the champion has no sealed score, so its gain is not confirmed: {cause}" if state.promotions else None
    sealed = splits["sealed"]
    if sealed.baseline is None or sealed.champion is None:
        return f"the gain is not confirmed on the sealed cases: {sealed.reason}"
    if not state.promotions:
        return None
    if sealed.reason:
        return f"on the sealed cases, the champion loses score: {sealed.reason}"
    gain = sealed.gain
    if not ev.beats(sealed.champion, sealed.baseline, state.task.goal) or (
        gain and gain.low is not None and gain.low <= 0
    ):
        return "the gain does not carry over: the sealed cases do not show that the champion beats the baseline"
    for name in ("dev", "hidden"):
        other = splits[name].gain if name in splits else None
        if (
            gain
            and other
            and (gain.high or gain.value) < _CARRIES_OVER * (other.value if other.low is None else other.low)
        ):
            return f"the gain does not carry over: on the sealed cases it is less than half of that on the {name} cases"
    return None
