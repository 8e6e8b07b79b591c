"""The tsp judge accepts only whole tours, and its bound is a true one."""

import math
import random
import runpy
from itertools import pairwise, permutations

import pytest

from tests.support.bundled_case import BUNDLED, BundledCase


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    return BundledCase("tsp", tmp_path_factory.mktemp("tsp"))


@pytest.mark.parametrize(
    ("ending", "reason"),
    [
        ([7], "city 7 is visited twice"),
        ([], "exactly 200"),
        ([0, 1], "exactly 200"),
        *(([city], "entry 199") for city in (-200, 200, 0.0, False, "0", [0], math.nan)),
    ],
)
def test_a_tour_that_is_not_a_permutation_is_invalid(case, ending, reason):
    assert reason in case.judge_file("tour.json", [*range(1, 200), *ending])["invalid"]


@pytest.mark.parametrize("seed", range(10))
def test_the_bound_is_close_to_the_optimal_tour_and_never_above_it(seed):
    lower_bound = runpy.run_path(str(BUNDLED / "tsp/judge/held_karp.py"))["lower_bound"]
    rng = random.Random(seed)
    cities = [(rng.randrange(10**6), rng.randrange(10**6)) for _ in range(8)]
    distance = [[round(math.dist(a, b)) for b in cities] for a in cities]
    optimum = min(sum(distance[a][b] for a, b in pairwise((0, *order, 0))) for order in permutations(range(1, 8)))
    assert 0.97 * optimum < lower_bound(distance) <= optimum


def test_the_knobs_bring_the_tour_close_to_the_bound(tmp_path):
    case = BundledCase("tsp", tmp_path)
    baseline = case.evaluate()["score"]
    case.set_knobs("tour.py", NEIGHBOURS=8, KICKS=600, KICK_SPAN=30)
    assert 1 <= case.evaluate()["score"] < 1.06 < baseline
