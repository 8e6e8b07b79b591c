"""The promotion test's error rates, exactly where they can be worked out and by simulation elsewhere."""

import random
from collections import defaultdict

import pytest

from verifier.statistics import MAX_PAIRS, RUN_ERROR_RATE, Pair, _student_t, decide, error_rate, gain

WIN, LOSS = Pair(0.5, 1.0), Pair(1.0, 1.0)


def chance_of_promotion(chance_of_a_win, trial):
    """Follows every path of wins and losses."""
    paths, promoted = {0: 1.0}, 0.0
    for count in range(1, MAX_PAIRS + 1):
        longer = defaultdict(float)
        for wins, chance in paths.items():
            longer[wins + 1] += chance * chance_of_a_win
            longer[wins] += chance * (1 - chance_of_a_win)
        paths = {}
        for wins, chance in longer.items():
            outcome = decide([WIN] * wins + [LOSS] * (count - wins), "minimize", 0.01, error_rate(trial))
            promoted += chance * (outcome == "better")
            paths |= {} if outcome else {wins: chance}
    assert not paths
    return promoted


def outcome_of(pairs, goal="minimize", trial=1):
    seen = []
    for pair in pairs:
        seen.append(pair)
        if outcome := decide(seen, goal, 0.01, error_rate(trial)):
            return outcome, len(seen)


@pytest.mark.parametrize("trial", [1, 1000])
def test_a_candidate_that_is_no_better_is_promoted_within_its_share_of_the_error_rate(trial):
    assert 0 < chance_of_promotion(0.5, trial) <= error_rate(trial)


def test_the_shares_of_any_number_of_verdicts_stay_within_the_runs_error_rate():
    assert 0.99 * RUN_ERROR_RATE < sum(map(error_rate, range(1, 100_000))) < RUN_ERROR_RATE


def test_a_candidate_that_wins_three_pairs_in_four_is_nearly_always_promoted():
    assert chance_of_promotion(0.75, 100) > 0.95


def test_a_clear_win_or_loss_stops_early_in_either_direction():
    assert outcome_of([WIN] * 30, trial=100) == ("better", 18)
    assert outcome_of([WIN] * 30, goal="maximize")[0] == "not_better"
    assert outcome_of([LOSS] * 30)[1] <= 10
    assert outcome_of([Pair(-1.0, -2.0)] * 30, goal="maximize")[0] == "better"


def test_a_gain_within_the_margin_is_not_a_win():
    assert outcome_of([Pair(0.995, 1.0)] * 30)[0] == "not_better"


def test_usually_faster_but_slower_on_average_is_not_better():
    assert outcome_of(([Pair(20.0, 1.0)] + [WIN] * 19) * 5)[0] == "not_better"


@pytest.mark.parametrize("count", [6, 30])
def test_the_interval_holds_the_true_gain_about_95_times_in_100(count):
    rng = random.Random(0)
    gains = [
        gain([Pair(0.8 * rng.lognormvariate(0, 0.2), rng.lognormvariate(0, 0.2)) for _ in range(count)], "minimize")
        for _ in range(2000)
    ]
    assert 0.93 < sum(each.low < 0.2 < each.high for each in gains) / len(gains) < 0.97


def test_the_t_quantiles_match_the_tables():
    assert [_student_t(freedom) for freedom in (3, 5, 29)] == pytest.approx([3.182, 2.571, 2.045], rel=0.01)


def test_a_gain_is_a_share_of_the_references_size():
    assert gain([Pair(-1.0, -2.0)], "maximize").value == 0.5
    assert gain([Pair(1.0, 0.0)], "maximize") is None
