"""A review in the run's summary."""

from coordinator.rules.stopping import finish, stop
from evidence_board import events as ev
from evidence_board.results.summary import summarize
from evidence_board.state.run_state import REVIEWER
from tests.support.story import Story


def test_a_review_stands_only_as_long_as_the_champion_that_it_read():
    story = Story()
    story.promote("g1-a1", "b")
    story.add(stop(story.state, "user"))
    story.add(finish(story.state))
    story.add(ev.ReviewStarted(budget=None), REVIEWER)
    story.add(ev.Reviewed(snapshot="b", model="m", advice="hold", findings=()), REVIEWER)
    story.add(ev.Resumed(plan=story.state.plan, term=0, seconds=0))
    story.settle()
    assert summarize(story.state).review == "hold"
    story.promote("g1-a1", "b+c")
    assert summarize(story.state).review is None
