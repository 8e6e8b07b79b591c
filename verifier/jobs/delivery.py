"""Trims the champion to the smallest patch that keeps its gain, proves that patch, and orders it into commits."""

import math
import time
from collections import deque
from collections.abc import Iterable, Sequence
from itertools import groupby, pairwise
from typing import Literal

import anyio
from anyio import to_thread
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board import snapshots
from tasks.fs.folders import Files
from tasks.units import show_duration
from verifier.delivery.edits import applied
from verifier.delivery.parts import Idea, Part, divide
from verifier.delivery.style import formatted, passes_lint
from verifier.delivery.weighing import Weight, closeness, gain_over, is_sound, weigh
from verifier.execution.job_context import JobContext
from verifier.faults import ERRORS, ChampionFailed, Invalid, Unjudged, clip
from verifier.jobs.verdict import verify
from verifier.scoring.score import built_baseline

WITHIN = 0.03
"""On a noisy metric, the delivery must be shown to lose at most this share against the champion."""
_FOR_DROPPING, _FOR_CLOSENESS, _FOR_STEPS = 0.45, 0.15, 0.1
"""These are shares of the job's time. The rest is for the verdict, the builds and the tests."""

Why = Literal["no_gain", "too_small"]
Reason = tuple[Why, Weight]


class Trimmer:
    """Holds one delivery as it is worked out. Once `result` has steps it is proved, and they only get finer."""

    def __init__(self, context: JobContext, champion: Files, seconds: float) -> None:
        self._context, self._champion, self._seconds = context, champion, seconds
        self._baseline = context.prepared.task.baseline
        self.result = ev.Delivered(snapshot=snapshots.pack(champion)[0], sandbox=context.prepared.sandbox.name)
        self.files: dict[str, Files] = {}
        """This holds the files of each snapshot that the result may name."""

    async def run(self, ideas: Sequence[Idea], worth: float, trial: int) -> None:
        reason = f"it took longer than its {show_duration(self._seconds)}; give a longer --trim-time"
        with anyio.move_on_after(self._seconds):
            try:
                await self._deliver(ideas, worth, trial)
            except (Invalid, *ERRORS) as problem:
                reason = clip(problem)
        if not self.result.steps:
            self.result = replace(self.result, reason=reason)

    async def _deliver(self, ideas: Sequence[Idea], worth: float, trial: int) -> None:
        context = self._context
        await built_baseline(context)
        parts, layout = await to_thread.run_sync(divide, self._baseline, self._champion, ideas, abandon_on_cancel=True)
        dropped = await self._drop(parts, worth)
        # If the patch has lost too much, the edits whose use was unclear go back in.
        surely = {part: found for part, found in dropped.items() if found[1].answer == "does_not"}
        for attempt in [dropped] if surely == dropped else [dropped, surely]:
            kept = [part for part in parts if part not in attempt]
            files, is_formatted = await formatted(context, self._with(kept))
            within = WITHIN * context.noisy + _asked_loss(attempt.values())
            if files == self._champion or (gain := await self._closeness(files, within)):
                break
        else:
            raise Unjudged(f"the trimmed patch was not shown to be within {within:.0%} of the champion")
        result = replace(self.result, formatted=is_formatted)
        if files != self._champion:
            verdict = await verify(context, files, self._baseline, trial, on_dev=True)
            if verdict.outcome != "better":
                raise Unjudged(f"the trimmed patch is {verdict.outcome} against the baseline: {verdict.reason}")
            result = replace(result, verdict=verdict, within=within, against_champion=gain)
        reports = [ev.Dropped(why=why, paths=part.paths, change=part.idea) for part, (why, _) in attempt.items()]
        reports += [ev.Dropped(why="layout", paths=tuple(sorted({edit.path for edit in layout})))] if layout else []
        self.result = replace(result, steps=(self._step(files, kept),), dropped=tuple(reports[:100]))
        if (passes := await passes_lint(context, files)) is not None:
            self.result = replace(self.result, lint="passes" if passes else "fails")
        await self._order_into_steps(kept)

    async def _closeness(self, files: Files, within: float) -> ev.Gain | None:
        try:
            return await closeness(self._context, files, self._champion, within, _FOR_CLOSENESS * self._seconds)
        except ChampionFailed as problem:
            self.result = replace(self.result, failure=problem.cause.failure)
            raise

    def _with(self, parts: Iterable[Part]) -> Files:
        return applied(self._baseline, (edit for part in parts for edit in part.edits))

    async def _drop(self, parts: list[Part], worth: float) -> dict[Part, Reason]:
        """Try the code without each idea that may be too small, and then without each part, the latest first.

        A part that may mend another waits until the end, by when the other may be gone.
        """
        ideas = [list(same) for _, same in groupby(parts, key=lambda part: part.idea)] if worth else []
        trials = deque([(some, worth) for some in reversed(ideas)] + [([part], 0.0) for part in reversed(parts)])
        waiting, dropped = list[tuple[list[Part], float]](), dict[Part, Reason]()
        end = time.monotonic() + _FOR_DROPPING * self._seconds
        with anyio.move_on_after(_FOR_DROPPING * self._seconds):
            while trials or waiting:
                may_wait = bool(trials)
                some, least = trials.popleft() if trials else waiting.pop()
                some = [part for part in some if part not in dropped]
                rest = [part for part in parts if part not in dropped and part not in some]
                if any(part.may_mend(other) for part in some for other in rest):
                    waiting += [(some, least)] * may_wait
                elif some and rest:
                    seconds = (end - time.monotonic()) / (len(trials) + len(waiting) + 2)
                    dropped |= await self._try_without(some, rest, least, seconds)
        return dropped

    async def _try_without(
        self, some: list[Part], rest: list[Part], least: float, seconds: float
    ) -> dict[Part, Reason]:
        without = self._with(rest)
        weight = await weigh(self._context, self._with([*rest, *some]), without, least, seconds)
        if weight.answer == "helps" or not await is_sound(self._context, without):
            return {}
        why: Why = "too_small" if least else "no_gain"
        return {part: (why, weight if part is some[0] else weight._replace(loss=0)) for part in some}

    def _step(self, files: Files, parts: Iterable[Part]) -> ev.Step:
        self.files[name := snapshots.pack(files)[0]] = files
        return ev.Step(snapshot=name, changes=tuple(dict.fromkeys(part.idea for part in parts)))

    async def _order_into_steps(self, parts: list[Part]) -> None:
        """Make a step of each idea. One that does not pass the tests without the next shares a step with that."""
        context, last = self._context, self.result.steps[-1].snapshot
        steps, done = list[ev.Step](), 0
        for count in (count for count in range(1, len(parts)) if parts[count - 1].idea != parts[count].idea):
            files = (await formatted(context, self._with(parts[:count])))[0]
            if await is_sound(context, files):
                steps, done = [*steps, self._step(files, parts[done:count])], count
        steps.append(self._step(self.files[last], parts[done:]))
        self.result = replace(self.result, steps=tuple(steps))
        line = [self._baseline, *(self.files[step.snapshot] for step in steps)] if steps[1:] else []
        for number, (earlier, later) in enumerate(pairwise(line)):
            gain = await gain_over(context, later, earlier, _FOR_STEPS * self._seconds / len(steps))
            steps[number] = replace(steps[number], gain=gain)
            self.result = replace(self.result, steps=tuple(steps))


def _asked_loss(reasons: Iterable[Reason]) -> float:
    """Return the share of the score that goes with the changes which the user finds too small."""
    losses = [weight.loss for why, weight in reasons if why == "too_small"]
    return math.ceil(1000 * (math.prod(1 + loss for loss in losses) - 1)) / 1000
