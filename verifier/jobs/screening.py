"""Screens a candidate: decides how often to run it, and what to make of the scores.

A screening only ranks, so it takes no share of the error rate, and need not pay for pairs. The screenings against one
champion share that champion's latest runs, which nearly halves both their cost and their variance.
"""

import time
from collections import deque
from typing import Literal

from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.events import Gain, Goal, is_better
from tasks.fs.folders import Files
from verifier import statistics
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, Invalid
from verifier.scoring.contest import Contest

Outcome = Literal["promising", "doubtful", "not_better"]

_FEWEST_RUNS, _MOST_RUNS = 3, 16
_WORTH_SECONDS = 1.5
"""While the answer is unclear, a candidate is run again until it has run for this many seconds."""
_WORTH_FOR_A_SUSPECT = 4.0
"""The removal of a passenger that seems to make the champion worse gets this many seconds instead."""
PAIRS_TO_REFUSE = 4
"""On a noisy metric, a submission is refused only if it loses this many pairs in a row."""
_RUNS_FOR_EACH_OF_THE_CHAMPIONS = 4
_STALE_AFTER = 60.0


class Reference:
    """Holds a champion's latest scores on one verifier."""

    def __init__(self) -> None:
        self.scores: deque[float] = deque(maxlen=10)
        self._uses, self._last_used = 0, time.monotonic()

    async def keep_fresh(self, context: JobContext, contest: Contest) -> None:
        """Run the champion again if its scores are too few or too old. Call this after each run of a candidate."""
        if time.monotonic() - self._last_used > _STALE_AFTER + context.busy_seconds:
            self.scores.clear()
        self._uses += 1
        if self._uses % _RUNS_FOR_EACH_OF_THE_CHAMPIONS == 0 or not self.scores:
            self.scores.append(await contest.champion())
        while len(self.scores) < _FEWEST_RUNS:
            self.scores.append(await contest.champion())
        self._last_used = time.monotonic()


async def screen(
    context: JobContext,
    candidate: Files,
    champion: Files,
    glance: bool = False,
    removal: bool = False,
    on_dev: bool = False,
) -> ev.Screened:
    """Decide whether the candidate is worth a verdict.

    A `glance` takes as few runs as it can. For a `removal` the candidate is the champion without a passenger, and is
    only ranked. With `on_dev`, any other candidate must pass the dev cases too.
    """
    contest, prepared = Contest(context, candidate, champion), context.prepared
    result = ev.Screened(
        snapshot=contest.snapshot, against=contest.against, sandbox=prepared.sandbox.name, outcome="error"
    )
    outcome: Outcome
    try:
        await contest.build()
        if not removal:
            await contest.check()
            if on_dev:
                await contest.try_dev_cases()
        if pair := await contest.steady_pair():
            # A gain below the task's margin is still promising, since with others it may exceed it.
            gain = statistics.unpaired_gain([pair.candidate], [pair.champion], prepared.spec.metric.goal)
            outcome = "promising" if gain.value > 0 else "not_better"
        else:
            outcome, gain = await rank(context, contest, glance, removal)
    except (Invalid, *ERRORS) as problem:
        return contest.failed(result, problem)
    if outcome != "not_better":
        contest.keep_build()
    return replace(result, outcome=outcome, gain=gain, runs=len(contest.scores), dev_score=contest.dev_score)


async def rank(context: JobContext, contest: Contest, glance: bool, removal: bool) -> tuple[Outcome, Gain]:
    """Screen on a noisy metric: run the candidate until its gain over the champion's latest scores is clear enough."""

    async def new_reference() -> Reference:
        return Reference()

    goal = context.prepared.spec.metric.goal
    scores: list[float] = []
    seconds = 0.0
    reference = await context.prepared.once(("reference", contest.against), new_reference)
    judge = screen_removal if removal else screen_submission
    while True:
        before = context.busy_seconds
        scores.append(await contest.candidate())
        seconds += context.busy_seconds - before
        await reference.keep_fresh(context, contest)
        gain = statistics.unpaired_gain(scores, reference.scores, goal)
        if outcome := judge(gain, len(scores), seconds, glance):
            break
    if outcome == "not_better" and not removal and not await _loses_every_pair(contest, goal):
        outcome = "doubtful"
    return outcome, gain


def screen_submission(gain: Gain, runs: int, seconds: float, glance: bool) -> Outcome | None:
    """Return a submission's outcome, or None while another run is worth it. It gets the benefit of the doubt."""
    looks_worse = gain.value < -gain.standard_error
    if glance and gain.value >= -2 * gain.standard_error:
        return "promising"
    if _is_clear(gain, runs):
        return "not_better" if looks_worse else "promising"
    if _wants_more(runs, seconds, 0 if glance else _WORTH_SECONDS):
        return None
    return "doubtful" if looks_worse else "promising"


def screen_removal(gain: Gain, runs: int, seconds: float, glance: bool) -> Outcome | None:
    """Return the outcome of removing a passenger, or None while another run is worth it.

    A glance only picks the removals that could share a batch. After a closer look, only a clear gain is promising.
    """
    if _is_clear(gain, runs):
        return "promising" if gain.value > 0 else "not_better"
    if runs > 1 and gain.value < -gain.standard_error:
        return "not_better"
    suspect = gain.value > gain.standard_error / 2
    if glance:
        if runs == 1:
            return None
        return "promising" if suspect else "doubtful"
    if _wants_more(runs, seconds, _WORTH_FOR_A_SUSPECT if suspect else _WORTH_SECONDS):
        return None
    return "doubtful" if gain.value > gain.standard_error else "not_better"


def _is_clear(gain: Gain, runs: int) -> bool:
    return runs > 1 and abs(gain.value) > 2 * gain.standard_error


def _wants_more(runs: int, seconds: float, worth: float) -> bool:
    return runs < _FEWEST_RUNS or (seconds < worth and runs < _MOST_RUNS)


async def _loses_every_pair(contest: Contest, goal: Goal) -> bool:
    """Return whether the candidate loses each of a few fresh pairs.

    The machine may have slowed down since the champion's runs, so only pairs can refuse a submission.
    """
    for _ in range(PAIRS_TO_REFUSE):
        if not is_better(await contest.champion(), await contest.candidate(), goal):
            return False
    return True
