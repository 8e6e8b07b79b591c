"""The promotion test's error rates, exactly where they can be worked out and by simulation elsewhere."""

import itertools
import math
import random
from statistics import fmean, median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from verifier.rules.better_than import BetterThan
from verifier.rules.betting import Bets, improved
from verifier.statistics import Pair, error_rate

WIN, LOSS = Pair(0.5, 1.0), Pair(1.0, 1.0)
TIMES = st.floats(0.5, 2)


def outcome_of(pairs, goal="minimize", trial=1, rate=None, margin=0.01):
    test = BetterThan(goal, margin, rate or error_rate(trial))
    for count, pair in enumerate(pairs, start=1):
        test.add(pair)
        if test.outcome:
            return test.outcome, count


def skewed(dice):
    while True:
        yield 1 + dice.paretovariate(1.5) / 10


def drifting(dice):
    for step in itertools.count(dice.randrange(100)):
        yield (2 + math.sin(step / 7)) * (1.3 if step % 2 else 1) * dice.lognormvariate(0, 0.02)


def bursty(dice):
    """Now and then the machine is free, and otherwise one or two other processes share the core."""
    while True:
        yield dice.lognormvariate(0, 0.005) if dice.random() < 0.2 else dice.uniform(1, 3)


def normal(dice):
    while True:
        yield dice.gauss(1, 0.1)


def pairs_of(noise, share, dice):
    clock = noise(dice)
    while True:
        ours, theirs = dice.sample([next(clock), next(clock)], 2)
        yield Pair(ours * share, theirs)


@given(st.lists(st.tuples(TIMES, TIMES), max_size=5), TIMES, TIMES, st.floats(1, 1.5), st.sampled_from([0, 0.01, 0.3]))
def test_no_bet_has_better_than_fair_odds_on_a_candidate_that_gains_only_the_margin_or_less(
    past, one, other, slower, margin
):
    def gains(ours, theirs):
        bets = Bets("minimize")
        for pair in past:
            bets.returns(*pair)
        return bets.returns(ours * (1 - margin) * slower * (1 + 1e-12), improved(theirs, margin, "minimize"))

    for heads, tails in zip(gains(one, other), gains(other, one), strict=True):
        assert heads + tails <= 1e-9 and min(heads, tails) > -1


@pytest.mark.parametrize("noise", [skewed, drifting, bursty])
def test_unchanged_code_is_promoted_within_the_error_rate(noise):
    # The rate is far above a run's, so that 300 verdicts can show it. Luck passes 27 once in a thousand seeds.
    dice = random.Random(0)
    outcomes = [outcome_of(pairs_of(noise, 1, dice), rate=0.05, margin=0)[0] for _ in range(300)]
    assert 0 < outcomes.count("better") <= 27


@pytest.mark.parametrize(("noise", "most"), [(skewed, 150), (bursty, 250), (normal, 80)])
def test_a_gain_of_a_tenth_is_nearly_always_proved(noise, most):
    dice = random.Random(0)
    results = [outcome_of(pairs_of(noise, 0.9, dice)) for _ in range(30)]
    assert fmean(outcome == "better" for outcome, _ in results) >= 0.8
    assert median(count for _, count in results) <= most


def test_a_clear_win_or_loss_stops_early_in_either_direction():
    assert outcome_of([WIN] * 30) == ("better", 15)
    assert outcome_of([WIN] * 30, goal="maximize") == ("not_better", 4)
    assert outcome_of([Pair(-1.0, -2.0)] * 30, goal="maximize")[0] == "better"


def test_a_gain_that_cannot_reach_the_margin_is_given_up_early():
    assert outcome_of([Pair(0.995, 1.0), Pair(0.996, 1.0)] * 30) == ("not_better", 4)


def test_usually_faster_but_slower_on_average_is_not_better():
    assert outcome_of(([Pair(20.0, 1.0)] + [WIN] * 19) * 5)[0] == "not_better"


def test_one_slow_run_does_not_sink_a_clear_gain():
    assert outcome_of([Pair(6.0, 1.0)] + [WIN] * 50)[0] == "better"


def by_case(shares, max_loss=None, seed=0, sizes=(), noise=0.03):
    dice, test = random.Random(seed), BetterThan("minimize", 0.01, error_rate(1), max_loss)
    for rounds in itertools.count(1):
        cases = [
            Pair(size * share * dice.gauss(1, noise), size * dice.gauss(1, noise))
            for share, size in itertools.zip_longest(shares, sizes, fillvalue=1)
        ]
        test.add(Pair(*map(fmean, zip(*cases, strict=True))), cases)
        if test.outcome:
            return test.outcome, rounds, test.worse_case


def test_each_case_is_a_pair_so_that_many_cases_need_few_rounds():
    assert by_case([0.8] * 8) == ("better", 4, None)


def test_a_gain_on_one_case_is_proved_by_the_total():
    assert by_case([0.5] + [1] * 7)[0] == "better"


def test_winning_most_cases_does_not_make_up_for_a_level_total():
    assert {by_case([0.9] * 7 + [1.7], seed=seed)[0] for seed in range(50)} == {"not_better"}


def test_nor_does_winning_many_small_cases():
    outcomes = {by_case([1.035] + [0.5] * 7, seed=seed, sizes=[100], noise=0.1)[0] for seed in range(60)}
    assert outcomes == {"not_better"}


def test_small_cases_that_win_early_leave_a_large_one_time_to_be_proved():
    outcomes = {by_case([0.95] + [0.9] * 7, seed=seed, sizes=[100], noise=0.05)[0] for seed in range(10)}
    assert outcomes == {"better"}


def test_under_noise_a_slower_case_nearly_always_stops_a_gain_and_level_ones_seldom_do():
    def promoted(last):
        return fmean(by_case([0.5] * 3 + last, 0.02, seed, noise=0.05)[0] == "better" for seed in range(40))

    assert promoted([1.1]) <= 0.2 and promoted([1] * 6) >= 0.95


def test_a_gain_hides_a_loss_on_another_case_only_if_that_is_allowed():
    assert by_case([0.5, 0.5, 1.2])[0] == "better"
    assert by_case([0.5, 0.5, 1.2], max_loss=0.02)[::2] == ("not_better", 2)
    assert by_case([0.5, 0.5, 1], max_loss=0.02)[0] == "better"


def test_the_pairs_left_are_few_for_a_clear_answer_and_many_for_a_close_one():
    def left(pairs):
        test = BetterThan("minimize", 0.01, error_rate(1))
        for pair in pairs:
            test.add(pair)
        return test.pairs_left()

    won, lost = Pair(1.0, 1.1), Pair(1.1, 1.0)
    assert left([won] * 10) < 15 and left([lost] * 3) < 10 and left([won, won, won, lost, lost] * 10) > 200
