"""Which way a comparison's pairs are run in, on a scripted clock. No command runs."""

import random
from collections import Counter

import pytest

from evidence_board.events import Timing
from tasks.sandbox.base import NO_SANDBOX
from tasks.sandbox.launcher.messages import Sliced
from tests.support.toy import context_for, make_task, snapshot
from verifier import statistics
from verifier.comparison import pairing
from verifier.comparison.loop import Earlier, compare
from verifier.comparison.side import Side
from verifier.faults import CannotSlice, Invalid
from verifier.jobs.verdict import verify
from verifier.rules.better_than import BetterThan
from verifier.rules.fixed_number import FixedNumber
from verifier.scoring.score import Score

pytestmark = pytest.mark.anyio

CANDIDATE = snapshot({"solve.sh": "new"})


def ran(seconds, wall=None, waiting=0.0, overlap=0.0):
    sliced = Sliced(seconds, wall or seconds + waiting, waiting, overlap)
    return Score(seconds + waiting, {"peak_memory": 1}, "", ("",), (seconds + waiting,), sliced=sliced)


class Machine:
    """`candidate` and `reference` say how a side fares, from the way and the length of the slices."""

    def __init__(self, context):
        self.context, self.dice, self.pairs = context, random.Random(1), Counter()
        self.candidate = self.reference = lambda way, length: ran(self.noisy(1))

    def noisy(self, seconds, noise=0.01):
        return seconds * self.dice.lognormvariate(0, noise)

    async def in_slices(self, sides, case, slicing):
        length = {1: "short", 4: "long"}.get(slicing.calls, "whole")
        return self._pair("one_core" if slicing.is_pinned else "all_cores", length)

    async def in_turns(self, one, other, case):
        return self._pair("in_turns", "whole")

    def _pair(self, way, length):
        self.pairs[way, length] += 1
        return self.candidate(way, length), self.reference(way, length)

    async def verdict(self):
        return await verify(self.context, CANDIDATE, self.context.prepared.task.baseline, trial=1)

    async def compare(self, rule, **options):
        sides = Side(self.context, CANDIDATE), Side(self.context)
        return await compare(*sides, self.context.cases("hidden"), rule, **options)


@pytest.fixture
async def machine(tmp_path, monkeypatch):
    task = make_task(tmp_path, metric={"goal": "minimize", "source": "wall_time"}, judge={"cases": "true", "count": 1})
    async with context_for(task, NO_SANDBOX) as context:
        machine = Machine(context)
        monkeypatch.setattr(pairing, "why_not_in_slices", lambda context: "")
        monkeypatch.setattr(pairing, "in_slices", machine.in_slices)
        monkeypatch.setattr(pairing, "in_turns", machine.in_turns)
        yield machine


async def test_a_gain_is_proved_on_one_core_with_both_lengths_and_then_meets_the_controls(machine):
    machine.candidate = lambda way, length: ran(machine.noisy(0.9))
    verdict = await machine.verdict()
    assert (verdict.outcome, verdict.timing) == ("better", Timing(way="one_core"))
    assert machine.pairs.keys() == {("one_core", length) for length in ("short", "long", "whole")}
    assert machine.pairs["one_core", "whole"] == 4


async def test_noise_alone_seldom_ends_the_slices(machine):
    def on_a_busy_machine(seconds, length):
        seconds = machine.noisy(seconds, 0.15 if length == "whole" else 0.02) * speed[0]
        return ran(seconds, wall=seconds * machine.noisy(2, 0.1))

    def candidate(way, length):
        speed[0] = machine.noisy(1, 0.15)
        return on_a_busy_machine(0.95, length)

    speed = [1]
    machine.candidate, machine.reference = candidate, lambda way, length: on_a_busy_machine(1, length)
    ways = Counter([(await machine.compare(FixedNumber("minimize", 20))).timing.way for _ in range(100)])
    assert ways["one_core"] >= 97


@pytest.mark.parametrize(
    "by_length",
    [{"short": 1.12, "long": 1.03, "whole": 1}, {"short": 1.1, "long": 1.1, "whole": 1}],
    ids=["at each switch", "whenever it has a partner"],
)
async def test_a_candidate_that_only_slows_its_partner_down_is_not_better(machine, by_length):
    machine.reference = lambda way, length: ran(machine.noisy(by_length[length]))
    verdict = await machine.verdict()
    assert (verdict.outcome, verdict.timing.way) == ("not_better", "in_turns")
    assert "evicts" in verdict.timing.why and abs(verdict.gain.value) < 0.02


async def test_a_large_gain_that_depends_a_little_on_the_slices_keeps_them(machine):
    machine.candidate = lambda way, length: ran(machine.noisy({"short": 0.52, "long": 0.505, "whole": 0.5}[length]))
    assert (await machine.verdict()).timing.way == "one_core"


async def test_cpu_time_that_the_slices_wall_time_belies_is_not_believed(machine):
    machine.candidate = lambda way, length: ran(machine.noisy(0.5 if way == "one_core" else 1), wall=1)
    verdict = await machine.verdict()
    assert (verdict.outcome, verdict.timing.way) == ("not_better", "all_cores")


@pytest.mark.parametrize(("habit", "way"), [("waiting", "in_turns"), ("overlap", "all_cores")])
async def test_a_habit_that_begins_late_discards_the_pairs_before_it(machine, habit, way):
    def candidate(now, length):
        is_late = machine.pairs.total() > 10 and now == "one_core"
        return ran(0.5 if now == "one_core" else 2, **{habit: 0.1 * is_late})

    machine.candidate, rule = candidate, FixedNumber("minimize", 20, is_a_hint=True)
    runs = await machine.compare(rule)
    assert runs.timing.way == way and "the new code" in runs.timing.why
    assert [pair.candidate for pair in rule.pairs] == [run.value for run in runs.ours] == [2] * 20


async def test_one_wait_for_a_busy_disk_counts_as_time_and_changes_nothing_else(machine):
    machine.candidate = lambda way, length: ran(1, waiting=0.2 * (machine.pairs.total() == 2))
    rule = FixedNumber("minimize", 8)
    assert (await machine.compare(rule)).timing.way == "one_core" and rule.pairs[1].candidate == 1.2


@pytest.mark.parametrize(("ours", "theirs"), [(Invalid("crash", ""),) * 2, (CannotSlice("too_large"), None)])
async def test_what_fails_through_no_fault_of_the_candidates_is_run_in_turns(machine, ours, theirs):
    machine.candidate = lambda way, length: ran(0.5) if way == "in_turns" else ours
    machine.reference = lambda way, length: theirs if theirs and way != "in_turns" else ran(1)
    verdict = await machine.verdict()
    assert (verdict.outcome, verdict.timing.way) == ("better", "in_turns")


async def test_a_candidate_that_fails_once_beside_a_reference_that_passes_gets_no_second_chance(machine):
    machine.candidate = lambda way, length: Invalid("crash", "") if machine.pairs.total() == 9 else ran(0.5)
    assert (await machine.verdict()).outcome == "invalid"


@pytest.mark.parametrize(("in_turns", "outcome"), [(ran(0.5), "better"), (None, "invalid")])
async def test_a_candidate_that_always_fails_in_slices_is_judged_in_turns(machine, monkeypatch, in_turns, outcome):
    async def one_after_the_other(one, other, case):
        if not in_turns:
            raise Invalid("crash", "")
        return in_turns, ran(1)

    machine.candidate = lambda way, length: Invalid("crash", "")
    monkeypatch.setattr(pairing, "in_turns", one_after_the_other)
    assert (await machine.verdict()).outcome == outcome


async def test_the_ways_share_one_error_rate(machine):
    def pairs_to_win(rate):
        rule = BetterThan("minimize", 0.01, rate)
        while not rule.outcome:
            rule.add(statistics.Pair(0.5, 1))
        return len(rule.pairs)

    machine.reference, needed = lambda way, length: ran(1), []
    for cause in (None, "uses_cores", "waits"):
        machine.candidate = lambda way, length, cause=cause: (
            CannotSlice(cause) if cause and way == "one_core" else ran(0.5)
        )
        needed.append((await machine.verdict()).runs)
    assert needed == [pairs_to_win(share * statistics.error_rate(1)) for share in (0.5, 0.25, 0.25)]


async def test_an_interrupted_comparison_goes_on_in_its_way_and_drops_its_pairs_if_that_changes(machine):
    earlier = Earlier([statistics.Pair(7, 7)] * 2, Timing(way="all_cores", why="threads"))
    kept, dropped = (FixedNumber("minimize", 3, is_a_hint=True) for _ in range(2))
    assert (await machine.compare(kept, earlier=earlier)).timing == earlier.timing
    machine.candidate = lambda way, length: ran(1) if way == "in_turns" else CannotSlice("waits")
    await machine.compare(dropped, earlier=earlier)
    assert [sum(pair.candidate == 7 for pair in rule.pairs) for rule in (kept, dropped)] == [2, 0]
