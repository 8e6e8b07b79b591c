"""Computes a comparison's results. The structs are what `--json` prints: keys may be added, but never changed."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Literal

from msgspec import Struct

from evidence_board import events as ev
from evidence_board.fold.dispatch import advance
from evidence_board.results.confirmation import claimed_gain
from evidence_board.results.summary import gain_on, summarize
from waggle.compare.folder import Design, Trial
from waggle.compare.statistics import Difference, compare_pairs


class TrialResult(Struct, frozen=True, kw_only=True):
    """The result of one run of one arm."""

    task: str
    arm: str
    repeat: int
    failure: str | None = None
    score: float | None = None
    """The score on the sealed cases. If the run or its champion failed, it is the baseline's."""
    gain: float = 0.0
    dev_gain: float | None = None
    promotions: int = 0
    evaluations: int = 0
    tokens: int = 0
    cost_usd: float | None = 0.0
    curve: list[tuple[float, int, float]] = []
    """Each point holds dollars, evaluations and the gain on the hidden cases, at a change of champion or at the end."""


class Arm(Struct, frozen=True, kw_only=True):
    """One arm's figures, mostly as means over its runs."""

    runs: int
    failed: int
    score: float | None
    gain: float
    dev_minus_sealed_gain: float | None
    tokens: float
    cost_usd: float | None
    cost_per_promotion_usd: float | None


class ArmDifference(Struct, frozen=True, kw_only=True):
    """An arm against the first. Each difference is this arm's value minus the first's."""

    runs: int
    gain: Difference
    cost_usd: Difference | None
    quality: Literal["better", "worse"] | None
    price: Literal["cheaper", "dearer"] | None


class Table(Struct, frozen=True, kw_only=True):
    arms: dict[str, Arm]
    pairs: dict[str, ArmDifference]


class Results(Struct, frozen=True, kw_only=True):
    reference: str
    complete: bool
    budget_usd: float | None
    tasks: dict[str, Table]
    all_tasks: Table | None
    runs: list[TrialResult]


def read_outcome(trial: Trial) -> TrialResult | None:
    """Read a trial's outcome from its folder, or return None if the trial has yet to start or finish."""
    refusal = trial.refusal.read_text() if trial.refusal.exists() else None
    state, curve = None, []
    for event in trial.folder.events() if trial.folder.log_file.exists() else ():
        state = advance(state, event)
        if isinstance(event, ev.Promoted | ev.Revoked | ev.Finished):
            so_far = claimed_gain(state)
            curve.append((state.ledger.sunk_usd, state.evaluated, so_far.value if so_far else 0.0))
    if state is None:
        return TrialResult(task=trial.task, arm=trial.arm, repeat=trial.repeat, failure=refusal) if refusal else None
    summary = summarize(state)
    if not refusal and (not state.finished or summary.stopped_by == "user"):
        return None
    sealed, goal = summary.sealed, state.task.goal
    failure = refusal or summary.error or None
    if not failure and not (sealed and sealed.champion is not None):
        failure = "it has no sealed score"
    scores = (sealed.champion, sealed.baseline) if sealed else ()
    return TrialResult(
        task=trial.task,
        arm=trial.arm,
        repeat=trial.repeat,
        failure=failure,
        score=next((score for score in (*scores, summary.baseline.score) if score is not None), None),
        gain=gain_on(sealed, goal),
        dev_gain=gain_on(summary.dev, goal) if summary.dev else None,
        promotions=state.own_promotions,
        evaluations=summary.evaluations,
        tokens=summary.tokens.total,
        cost_usd=summary.cost_usd,
        curve=curve,
    )


def combine_results(design: Design, outcomes: Sequence[TrialResult | None]) -> Results:
    """Combine the trials' outcomes into the results. An outcome of None is a trial that has not finished."""
    runs = [outcome for outcome in outcomes if outcome]
    of_task = {task: [run for run in runs if run.task == task] for task in design.tasks}
    return Results(
        reference=next(iter(design.arms)),
        complete=len(runs) == len(outcomes),
        budget_usd=design.budget,
        tasks={task: make_table(design.arms, some) for task, some in of_task.items() if some},
        all_tasks=make_table(design.arms, runs) if len(design.tasks) > 1 and runs else None,
        runs=runs,
    )


def make_table(arms: Iterable[str], runs: Sequence[TrialResult]) -> Table:
    of_arm = {arm: {(run.task, run.repeat): run for run in runs if run.arm == arm} for arm in arms}
    first, *others = of_arm
    paired = {
        arm: [(run, of_arm[first][key]) for key, run in of_arm[arm].items() if key in of_arm[first]] for arm in others
    }
    return Table(
        arms={arm: _arm(list(some.values())) for arm, some in of_arm.items() if some},
        pairs={arm: _pair(pairs) for arm, pairs in paired.items() if pairs},
    )


def _arm(runs: list[TrialResult]) -> Arm:
    scores, costs = [run.score for run in runs if run.score is not None], _costs(runs)
    gaps = [run.dev_gain - run.gain for run in runs if run.dev_gain is not None]
    promotions = sum(run.promotions for run in runs)
    return Arm(
        runs=len(runs),
        failed=sum(run.failure is not None for run in runs),
        score=fmean(scores) if scores and len({run.task for run in runs}) == 1 else None,
        gain=fmean(run.gain for run in runs),
        dev_minus_sealed_gain=fmean(gaps) if gaps else None,
        tokens=fmean(run.tokens for run in runs),
        cost_usd=fmean(costs) if costs else None,
        cost_per_promotion_usd=sum(costs) / promotions if costs and promotions else None,
    )


def _pair(pairs: list[tuple[TrialResult, TrialResult]]) -> ArmDifference:
    gain = compare_pairs([ours.gain - theirs.gain for ours, theirs in pairs])
    ours, theirs = (_costs([pair[side] for pair in pairs]) for side in (0, 1))
    cost = compare_pairs([a - b for a, b in zip(ours, theirs, strict=True)]) if ours and theirs else None
    quality: Literal["better", "worse"] | None = None
    if gain.sign:
        quality = "better" if gain.sign > 0 else "worse"
    price: Literal["cheaper", "dearer"] | None = None
    if cost and cost.sign:
        price = "dearer" if cost.sign > 0 else "cheaper"
    return ArmDifference(runs=len(pairs), gain=gain, cost_usd=cost, quality=quality, price=price)


def _costs(runs: list[TrialResult]) -> list[float]:
    """Return the cost of each run, or an empty list if any is unknown."""
    costs = [run.cost_usd for run in runs if run.cost_usd is not None]
    return costs if len(costs) == len(runs) else []
