"""Trims the champion to the submissions that bring its gain, proves that patch, and orders it into commits."""

import math
import time
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import anyio
from anyio import to_thread
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board import snapshots
from tasks.fs.folders import Files
from verifier.delivery.ideas import Idea, may_go, merged
from verifier.delivery.layout import without_layout
from verifier.delivery.strays import stray_files, without
from verifier.delivery.style import formatted, passes_lint
from verifier.delivery.weighing import Weight, closeness, gain_over, is_sound, weigh
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, ChampionFailed, Invalid, Unjudged, clip
from verifier.jobs.behaviour import refusal_of
from verifier.jobs.verdict import verify

WITHIN = 0.03
"""On a noisy metric, the delivery must be shown to lose at most this share against the champion."""
_FOR_DROPPING = 0.45
_FOR_CLOSENESS = 0.15
_FOR_STEPS = 0.1
"""Shares of the job's time. The rest is for the verdict, the builds and the tests."""
_MOST_REPORTED = 100


class Limits(NamedTuple):
    """In seconds."""

    whole: float
    spare: float
    """Submissions are weighed and ordered only for this long."""
    proof: float
    """About what a trimmed patch takes to prove. Nothing is weighed that could then not be proved."""


class Trimmer:
    """Holds one delivery as it is worked out. Once `result` has steps it is proved, and they only get finer."""

    def __init__(self, context: JobContext, champion: Files, limits: Limits) -> None:
        self._context, self._champion, self._limits = context, champion, limits
        self._began = time.monotonic()
        self._baseline = context.prepared.task.baseline
        self._strays: list[str] = []
        self._unfinished: list[ev.Unfinished] = []
        self.result = ev.Delivered(snapshot=snapshots.pack(champion)[0], sandbox=context.prepared.sandbox.name)
        self.files: dict[str, Files] = {}
        """The files of each snapshot that the result may name."""

    async def run(self, ideas: Sequence[Idea], worth: float, trial: int) -> None:
        reason = ""
        with anyio.move_on_after(self._limits.whole):
            try:
                await self._deliver(list(ideas), worth, trial)
            except (Invalid, *ERRORS) as problem:
                reason = clip(problem)
        if not self.result.steps:
            self.result = replace(self.result, reason=reason, unfinished=() if reason else ("proving",))
        else:
            self.result = replace(self.result, unfinished=tuple(self._unfinished))

    async def meet_witnesses(self) -> None:
        """Give up the trimming if one of its steps shows a witness that was found after that step had passed."""
        for step in self.result.steps:
            if refusal := await refusal_of(self._context, self.files[step.snapshot]):
                self.result = ev.Delivered(
                    snapshot=self.result.snapshot, sandbox=self.result.sandbox, reason=clip(refusal)
                )
                return

    async def _deliver(self, ideas: list[Idea], worth: float, trial: int) -> None:
        context = self._context
        # After a conflict or a removal, the submissions may not add up to the champion. It then stays one piece.
        is_divisible = merged(self._baseline, ideas) == self._champion
        self._strays = await stray_files(context, self._champion)
        if ideas[1:]:
            self._unfinished = ["weighing", "ordering"] if is_divisible else ["dividing"]
        dropped = await self._drop(ideas, worth) if is_divisible and ideas[1:] else {}
        # If the patch has lost too much, the submissions whose use was unclear go back in.
        surely = {idea: weight for idea, weight in dropped.items() if weight.answer == "does_not"}
        may_retry = surely != dropped and _may_all_go(list(surely), ideas)
        for attempt in [dropped, surely] if may_retry else [dropped]:
            kept = [idea for idea in ideas if idea not in attempt]
            untidy = merged(self._baseline, kept) or self._champion if attempt else self._champion
            files, is_formatted, reformatted = await self._tidied(untidy)
            within = WITHIN * context.noisy + (_loss(attempt.values()) if worth else 0)
            if files == self._champion or (gain := await self._closeness(files, within)):
                break
        else:
            raise Unjudged(f"the trimmed patch was not shown to be within {within:.0%} of the champion")
        result = replace(self.result, formatted=is_formatted, dropped=self._reports(attempt, worth, reformatted))
        if files != self._champion:
            verdict = await verify(context, files, self._baseline, trial, on_dev=True)
            if verdict.outcome != "better":
                raise Unjudged(f"the trimmed patch is {verdict.outcome} against the baseline: {verdict.reason}")
            result = replace(result, verdict=verdict, within=within, against_champion=gain)
        self.result = replace(result, steps=(self._step(files, kept),))
        if (passes := await passes_lint(context, files)) is not None:
            self.result = replace(self.result, lint="passes" if passes else "fails")
        if is_divisible and ideas[1:]:
            with anyio.move_on_after(self._began + self._limits.spare - time.monotonic()):
                await self._order_into_steps(kept)
                self._unfinished.remove("ordering")

    async def _drop(self, ideas: list[Idea], worth: float) -> dict[Idea, Weight]:
        """Try the code without each submission that no kept one could depend on, the latest first."""
        kept, dropped, whole = list(ideas), dict[Idea, Weight](), self._champion
        seconds = min(_FOR_DROPPING * self._limits.spare, self._limits.spare - self._limits.proof)
        end = time.monotonic() + seconds
        with anyio.move_on_after(seconds):
            for left, idea in reversed(list(enumerate(ideas, start=1))):
                rest = [each for each in kept if each is not idea]
                if not may_go(idea, kept) or not (files := merged(self._baseline, rest)):
                    continue
                if time.monotonic() >= end:
                    return dropped
                weight = await weigh(self._context, whole, files, worth, (end - time.monotonic()) / (left + 1))
                if weight.answer != "helps" and await is_sound(self._context, files, searches=False):
                    kept, whole, dropped[idea] = rest, files, weight
            self._unfinished.remove("weighing")
        return dropped

    async def _tidied(self, files: Files) -> tuple[Files, bool, list[str]]:
        """Return the files as they are delivered, whether the formatter ran, and those that lost some layout."""
        files = without(files, self._strays)
        bare = await to_thread.run_sync(without_layout, self._baseline, files, abandon_on_cancel=True)
        return *await formatted(self._context, bare), [path for path in sorted(files) if files[path] != bare[path]]

    async def _closeness(self, files: Files, within: float) -> ev.Gain | None:
        seconds = max(_FOR_CLOSENESS * self._limits.whole, self._limits.proof / 2)
        try:
            return await closeness(self._context, files, self._champion, within, seconds)
        except ChampionFailed as problem:
            self.result = replace(self.result, failure=problem.cause.failure)
            raise

    def _reports(self, dropped: Iterable[Idea], worth: float, reformatted: list[str]) -> tuple[ev.Dropped, ...]:
        reports = [ev.Dropped(why="too_small" if worth else "no_gain", paths=i.paths, change=i.id) for i in dropped]
        reports += [ev.Dropped(why="stray", paths=tuple(self._strays))] if self._strays else []
        reports += [ev.Dropped(why="layout", paths=tuple(reformatted))] if reformatted else []
        return tuple(reports[:_MOST_REPORTED])

    def _step(self, files: Files, ideas: Iterable[Idea]) -> ev.Step:
        self.files[name := snapshots.pack(files)[0]] = files
        return ev.Step(snapshot=name, changes=tuple(idea.id for idea in ideas))

    async def _order_into_steps(self, ideas: list[Idea]) -> None:
        """Make a step of each submission. One that does not pass the tests without the next shares a step with that."""
        context, last = self._context, self.files[self.result.steps[-1].snapshot]
        steps, done, before = list[ev.Step](), 0, self._baseline
        for count, idea in enumerate(ideas[:-1], start=1):
            files = (await self._tidied(merged(self._baseline, ideas[:count]) or before))[0]
            if files not in (before, last) and not idea.was_invalid and await is_sound(context, files):
                steps.append(self._step(files, ideas[done:count]))
                done, before = count, files
        steps.append(self._step(last, ideas[done:]))
        self.result = replace(self.result, steps=tuple(steps))
        line = [self._baseline, *(self.files[step.snapshot] for step in steps)] if steps[1:] else []
        for number, (earlier, later) in enumerate(pairwise(line)):
            gain = await gain_over(context, later, earlier, _FOR_STEPS * self._limits.spare / len(steps))
            steps[number] = replace(steps[number], gain=gain)
            self.result = replace(self.result, steps=tuple(steps))


def _may_all_go(dropped: list[Idea], ideas: list[Idea]) -> bool:
    kept = [idea for idea in ideas if idea not in dropped]
    return all(may_go(idea, [each for each in ideas if each is idea or each in kept]) for idea in dropped)


def _loss(weights: Iterable[Weight]) -> float:
    """Return the share of the score that goes with the submissions which the user finds too small."""
    return math.ceil(1000 * (math.prod(1 + weight.loss for weight in weights) - 1)) / 1000
