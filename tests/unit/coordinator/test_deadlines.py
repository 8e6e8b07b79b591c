"""What follows the search is scaled to its time, and no proof gives way."""

import pytest
from msgspec.structs import replace

from evidence_board import events as ev
from evidence_board.results.summary import summarize
from evidence_board.state import deadlines
from tests.support.story import Story


def run(verdict=20, **plan):
    """It has a champion, on a library whose benchmark takes half a second."""
    story = Story(noisy=True, **{"time": 600, "trim_time": None} | plan)
    story.promote("g1-a1", "a")
    seconds = {"command": 0.5}
    outlook = ev.Outlook(seconds=seconds, cases=1, smallest_gain=0, evaluations_a_minute=1, verdicts=((0.1, verdict),))
    story.state.baseline = replace(story.state.baseline, outlook=outlook, seal_seconds=80)
    return story


def at(story, now):
    story.now = now
    story.settle()
    return [job.kind for job in story.state.jobs.values()]


@pytest.mark.parametrize("time", [600, 3600, 86_400])
def test_a_run_plans_to_end_within_a_quarter_more_than_its_time(time):
    summary = summarize(run(time=time, breaker_share=0.05).state)
    assert summary.planned_end_seconds <= 1.25 * time and summary.latest_end_seconds < 2 * time


def test_the_grace_is_enough_for_a_submission_of_a_slow_project():
    assert [deadlines.grace(run(verdict).state) for verdict in (20, 400)] == [90, 600]


@pytest.mark.parametrize(
    ("verdict", "plan", "search"), [(20, {}, 600), (100, {}, 540), (900, {}, 400), (900, {"grace": 90}, 600)]
)
def test_the_search_gives_way_to_slow_proofs(verdict, plan, search):
    story = run(verdict, **plan)
    at(story, search - 1)
    assert not story.state.stopping
    at(story, search)
    assert story.state.stopping.reason == "time"


@pytest.mark.parametrize("drains", [False, True])
def test_trimming_gets_what_the_queue_and_the_seal_leave(drains):
    story = run()
    if drains:
        story.submit("g2-a1", "b")
    assert ("delivery" in at(story, 600)) != drains
    assert "delivery" in at(story, 690 if drains else 600)
    assert deadlines.spare_for_trimming(story.state) == (4 if drains else 94)
    assert deadlines.time_for_trimming(story.state) >= deadlines.time_to_prove_a_trimming(story.state) == 40


@pytest.mark.parametrize(("trim_time", "job"), [(None, "sealed"), (100, "delivery")])
def test_past_the_planned_end_only_a_trimming_that_was_asked_for_begins(trim_time, job):
    story = run(trim_time=trim_time, breaker_share=0.05)
    story.add(ev.Stopping(reason="exhausted"))
    story.now = 0 if trim_time else 800
    assert at(story, story.now) == [job]
    if job == "sealed":
        story.answer(story.job("a"), ev.Sealed(snapshot="a", sandbox="none"))
        assert "no time was left to trim it" in str(summarize(story.state).warnings)


def test_a_stop_by_the_user_is_given_as_the_reason_for_no_trimming():
    story = run()
    story.add(ev.Stopping(reason="user"))
    assert at(story, 1) == ["sealed"]
    story.answer(story.job("a"), ev.Sealed(snapshot="a", sandbox="none"))
    assert "stopped before it was trimmed" in str(summarize(story.state).warnings)


@pytest.mark.parametrize("stop", [10, 400, 600])
@pytest.mark.parametrize("trim_time", [None, 0, 500])
def test_no_end_is_later_than_was_announced(stop, trim_time):
    story = run(trim_time=trim_time)
    announced = deadlines.latest_end(story.state)
    story.submit("g2-a1", "b")
    story.now = stop
    story.add(ev.Stopping(reason="time" if stop == 600 else "budget"))
    while not story.state.finished:
        at(story, story.now + 1)
    assert story.now <= announced + 3
