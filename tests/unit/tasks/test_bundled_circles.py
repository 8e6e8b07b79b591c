"""The circles judge is exact, and the baseline's knobs lead to a good packing."""

import pytest

from tests.support.bundled_case import BundledCase


@pytest.fixture
def case(tmp_path):
    return BundledCase("circles", tmp_path)


def judge_grid_with(case, last_circle):
    """Judges 25 touching circles of radius 0.1, and one more, given as text so that no digit is lost."""
    grid = [f"[0.{x}, 0.{y}, 0.1]" for x in "13579" for y in "13579"]
    return case.judge_file("circles.json", f"[{', '.join([*grid, last_circle])}]".encode())


def test_circles_may_touch_each_other_and_the_walls(case):
    assert judge_grid_with(case, "[0.2, 0.2, 4e-2]")["score"] == 2.54


@pytest.mark.parametrize(
    ("circle", "reason"),
    [
        ("[0.2, 0.1, 1e-17]", "circles 0 and 25 overlap"),
        ("[0.2, 0.2, 0.04142135623730950489]", "circles 0 and 25 overlap"),
        ("[0.01, 0.01, 0.01000000000000000001]", "circle 25 reaches outside"),
        ("[1e400, 0.2, 0]", "circle 25 reaches outside"),
        ("[0.2, 0.2, -0.01]", "negative radius"),
        ("[0.2, 0.2, NaN]", "three finite numbers"),
        ("[0.2, 0.2, Infinity]", "three finite numbers"),
        ("[0.2, 0.2, false]", "three finite numbers"),
        ('[0.2, 0.2, "0.01"]', "three finite numbers"),
        ("[0.2, 0.2]", "three finite numbers"),
        ("[0.2, 0.2, 1e-999999999]", "exponent"),
        ("[0.2, 0.2, 0.01], [0.4, 0.4, 0.01]", "exactly 26"),
    ],
)
def test_a_packing_that_breaks_a_rule_by_any_amount_is_invalid(case, circle, reason):
    assert reason in judge_grid_with(case, circle)["invalid"]


def test_all_zeros_is_invalid(case):
    assert case.judge_file("circles.json", [[0, 0, 0]] * 26) == {"invalid": "every radius is zero"}


def test_the_knobs_lift_a_weak_baseline_past_2_60(case):
    assert case.evaluate()["score"] < 2.5
    case.set_knobs(
        "pack.py", STARTS=16, STEPS=1000, FIRST_RATE=0.02, LAST_RATE=1e-4, FIRST_STIFFNESS=15.0, LAST_STIFFNESS=2000.0
    )
    assert case.evaluate()["score"] > 2.60
