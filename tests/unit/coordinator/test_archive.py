"""The rules for `--archive` and `--shift-effort`."""

from collections import Counter

import pytest

from evidence_board import events as ev
from tests.support.story import Story, only


def stall(story, agent="g2-a1"):
    """Return the snapshot that the agent's group is moved to, after eight evaluations with no gain."""
    for _ in range(8):
        story.evaluate(agent, f"broken {len(story.log)}", None)
    (move,) = only(ev.Moved, story.settle())
    assert move.drawn
    return move.snapshot


def with_snapshots(seed=0, **scores):
    story = Story(archive=True, seed=seed)
    for snapshot, score in scores.items():
        story.evaluate("g1-a1", snapshot, score)
    return story


def draws(explored=0):
    found = Counter()
    for seed in range(200):
        story = with_snapshots(seed, third=1, first=3, second=2)
        story.state.archive["first"].explored = explored
        found[stall(story)] += 1
    return found


def test_the_archive_keeps_each_valid_snapshot_and_counts_every_try_from_it():
    story = with_snapshots(b=3, c=None)
    assert {name: each.score for name, each in story.state.archive.items()} == {"base": 0, "b": 3}
    assert "b" in story.state.archive and story.state.archive["base"].explored == 2


def test_a_better_rank_is_drawn_more_often_and_every_rank_has_a_chance():
    found = draws()
    assert found["first"] > 2 * found["second"] > 2 * found["third"] > 0


def test_a_snapshot_from_which_much_was_tried_gives_way():
    found = draws(explored=120)
    assert found["second"] > found["first"] > 0


def test_a_group_never_restarts_from_where_it_is_or_from_a_snapshot_that_failed_its_verdict():
    for seed in range(10):
        story = with_snapshots(seed, wrong=9)
        story.submit("g1-a1", "wrong")
        story.verify(story.job("wrong"), "invalid", failure="rejected")
        story.evaluate("g2-a1", "own", 8)
        assert stall(story) == "base"


def test_the_draw_follows_from_the_log_so_a_new_coordinator_makes_the_same_one():
    def drawn():
        return [stall(with_snapshots(seed, b=1, c=2, d=3)) for seed in range(10)]

    assert drawn() == drawn()


def shifts(story, rounds, gains):
    """Each group in turn evaluates a snapshot that adds its gain to the run's best score."""
    score = 0
    for _ in range(rounds):
        for group, gain in gains.items():
            score += gain
            story.evaluate(f"g{group}-a3", f"try {len(story.log)}", score)
            story.settle()
    return only(ev.Reassigned, story.log)


def at_work(**plan):
    story = Story(group_size=3, model=None, **plan)
    for name in story.state.agents:
        story.add(ev.AgentStarted(), name)
    return story


def test_agents_move_one_at_a_time_to_the_group_that_gains_and_the_other_keeps_one():
    story = at_work(shift_effort=True)
    moved = shifts(story, 30, {1: 1, 2: 0})
    assert [(event.agent, event.group) for event in moved] == [("g2-a1", 1), ("g2-a2", 1)]
    assert len(only(ev.Evaluated, story.log[moved[0].seq : moved[1].seq])) >= 6


@pytest.mark.parametrize(("asked", "gains"), [(True, {1: 1.5, 2: 1}), (True, {1: 0, 2: 0}), (False, {1: 1, 2: 0})])
def test_nobody_moves_unless_it_was_asked_for_and_one_group_gains_over_twice_as_much(asked, gains):
    assert shifts(at_work(shift_effort=asked), 10, gains) == []


def gains(story):
    return [group.recent.gain for group in story.state.groups.values()]


def test_an_evaluation_counts_for_the_group_in_which_it_was_asked_for():
    story = at_work(shift_effort=True)
    story.add(ev.EvaluationRequested(snapshot="a", parent="base"), "g2-a1")
    story.add(ev.Reassigned(agent="g2-a1", group=1))
    story.settle()
    story.answer(story.job("a"), ev.Evaluated(snapshot="a", sandbox="none", outcome="valid", score=5))
    assert gains(story) == [0, 5] and [group.best for group in story.state.groups.values()] == ["base", "a"]


def test_a_champions_gain_goes_to_its_author_and_not_to_the_next_who_builds_on_it():
    story = Story(shift_effort=True)
    story.submit("g1-a1", "a")
    for job in story.jobs("screening"):
        story.screen(job)
    story.settle()
    story.verify(story.job("a"), "better", dev_score=5)
    story.settle()
    story.evaluate("g2-a1", "a+b", 6)
    assert gains(story) == [5, 1]
