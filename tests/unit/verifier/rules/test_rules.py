"""The rules beside a verdict's, on scripted scores and a scripted clock."""

import itertools
import random
from collections import Counter

import pytest

from evidence_board.events import Gain
from verifier.rules.carries_over import CarriesOver
from verifier.rules.difference import Difference
from verifier.rules.fixed_number import FixedNumber
from verifier.rules.rank import Rank, of_a_gain
from verifier.rules.rule import Elapsed
from verifier.rules.within import Within
from verifier.statistics import Pair


def played(rule, pairs, seconds_each=0.0):
    for count, pair in enumerate(pairs, start=1):
        rule.add(Pair(*pair))
        if rule.has_enough(Elapsed(count * seconds_each, count * seconds_each)):
            break
    return rule


def noisy(ratio, seed=0, noise=0.02, sign=1):
    dice = random.Random(seed)
    while True:
        yield sign * ratio * dice.gauss(1, noise), sign * dice.gauss(1, noise)


@pytest.mark.parametrize(("seconds_each", "pairs"), [(0, 12), (1, 7), (100, 4)])
def test_only_the_time_cuts_a_fixed_number_short_and_never_below_the_fewest(seconds_each, pairs):
    for ratio in (0.1, 1, 10):
        rule = FixedNumber("minimize", 12, fewest=4, seconds=7)
        assert len(played(rule, noisy(ratio), seconds_each).pairs) == pairs


@pytest.mark.parametrize(("ratio", "holds"), [(0.9, True), (1, True), (1.04, False), (2, False)])
def test_within_holds_only_for_a_loss_below_its_share(ratio, holds):
    assert played(Within("minimize", 0.03, 10), noisy(ratio)).holds == holds
    exact = Within("minimize", 0.03, 10)
    exact.add_exact(Pair(ratio, 1))
    assert exact.holds == holds


def test_within_does_not_hold_because_the_time_is_up():
    rule = played(Within("minimize", 0.03, 1), noisy(1), seconds_each=1)
    assert (len(rule.pairs), rule.holds) == (4, False)


@pytest.mark.parametrize(("value", "outcome"), [(-0.02, "promising"), (-0.07, "doubtful"), (-0.2, "not_better")])
def test_a_submission_gets_the_benefit_of_the_doubt(value, outcome):
    assert of_a_gain(Gain(value=value, low=value - 0.1, high=value + 0.1), 5, 100) == outcome


def test_one_that_seems_to_be_a_loss_is_measured_for_longer():
    assert [of_a_gain(Gain(value=each, low=each - 0.1, high=each + 0.1), 5, 5) for each in (0.02, -0.02)] == [
        "promising",
        None,
    ]


def test_a_screening_sees_a_small_gain_through_noise_that_both_sides_share():
    rule = played(Rank("minimize"), [(0.97, 1), (1.943, 2), (1.45, 1.5)])
    assert rule.outcome == "promising" and rule.gain.low > 0.02


def test_a_submission_is_refused_only_if_it_has_lost_four_pairs_in_a_row():
    worse = [(2.2, 2), (2.21, 2), (2.19, 2)]
    assert played(Rank("minimize"), [*worse, (1.99, 2)], seconds_each=3).outcome == "doubtful"
    refused = played(Rank("minimize"), itertools.cycle(worse))
    assert (refused.outcome, len(refused.pairs)) == ("not_better", 4)


def answers(ratio, goal="minimize", sign=1, runs=30):
    rules = (CarriesOver(goal, 0.05, seconds=100) for _ in range(runs))
    return Counter(played(rule, noisy(ratio, seed, 0.05, sign), 1).outcome for seed, rule in enumerate(rules))


def test_asking_for_confirmation_after_every_pair_keeps_both_error_rates():
    # At the full rate of 2.5%, luck passes 13 of 200 about once in a thousand seeds.
    assert answers(1, runs=200)["confirmed"] <= 13 and answers(0.95, runs=200)["does_not_carry_over"] <= 13


@pytest.mark.parametrize(
    ("goal", "sign", "better"), [("minimize", 1, 0.9), ("maximize", 1, 1.1), ("maximize", -1, 0.9)]
)
def test_a_true_gain_is_confirmed_and_a_loss_does_not_carry_over(goal, sign, better):
    assert answers(better, goal, sign) == {"confirmed": 30}
    assert answers(2 - better, goal, sign) == {"does_not_carry_over": 30}


def test_thousands_of_wins_do_not_overflow_the_stake():
    rule = CarriesOver("minimize", 0.05, seconds=1)
    for _ in range(5000):
        rule.add(Pair(0.5, 1))
    assert rule.outcome == "confirmed"


def test_a_large_slowdown_is_proved_even_if_its_first_pair_uses_up_the_time():
    assert played(Difference(0.02, 0.01, 1), noisy(3), seconds_each=5).outcome == "slower"
    rule = played(Difference(0.02, 0.01, 1), noisy(1.05), seconds_each=5)
    assert (rule.outcome, len(rule.pairs)) == ("cannot_tell", 4)
