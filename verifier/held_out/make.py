"""Makes the held-out case of one benchmark: the boldest alteration of its files and calls that the baseline takes."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread

from tasks.drivers.waggle_behaviour.altered_values import Alterer
from tasks.fs.places import from_folder
from tasks.profilers.base import HOOKS
from verifier.execution.cases import Alteration, Case
from verifier.execution.job_context import ACTIVITY, JobContext
from verifier.execution.judge import judge
from verifier.execution.run import RunOutput, run_case
from verifier.faults import Invalid, OutputDiffers
from verifier.held_out.benchmark_files import data_files, keywords, python_of_the_benchmark, without_checks
from verifier.held_out.call_report import Report, reached, report_of, seconds_in
from verifier.scoring.score import Score, baseline_output, built_baseline, score_case

_PLAN = ".waggle/held-out.json"
_LEAST_OF_THE_TIME = 0.5
"""A run that takes less than this share on files of the same size has probably given up on them."""
_LEAST_OF_THE_WORK = 0.15
"""Calls get more room, since `queens(8)` takes a fifth of the time of `queens(9)`."""
_MOST_SLOWDOWN = 5
"""Altering each call costs time, whose noise would drown a gain in a run that is slower than this."""
_FOR_THE_HOOK = 0.2
"""The seconds that its imports may take."""
_WORTH_NAMING = 0.1
"""A smaller share of the time leaves a stored answer little to gain."""
_NAMED = 3


class HeldOut(NamedTuple):
    case: Case | None = None
    altered: tuple[str, ...] = ()
    """The files, and the functions, as in `total()`."""
    gap: str = ""
    """Why there is no case, or else where a stored answer could still win."""
    work: float = 1.0
    """The baseline's time inside the altered calls, as a share of that inside the original ones."""


async def held_out(context: JobContext, case: Case) -> HeldOut:
    """Only the baseline has a say in it, and it is made once."""

    async def make() -> HeldOut:
        if not context.prepared.spec.judge.same_output:
            return HeldOut(gap="the benchmark hands over no results to compare")
        if context.measure.reads_a_report:
            return HeldOut(gap="the benchmark repeats its own input, in a loop that Waggle cannot reach")
        if not context.prepared.sandbox.confines:
            return HeldOut(gap="without a sandbox, an altered input could do harm")
        ACTIVITY.debug("making a held-out case")
        return await _Maker(context.aside(), case).make()

    return await context.prepared.once(("held out", case), make)


def some_of(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:_NAMED]) + (f" and {len(distinct) - _NAMED} more" if distinct[_NAMED:] else "")


class _Maker:
    def __init__(self, context: JobContext, case: Case) -> None:
        self._context, self._case, self._task = context, case, context.prepared.task
        self._benchmark = python_of_the_benchmark(self._task)
        self._plan = self._task.spec.judge.plans.get(case.name)

    async def make(self) -> HeldOut:
        opened = (await baseline_output(self._context, self._case)).opened
        if opened is None:
            with self._context.watching_opens():
                opened = (await self._run(self._case)).opened or {}
        own = [name for name in self._benchmark if name in opened]
        unchecked = await to_thread.run_sync(self._without_checks, own)
        start = replace(self._case, alteration=unchecked)
        by_files = await self._alter_files(start, data_files(self._task, opened), own)
        if not any(name.endswith((".py", ".so")) and name not in own for name in opened):
            return by_files
        by_calls = await self._alter_calls(by_files.case or start, own)
        if by_calls.case:
            return by_calls._replace(altered=(*by_files.altered, *by_calls.altered))
        if by_files.case and self._plan:
            return by_files._replace(gap=f"every repeat of the benchmark has the same input, and {by_calls.gap}")
        return by_files if by_files.case else HeldOut(gap=f"{by_calls.gap}, and {by_files.gap}")

    async def _alter_files(self, start: Case, names: Sequence[str], own: Sequence[str]) -> HeldOut:
        found = HeldOut(gap="the old code refuses altered data files" if names else "the benchmark reads no data file")
        # One of several may hold settings, or the expected output.
        for chosen in dict.fromkeys([tuple(names), tuple(names[:1])]) if names else ():
            for way, kept in self._ways(own, "gaps"):
                files = await to_thread.run_sync(self._altered, chosen, Alterer(start.seed, way, kept))
                if files and await self._is_usable(case := _with(start, files), _LEAST_OF_THE_TIME):
                    if await self._shows_in_the_output(case):
                        return HeldOut(case, tuple(files))
                    found = HeldOut(case, tuple(files), f"the output stays the same with altered {some_of(files)}")
            if found.case:
                break
        return found

    async def _alter_calls(self, start: Case, own: Sequence[str]) -> HeldOut:
        survey = Report()
        with suppress(Invalid):
            survey = report_of(await self._run(self._planned(start, survey, "", ())))
        if not survey:
            return HeldOut(gap="the benchmark makes no call into the project that can be watched")
        if not any(each.takes_data for each in survey.values()):
            return HeldOut(gap=(await self._gap(survey, set()))[0])
        reasons = []
        for way, kept in self._ways(own):
            plan = partial(self._planned, start, survey, way, kept)
            try:
                report = report_of(await baseline_output(self._context, case := plan()))
            except Invalid:
                reasons.append("the old code refuses altered arguments")
                continue
            if not await self._is_quick_enough(await self._seconds(case), room=2):
                return HeldOut(gap="altering its calls takes many times as long as the calls do")
            altered = [name for name, each in report.items() if each.is_altered]
            gap, is_enough = await self._gap(survey, reached(survey, altered))
            if not is_enough:
                reasons.append(gap)
                continue
            is_lazy = any(each.is_lazy for each in survey.values())
            work = 1.0 if is_lazy else seconds_in(report, report) / seconds_in(survey, report)
            if not await self._shows_in_the_output(case) and await self._is_usable(shown := plan(shows_results=True)):
                case = shown
            if work >= _LEAST_OF_THE_WORK and await self._is_usable(case):
                return HeldOut(case, tuple(f"{name}()" for name in altered), gap, min(work, 1.0))
            reasons.append("with altered arguments, the old code varies, or takes a very different time")
        return HeldOut(gap=reasons[0])

    async def _gap(self, survey: Report, held: set[str]) -> tuple[str, bool]:
        """Say which part of the work no altered argument reaches, and whether the rest is worth holding out."""
        rest = sorted((name for name in survey if name not in held), key=lambda name: -survey[name].seconds)
        inside, outside, whole = seconds_in(survey, held), seconds_in(survey, rest), await self._seconds(self._case)
        is_lazy = any(survey[name].is_lazy for name in held if name in survey)
        if outside > _WORTH_NAMING * whole or not held:
            names = some_of(f"{name}()" for name in rest if survey[name].seconds > _WORTH_NAMING * outside)
            return f"no argument of {names or 'its calls'} can be altered", is_lazy or inside > outside
        is_enough = is_lazy or inside > _WORTH_NAMING * whole
        return "" if is_enough else "the calls whose arguments can be altered take little of the time", is_enough

    def _ways(self, own: Sequence[str], *more: str) -> Iterator[tuple[str, Sequence[str]]]:
        """Yield the ways to alter, the boldest first, each with the words that it keeps."""
        yield "words", (kept := keywords(self._task))
        if (with_its_own := keywords(self._task, own)) != kept:
            yield "words", with_its_own
        yield from ((way, with_its_own) for way in more)
        yield from ((way, ()) for way in ("numbers", "order"))

    def _without_checks(self, names: Sequence[str]) -> Alteration:
        files = {name: self._task.workspace[name][0] for name in names}
        return Alteration(tuple((name, new) for name, old in files.items() if (new := without_checks(old)) != old))

    def _altered(self, names: Sequence[str], alterer: Alterer) -> dict[str, bytes]:
        files = {name: self._task.workspace[name][0] for name in names}
        return {name: new for name, old in files.items() if (new := alterer.data(old)) != old}

    def _planned(self, start: Case, survey: Report, way: str, kept: Sequence[str], shows_results: bool = False) -> Case:
        least = _WORTH_NAMING * seconds_in(survey, survey)
        slow = [name for name, each in survey.items() if each.seconds > least]
        shown = [name for name, each in survey.items() if shows_results and each.seconds and not each.is_implicit]
        watched = (name for name, each in survey.items() if each.takes_data or name in shown)
        calls = {name: sorted(survey[name].results) for name in watched}
        plan: dict[str, object] = {"benchmark": self._benchmark, "calls": calls, "slow": slow, "shown": shown}
        plan |= {"seed": start.seed, "way": way, "kept": kept}
        path = from_folder(self._task.spec.run.folder, _PLAN)
        hook = f'export WAGGLE_HOOK=altering WAGGLE_PLAN="$PWD/{path}" PYTHONPATH="{HOOKS}:$PYTHONPATH"\n'
        return _with(start, {_PLAN: json.dumps(plan).encode()}, hook)

    async def _is_usable(self, case: Case, least: float = 0.0) -> bool:
        """Return whether the baseline gives the same output twice, in about its usual time."""
        try:
            first = await self._seconds(case)
            second = self._whole(await score_case(self._context, await built_baseline(self._context), case))
        except Invalid:
            return False
        has_worked = max(first, second) >= least * await self._seconds(self._case)
        return has_worked and await self._is_quick_enough(min(first, second))

    async def _is_quick_enough(self, seconds: float, room: float = 1) -> bool:
        """A single run may have been unlucky, so it needs `room`."""
        return seconds <= room * (_MOST_SLOWDOWN * await self._seconds(self._case) + _FOR_THE_HOOK)

    async def _shows_in_the_output(self, case: Case) -> bool:
        altered, original = [await baseline_output(self._context, each) for each in (case, self._case)]
        try:
            await judge(self._context, self._case, altered, original)
        except OutputDiffers:
            return True
        return False

    async def _seconds(self, case: Case) -> float:
        return self._whole(await score_case(self._context, None, case))

    def _whole(self, run: Score) -> float:
        return run.value * (self._plan.rounds * self._plan.iterations if self._plan else 1)

    async def _run(self, case: Case) -> RunOutput:
        folder = Path(tempfile.mkdtemp(dir=self._context.prepared.folder))
        return await run_case(self._context, await built_baseline(self._context), case, folder)


def _with(case: Case, files: dict[str, bytes], before: str = "") -> Case:
    earlier = case.alteration.files if case.alteration else ()
    return replace(case, alteration=Alteration((*earlier, *files.items()), before))
