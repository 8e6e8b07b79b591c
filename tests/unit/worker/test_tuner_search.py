"""The tuner's search."""

import random

import pytest

from tasks.fs.knobs import find_knobs
from worker.agents.registry import find_kind
from worker.agents.tuner.directions import FOR_TUNERS, ONE_KNOB
from worker.agents.tuner.search import Search


def search_for(text, direction, goal="minimize", seed="0"):
    knobs = find_knobs({"file": (text.encode(), False)})
    return Search(knobs, goal, direction, seed), {knob.name: knob.value for knob in knobs}


@pytest.mark.parametrize("direction", FOR_TUNERS)
def test_a_finite_space_is_tried_whole_with_no_repeat_and_then_exhausted(direction):
    search, start = search_for("A = 1 # tune: 1..9 log\nB = x # tune: x | y | z", direction)
    tried, pending = [], {search.key(start)}
    while point := search.propose(start, pending):
        tried.append(search.key(point))
        search.learn(point, None if point["A"] == 5 else point["A"])
    assert len(tried) == len(set(tried) - pending) == 26


@pytest.mark.parametrize("direction", FOR_TUNERS)
def test_every_direction_learns_and_beats_random_search(direction):
    def distance(point):
        return sum((point[name] - 0.7) ** 2 for name in "ABCD")

    ours = theirs = 0
    for seed in range(5):
        search, best = search_for(
            "".join(f"{name} = 0.1 # tune: 0.0..1.0\n" for name in "ABCD"), direction, seed=str(seed)
        )
        for _ in range(100):
            point = search.propose(best, set())
            assert all(0 <= value <= 1 for value in point.values())
            search.learn(point, distance(point))
            best = min(best, point, key=distance)
        rng = random.Random(seed)
        ours += distance(best)
        theirs += min(distance({name: rng.random() for name in "ABCD"}) for _ in range(100))
    assert ours < theirs


def test_groups_get_the_tasks_directions_first_and_all_differ():
    directions = find_kind("model").hand_out_directions(5, ["first", "second"])
    assert directions[:2] == ("first", "second")
    assert len(set(directions)) == len(set(find_kind("tuner").hand_out_directions(5, []))) == 5


@pytest.mark.parametrize(("known", "near"), [(20, "relayed"), (60, "own")])
def test_a_young_search_steps_from_the_best_on_its_board_and_an_old_one_from_its_own_line(known, near):
    search, _ = search_for("".join(f"{name} = 0.1 # tune: 0.0..1.0\n" for name in "ABC"), ONE_KNOB)
    points = {"own": dict.fromkeys("ABC", 0.2), "relayed": dict.fromkeys("ABC", 0.8)}
    for number in range(known):
        search.learn(dict.fromkeys("ABC", 0.4 + number / 1000), 3)
    search.learn(points["own"], 2)
    search.learn(points["relayed"], 1)
    for _ in range(10):
        assert len(search.propose(points["own"], set()).items() & points[near].items()) == 2
