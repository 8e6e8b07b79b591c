"""The one loop, on a scripted clock: order, blame and progress. No command runs."""

import itertools

import pytest

from tasks.sandbox.base import NO_SANDBOX
from tests.support.toy import context_for, make_task, snapshot
from verifier.comparison.loop import compare
from verifier.comparison.side import Side
from verifier.faults import ChampionFailed, Invalid, ReferenceFailed
from verifier.jobs.screening import screen
from verifier.jobs.verdict import verify
from verifier.rules.better_than import BetterThan
from verifier.rules.fixed_number import FixedNumber
from verifier.scoring.score import Score

pytestmark = pytest.mark.anyio

CRASH = None


def timed(value):
    return Score(value, {"peak_memory": 1}, "", ("",), (value,))


class Clock:
    """Each snapshot is a name, and takes its listed times in turn, and the last one from then on."""

    def __init__(self, context):
        self.context, self.order, self._times = context, "", {}

    def files(self, name, *times):
        self._times[name] = itertools.chain(times, itertools.repeat(times[-1]))
        return snapshot({"solve.sh": name})

    def side(self, name, *times):
        return Side(self.context, self.files(name, *times))

    async def score_case(self, context, built, case, pair):
        name = built.written["solve.sh"][0].decode() if built.written else "o"
        self.order += name
        if (value := next(self._times[name])) is CRASH:
            raise Invalid("crash", f"{name} crashed")
        return timed(value)


@pytest.fixture
async def clock(tmp_path, monkeypatch):
    task = make_task(tmp_path, {"workspace/solve.sh": "o"}, metric={"goal": "minimize"})
    async with context_for(task, NO_SANDBOX) as context:
        clock = Clock(context)
        clock.files("o", 1)
        monkeypatch.setattr("verifier.comparison.side.score_case", clock.score_case)
        yield clock


async def run(clock, ours, theirs, rule=None, **options):
    rule = rule or FixedNumber("minimize", 3)
    await compare(ours, theirs, clock.context.cases("hidden"), rule, **options)
    return rule


@pytest.mark.parametrize("job", [screen, lambda *arguments: verify(*arguments, trial=1)], ids=["screening", "verdict"])
async def test_every_job_runs_its_pairs_in_both_orders(clock, job):
    clock.context.noisy = True
    for _ in range(10):
        assert (await job(clock.context, clock.files("a", 2, 2.01), clock.files("b", 1, 1.01))).outcome == "not_better"
    assert {clock.order[at : at + 2] for at in range(0, len(clock.order), 2)} == {"ab", "ba"}


@pytest.mark.parametrize("noisy", [True, False])
@pytest.mark.parametrize(
    ("ours", "theirs", "baseline", "blamed"),
    [
        ([CRASH], [1], 1, Invalid),
        ([CRASH], [CRASH], CRASH, ReferenceFailed),
        ([CRASH], [CRASH], 1, ChampionFailed),
        ([1], [CRASH], 1, ChampionFailed),
        ([1], [CRASH, 1], 1, ReferenceFailed),
    ],
)
async def test_a_side_is_blamed_only_while_another_passes(clock, noisy, ours, theirs, baseline, blamed):
    clock.context.noisy = noisy
    clock.files("o", baseline)
    with pytest.raises(Exception) as raised:
        await run(clock, clock.side("a", *ours), clock.side("b", *theirs))
    assert raised.type is blamed


async def test_a_failing_baseline_is_never_called_a_failed_champion(clock):
    clock.context.noisy = True
    with pytest.raises(ReferenceFailed, match="the baseline failed") as raised:
        await run(clock, clock.side("a", 1), clock.side("o", 1, CRASH))
    assert raised.type is ReferenceFailed


async def test_a_steady_champion_is_run_for_its_first_challenger_alone_and_only_a_winner_repeats(clock):
    champion = clock.side("b", 5)
    rules = [
        await run(clock, clock.side(*each), champion, BetterThan("minimize", 0.01, 0.01))
        for each in (("a", 6), ("c", 4))
    ]
    assert [(rule.outcome, rule.is_exact) for rule in rules] == [("not_better", True), ("better", True)]
    assert clock.order == "abbbccc"


@pytest.mark.parametrize(("ours", "theirs"), [((4, 4, 6), (5,)), ((4,), (5, 5, 3))])
async def test_a_win_that_either_side_does_not_repeat_goes_to_the_paired_test(clock, ours, theirs):
    rule = await run(clock, clock.side("a", *ours), clock.side("b", *theirs), BetterThan("minimize", 0.01, 0.01))
    assert (rule.outcome, rule.is_exact) == ("not_better", False)


async def test_each_pair_is_reported(clock):
    clock.context.noisy, told = True, []
    rule = await run(clock, clock.side("a", 1), clock.side("b", 4), report=told.append)
    assert rule.pairs == [(1, 4)] * 3
    assert [(each.pairs, each.pairs_left, each.gain.value) for each in told] == [(n, 3 - n, 0.75) for n in (1, 2, 3)]


async def test_each_verdict_of_a_run_needs_more_evidence_than_the_one_before(clock):
    clock.context.noisy = True
    results = [await verify(clock.context, clock.files("a", 1), clock.files("b", 2), trial) for trial in (1, 10_000)]
    assert [each.outcome for each in results] == ["better"] * 2 and results[0].runs < results[1].runs


async def test_a_gain_within_the_margin_is_not_better_on_a_noisy_clock(clock):
    clock.context.noisy = True
    assert (await verify(clock.context, clock.files("a", 0.995), clock.files("b", 1), 1)).outcome == "not_better"
