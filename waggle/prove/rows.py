"""Compares the head with the base on each benchmark, until each has its answer or the time is up."""

import math
from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from evidence_board.concurrency import map_concurrently
from evidence_board.events import Progressed
from verifier import api
from waggle.prove.question import FOR_MEMORY, Question
from waggle.prove.report import Benchmark, as_a_line
from waggle.prove.turns import Turns

_UNSEEN = 0.02
"""A benchmark that shows no difference is as urgent as one that shows this share, so that it still gets its turns."""


class Timed(NamedTuple):
    """A benchmark, with the first run of each side."""

    name: str
    cases: Sequence[api.Case]
    first: api.Comparison


class Measured(NamedTuple):
    row: Benchmark
    is_fast_enough: bool | None = True
    gains_enough: bool | None = False
    """Like the one before, it is None unless it is proved either way."""


async def rows_of(
    head: api.Side, base: api.Side, benchmarks: Sequence[Timed], unaffected: Collection[str], question: Question
) -> list[Measured]:
    """The `unaffected` benchmarks run the very same bytes on both sides."""
    timed = sorted((each for each in benchmarks if each.name not in unaffected), key=lambda each: -_seen(each.first))
    rows = _Rows(head, base, question, sum(len(_parts(each)) for each in timed))
    compared = await map_concurrently(rows.compare, timed, max(len(timed), 1))
    found = {
        each.name: [await rows.with_time_limit(await rows.with_held_out(one, each, runs), each) for one in all_of_it]
        for each, (all_of_it, runs) in zip(timed, compared, strict=True)
    }
    return [measured for each in benchmarks for measured in found.get(each.name) or [_untimed(each)]]


class _Rows:
    def __init__(self, head: api.Side, base: api.Side, question: Question, count: int) -> None:
        self._head, self._base, self._question, self._count = head, base, question, count
        self._turns, self._pairs, self._settled = Turns(), 0, 0

    async def compare(self, timed: Timed) -> tuple[list[Measured], api.Comparison]:
        question, rate = self._question, self._question.error_rate / self._count
        limits = question.within, rate, question.seconds, question.max_loss, question.min_gain
        rules = {name: api.Difference(*limits) for name in _parts(timed)}
        rule = api.Differences(rules) if len(rules) > 1 else rules[timed.name]

        def urgency() -> float:
            seen = abs(math.log(rule.means.candidate / rule.means.reference)) if rule.pairs else _seen(timed.first)
            return (seen + _UNSEEN) / math.sqrt(len(rule.pairs) + 1)

        compare = partial(api.compare, self._head, self._base, timed.cases, turn=partial(self._turns.turn, urgency))
        runs = all_runs = await compare(rule, report=self._report)
        outcomes = {each.outcome for each in rules.values()}
        if "faster" in outcomes and api.unshown_saving(runs) and (left := question.seconds - runs.seconds) > 0:
            # The whole run is noisier than the part of it that is reported.
            more = await compare(api.FixedNumber("minimize", 2 * len(rule.pairs), seconds=left), report=self._report)
            all_runs = api.Comparison(runs.ours + more.ours, runs.theirs + more.theirs, timing=runs.timing)
        found = [self._measured(name, each, timed, runs, all_runs, outcomes) for name, each in rules.items()]
        self._settled += len(found)
        for each in found if self._settled < self._count else ():
            api.ACTIVITY.info("%s", as_a_line(each.row))
        return found, runs

    async def with_held_out(self, measured: Measured, timed: Timed, runs: api.Comparison) -> Measured:
        if measured.row.outcome not in ("faster", "smaller"):
            return measured
        api.ACTIVITY.debug("trying the gain on held-out inputs")
        if carried := await api.carry_over(self._head, self._base, timed.cases, runs, self._question.seconds):
            return measured._replace(
                row=replace(measured.row, held_out=carried.outcome, held_out_reason=carried.reason)
            )
        return measured

    async def with_time_limit(self, measured: Measured, timed: Timed) -> Measured:
        question = self._question
        if not question.is_about_memory:
            return measured
        rule = api.TimeLimit(question.time_limit, question.error_rate / self._count, question.seconds / self._count)
        runs = await api.compare(self._head, self._base, timed.cases, rule, report=self._report)
        keeps = False if api.beside_the_clock(runs, question.time_limit) else rule.is_fast_enough
        return measured._replace(row=replace(measured.row, time=rule.gain, keeps_to_the_time=keeps))

    def _report(self, progress: Progressed) -> None:
        self._pairs += 1
        api.ACTIVITY.debug("pair %d; %d of %d undecided", self._pairs, self._count - self._settled, self._count)

    def _measured(
        self,
        name: str,
        rule: api.Difference,
        timed: Timed,
        runs: api.Comparison,
        all_runs: api.Comparison,
        outcomes: Collection[str],
    ) -> Measured:
        changed = self._base.context.changed_outputs or {}
        row = Benchmark(
            name=name,
            outcome=FOR_MEMORY.get(rule.outcome, rule.outcome) if self._question.is_about_memory else rule.outcome,
            base=rule.means.reference,
            head=rule.means.candidate,
            gain=rule.gain,
            pairs=len(rule.pairs),
            peak_memory=runs.peak_memory,
            changed_output=next((changed[case] for case in timed.cases if case in changed), ""),
            start_up=runs.untimed("start_up"),
            timing=runs.timing,
        )
        if self._question.is_about_memory:
            doubt = ""
        elif rule.outcome == "faster":
            doubt = "" if "slower" in outcomes else api.unshown_saving(all_runs)
        else:
            most = max(self._question.within, self._question.max_slowdown or 0)
            doubt = "" if "slower" in outcomes else api.unreported_loss(all_runs, most)
        if doubt:
            return Measured(replace(row, outcome="cannot_tell", reason=doubt), None, None)
        return Measured(row, rule.is_fast_enough, rule.gains_enough)


def _parts(timed: Timed) -> list[str]:
    """A script reports all of its times in one run."""
    parts = list(timed.first.theirs[0].parts)
    return parts if parts[1:] else [timed.name]


def _seen(first: api.Comparison) -> float:
    return abs(math.log(first.ours[0].value / first.theirs[0].value))


def _untimed(timed: Timed) -> Measured:
    seconds, first = timed.first.theirs[0].value, timed.first
    row = Benchmark(name=timed.name, outcome="same", base=seconds, head=seconds, peak_memory=first.peak_memory)
    return Measured(replace(row, start_up=first.untimed("start_up")))
