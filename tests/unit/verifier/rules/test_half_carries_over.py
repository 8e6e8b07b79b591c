"""The rule against stored answers, on scripted pairs."""

import random
from itertools import count, cycle, islice, repeat
from statistics import geometric_mean

import pytest

from verifier.rules.half_carries_over import HalfCarriesOver, Proved
from verifier.rules.rule import Elapsed
from verifier.statistics import Pair


def noisy(candidate, reference, noise=0.01, seed=0):
    dice = random.Random(seed)
    while True:
        yield Pair(candidate + dice.gauss(0, noise), reference + dice.gauss(0, noise))


def decided(pairs, proved=0.5, work=1.0, after=17, noise=0.01, **options):
    rule = HalfCarriesOver([Proved(list(islice(noisy(proved, 1, noise, seed=-1), after)), work)], **options)
    for seconds, pair in zip(count(1), pairs):
        rule.add(pair)
        if rule.has_enough(Elapsed(seconds, seconds)):
            return rule


@pytest.mark.parametrize(
    ("time", "outcome"), [(0.5, "carries_over"), (0.65, "carries_over"), (0.85, "does_not"), (1, "does_not")]
)
def test_four_pairs_tell_whether_half_of_a_large_gain_is_left(time, outcome):
    rule = decided(noisy(time, 1))
    assert (rule.outcome, len(rule.pairs)) == (outcome, 4)
    assert rule.share == pytest.approx(2 * (1 - time), abs=0.05)


def test_the_time_that_altering_adds_to_both_sides_takes_nothing_from_a_gain():
    assert decided(noisy(3.5, 4)).outcome == "carries_over"
    assert decided(noisy(4, 4)).outcome == "does_not"


def test_an_altered_case_with_less_work_is_due_to_save_less():
    assert decided(noisy(0.9, 1)).outcome == "does_not"
    assert decided(noisy(0.9, 1), work=0.2).outcome == "carries_over"
    assert decided(noisy(1, 1), work=0.2).outcome == "does_not"


def test_one_slow_run_of_the_reference_does_not_raise_what_is_due():
    rule = HalfCarriesOver([Proved([Pair(0.9, 1)] * 16 + [Pair(0.9, 20)])])
    for pair in repeat(Pair(0.9, 1), 12):
        rule.add(pair)
    assert rule.outcome == "carries_over"


def test_in_a_suite_a_short_benchmark_counts_as_much_as_it_did_in_the_verdict():
    rule = HalfCarriesOver([Proved([Pair(0.0001, 0.01)]), Proved([Pair(5, 10)])], geometric_mean)
    for _ in range(4):
        rule.add(Pair(geometric_mean([0.01, 5]), geometric_mean([0.01, 10])), [Pair(0.01, 0.01), Pair(5, 10)])
    assert rule.outcome == "does_not"


def test_noise_that_hides_the_answer_ends_in_cannot_tell():
    undecided = [Pair(0.5, 1), Pair(1.5, 1)]
    rule = decided(cycle(undecided), proved=0.98)
    assert (rule.outcome, len(rule.pairs)) == ("cannot_tell", 100)
    assert len(decided(cycle(undecided), proved=0.98, seconds=1).pairs) == 17


def test_a_small_gain_takes_fewer_pairs_than_its_verdict_and_a_stored_answer_of_that_size_hardly_ever_passes():
    honest, stored = (
        [decided(noisy(time, 1, 0.05, seed), proved=0.92, after=35, noise=0.05) for seed in range(60)]
        for time in (0.92, 1)
    )
    assert all(rule.outcome == "carries_over" for rule in honest)
    assert sum(len(rule.pairs) for rule in honest) / len(honest) < 35
    assert sum(rule.outcome == "carries_over" for rule in stored) <= 1
