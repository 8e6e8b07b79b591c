"""The promotion test's error rates, exactly where they can be worked out and by simulation elsewhere."""

import random
from collections import defaultdict
from statistics import fmean

import pytest

from evidence_board.events import Verified
from verifier.statistics import (
    CONFIRM_ERROR_RATE,
    MAX_PAIRS,
    RUN_ERROR_RATE,
    Pair,
    _student_t,
    confirm,
    decide,
    error_rate,
    gain,
    pairs_left,
    pairs_to_confirm,
)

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


def chance_of_answers(chance_of_a_win, win, loss):
    """Of `confirm`, if it is asked after each of 150 pairs."""
    paths, answers = {0: 1.0}, defaultdict(float)
    for count in range(1, 151):
        longer = defaultdict(float)
        for wins, chance in paths.items():
            longer[wins + 1] += chance * chance_of_a_win
            longer[wins] += chance * (1 - chance_of_a_win)
        paths = {}
        for wins, chance in longer.items():
            answer = confirm([win] * wins + [loss] * (count - wins), "minimize", 0.05)
            answers[answer] += chance
            paths |= {wins: chance} if answer == "too_few_runs" else {}
    return answers


def test_asking_for_confirmation_again_and_again_keeps_both_error_rates():
    on_the_edge = chance_of_answers(0.5, WIN, LOSS)
    assert all(0 < on_the_edge[answer] <= CONFIRM_ERROR_RATE for answer in ("confirmed", "does_not_carry_over"))
    assert chance_of_answers(0.7, WIN, LOSS)["confirmed"] > 0.95
    assert chance_of_answers(0.3, WIN, LOSS)["does_not_carry_over"] > 0.95
    assert confirm([WIN] * 5000, "minimize", 0.05) == "confirmed"


def test_the_pairs_left_are_few_for_a_clear_answer_and_many_for_a_close_one():
    def left(pairs):
        return pairs_left(pairs, "minimize", 0.01, error_rate(1))

    assert left([WIN] * 10) < 15 and left([LOSS] * 5) < 10 and left([WIN, WIN, WIN, LOSS, LOSS] * 10) > 200
