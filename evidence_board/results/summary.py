"""Builds the summary of a run, which is what `--json` prints. Keys may be added, but never changed."""

from typing import Literal, get_args

from msgspec import Struct

from evidence_board import events as ev
from evidence_board.results.account import Account
from evidence_board.results.confirmation import doubt
from evidence_board.results.delivery import delivery_of, sealed_comparison
from evidence_board.results.run_account import account_of_run, caveats_of_the_run, troubles_of
from evidence_board.state.deadlines import grace, latest_end, planned_end
from evidence_board.state.run_state import RunState


class Scored(Struct, frozen=True):
    snapshot: str
    score: float | None


class ScoredChampion(Scored, frozen=True):
    agent: str | None


class Contribution(Struct, frozen=True, kw_only=True):
    """A change that the champion holds. Those with the same `promoted_in` were proved together."""

    agent: str
    summary: str
    snapshot: str
    promoted_in: str


class DeliverySummary(Struct, frozen=True, kw_only=True):
    """A snapshot that was trimmed from the champion, and is exported in its place."""

    snapshot: str
    commits: int
    within: float
    sealed: ev.Comparison | None


class Summary(Struct, frozen=True, kw_only=True):
    run: str
    task: str
    state: Literal["running", "finished", "failed"]
    stopped_by: ev.StopReason | None
    error: str | None
    metric: str
    goal: ev.Goal
    baseline: Scored
    champion: ScoredChampion
    sealed: ev.Comparison | None
    hidden: ev.Comparison | None
    dev: ev.Comparison | None
    noisy: bool
    held_out: bool
    sandbox: str | None
    trust: ev.Trust
    account: Account
    troubles: list[str]
    warnings: list[str]
    """What the baseline's checks found, the troubles, and the caveats of the run's end, as plain text."""
    agents: int
    outside_agents: int
    evaluations: int
    submissions: int
    outcomes: dict[str, int]
    changes: list[Contribution]
    delivery: DeliverySummary | None
    promotions: int
    revocations: int
    confirmation: ev.Confirmation | None
    requests: int
    tokens: ev.Tokens
    spent_usd: float | None
    cost_usd: float | None
    requests_cost_usd: float | None
    cost_is_estimate: bool
    spent_is_estimate: bool
    cost_per_promotion_usd: float | None
    budget_usd: float | None
    saved: dict[str, ev.Saving]
    plain_cost_usd: float | None
    """An estimate of what the same work would have cost with the harness `plain`."""
    review: Literal["ship", "hold", "incomplete"] | None
    seconds: float
    grace_seconds: float
    planned_end_seconds: float | None
    latest_end_seconds: float | None
    events: int


def summarize(state: RunState) -> Summary:
    baseline, ledger = state.baseline, state.ledger
    failed = state.stopping is not None and state.stopping.reason == "error"
    splits = state.sealed.splits if state.sealed else {}
    own_cost = None if ledger.unpriced else ledger.committed_usd
    cost = None if state.outside_agents else own_cost
    outcomes, end = state.queue.outcomes(), latest_end(state)
    troubles = list(troubles_of(state))
    return Summary(
        run=state.opened.run,
        task=state.task.name,
        state=_run_status(state.finished, failed),
        stopped_by=state.stopping.reason if state.stopping else None,
        error=state.stopping.detail if state.stopping and failed else None,
        metric=state.task.metric,
        goal=state.task.goal,
        baseline=Scored(state.task.baseline, baseline.score if baseline else None),
        champion=ScoredChampion(state.champion.snapshot, state.champion.score, state.champion.agent),
        sealed=sealed_comparison(state),
        hidden=splits.get("hidden"),
        dev=splits.get("dev"),
        noisy=bool(baseline and baseline.noisy),
        held_out=bool(baseline and baseline.held_out),
        sandbox=baseline.sandbox if baseline else None,
        trust=baseline.trust if baseline else "full",
        account=account_of_run(state),
        troubles=troubles,
        warnings=[*(baseline.warnings if baseline else ()), *troubles, *map(str, caveats_of_the_run(state))],
        agents=state.members_ordered + state.guests,
        outside_agents=state.outside_agents,
        evaluations=state.evaluated,
        submissions=state.submitted,
        outcomes={name: outcomes[name] for name in (*get_args(ev.ChangeOutcome), "queued")},
        changes=[
            Contribution(
                agent=first.author, summary=first.summary, snapshot=first.snapshot, promoted_in=each.promoted_in
            )
            for each in state.queue.promoted()
            for first in each.submissions[:1]
        ],
        delivery=_delivery(state),
        promotions=state.promotions,
        revocations=len(state.revocations),
        confirmation=_confirmation(state),
        requests=ledger.requests,
        tokens=ledger.tokens,
        spent_usd=None if ledger.unpriced else ledger.spent_usd,
        cost_usd=cost,
        requests_cost_usd=own_cost,
        cost_is_estimate=ledger.estimated or bool(ledger.unsettled or ledger.failed),
        spent_is_estimate=ledger.estimated,
        cost_per_promotion_usd=ledger.spent_usd / state.own_promotions
        if cost is not None and state.own_promotions
        else None,
        budget_usd=state.plan.budget,
        saved=ledger.saved,
        plain_cost_usd=_plain_cost(state),
        review=_review(state),
        seconds=round(state.seconds, 3),
        grace_seconds=grace(state),
        planned_end_seconds=round(planned_end(state) - state.clock_began, 3) if end else None,
        latest_end_seconds=round(end - state.clock_began, 3) if end else end,
        events=len(state.seen),
    )


def _review(state: RunState) -> Literal["ship", "hold", "incomplete"] | None:
    """Return the advice on what the run delivers. A review of another snapshot says nothing of that."""
    delivery = delivery_of(state)
    return state.review.advice if state.review and delivery and state.review.snapshot == delivery.snapshot else None


def _delivery(state: RunState) -> DeliverySummary | None:
    delivery = delivery_of(state) if state.sealed else None
    if not (state.sealed and delivery and (result := delivery.trimming) and result.trimmed):
        return None
    steps, sealed = len(result.steps), state.sealed.delivery
    return DeliverySummary(snapshot=result.trimmed, commits=steps, within=result.within, sealed=sealed)


def _plain_cost(state: RunState) -> float | None:
    saved = [each.usd for each in state.ledger.saved.values()]
    if state.ledger.unpriced or None in saved or not state.plan.model:
        return None
    return state.ledger.spent_usd + sum(filter(None, saved))


def _run_status(finished: bool, failed: bool) -> Literal["running", "finished", "failed"]:
    if not finished:
        return "running"
    return "failed" if failed else "finished"


def _confirmation(state: RunState) -> ev.Confirmation | None:
    if not (state.promotions and state.sealed):
        return None
    return doubted.answer if (doubted := doubt(state)) else "confirmed"


def gain_on(split: ev.Comparison | None, goal: ev.Goal) -> float:
    """Return the champion's gain on these cases, as a share of the baseline's score, or of 1 if that is 0."""
    if split is None or split.baseline is None or split.champion is None:
        return 0.0
    return (split.champion - split.baseline) / (abs(split.baseline) or 1) * (1 if goal == "maximize" else -1)
