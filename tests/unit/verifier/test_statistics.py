"""Gains, their intervals, and the shares of the error rate."""

import random
from statistics import fmean

import pytest

from evidence_board.events import Verified
from verifier.rules.rule import MAX_PAIRS
from verifier.statistics import RUN_ERROR_RATE, Pair, error_rate, gain, pairs_to_confirm, student_t


def test_the_shares_of_any_number_of_verdicts_stay_within_the_runs_error_rate():
    assert 0.99 * RUN_ERROR_RATE < sum(map(error_rate, range(1, 100_000))) < RUN_ERROR_RATE


@pytest.mark.parametrize("count", [6, 30])
def test_the_interval_holds_the_true_gain_about_95_times_in_100(count):
    rng = random.Random(0)
    gains = [
        gain([Pair(0.8 * rng.lognormvariate(0, 0.2), rng.lognormvariate(0, 0.2)) for _ in range(count)], "minimize")
        for _ in range(2000)
    ]
    assert 0.93 < sum(each.low < 0.2 < each.high for each in gains) / len(gains) < 0.97


def test_the_t_quantiles_match_the_tables():
    assert [student_t(freedom) for freedom in (3, 5, 29)] == pytest.approx([3.182, 2.571, 2.045], rel=0.01)


def test_a_gain_is_a_share_of_the_references_size():
    assert gain([Pair(-1.0, -2.0)], "maximize").value == 0.5
    assert gain([Pair(1.0, 0.0)], "maximize") is None


def noisy_pairs(rng, count, share):
    return [Pair(share * rng.lognormvariate(0, 0.15), rng.lognormvariate(0, 0.15)) for _ in range(count)]


def test_a_seal_that_is_sized_to_the_claim_confirms_a_true_gain_19_times_in_20_and_six_pairs_do_not():
    rng, sized, six = random.Random(0), [], []
    for _ in range(400):
        claim = gain(noisy_pairs(rng, 286, 0.924), "minimize")
        verdict = Verified(snapshot="", against="", sandbox="", outcome="better", gain=claim, runs=286)
        count = min(pairs_to_confirm(max(claim.low, 0.01), [verdict]), MAX_PAIRS)
        sized.append(gain(noisy_pairs(rng, count, 0.924), "minimize").low > 0)
        six.append(gain(noisy_pairs(rng, 6, 0.924), "minimize").low > 0)
    assert fmean(sized) >= 0.95 and fmean(six) < 0.25
