"""The statistics of `waggle compare`."""

import random

import pytest

from waggle.compare.render import show_pairs
from waggle.compare.results import TrialResult, make_table
from waggle.compare.statistics import compare_pairs


def test_the_sign_test_and_the_interval_match_known_values():
    assert compare_pairs([1] * 15 + [-1] * 12 + [0] * 3).sign_test_p == pytest.approx(0.70, abs=0.005)
    assert compare_pairs([1, 2, 3, 4, 5, 6, 7]).permutation_p == 2 / 2**7
    found = compare_pairs([-1, 1] * 200)
    assert (found.low, found.high) == pytest.approx((-1.96 / 20, 1.96 / 20), abs=0.01)


@pytest.mark.parametrize("runs", [3, 7, 10])
def test_equal_arms_are_called_different_at_most_one_time_in_twenty(runs):
    dice = random.Random(runs)

    def called(shift=0):
        claims = ([dice.expovariate(1) - dice.expovariate(1) + shift for _ in range(runs)] for _ in ("gain", "cost"))
        # So many resamples make the permutation test exact, as the default does.
        return any(compare_pairs(differences, resamples=2**10).sign for differences in claims)

    assert sum(called() for _ in range(400)) <= 20
    assert runs < 10 or sum(called(3) for _ in range(20)) >= 18


@pytest.mark.parametrize(
    ("runs", "gain", "cost", "conclusion"),
    [
        (8, 1, -1, "better and cheaper"),
        (8, -1, 0, "worse"),
        (8, 0, 1, "dearer; on gain, cannot tell from 8 runs"),
        (5, 1, -1, "cannot tell from 5 runs"),
    ],
)
def test_a_conclusion_says_no_more_than_the_runs_show(runs, gain, cost, conclusion):
    outcomes = [TrialResult(task="t", arm="a", repeat=n, gain=n, cost_usd=2) for n in range(runs)]
    outcomes += [TrialResult(task="t", arm="b", repeat=n, gain=n + gain, cost_usd=2 + cost) for n in range(runs)]
    assert next(show_pairs(make_table("ab", outcomes), "a")) == f"  b against a: {conclusion}"
