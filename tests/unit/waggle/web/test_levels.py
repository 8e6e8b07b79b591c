"""What the chart draws, from scores that were measured at different moments."""

from msgspec.structs import replace
from pytest import approx

from evidence_board import events as ev
from tests.support.story import Story
from waggle.web.timeline import Timeline


def drawn(story, key, place, is_a_time=True):
    timeline, values = Timeline(), []
    for event in story.log:
        if isinstance(event, ev.Baselined):
            event = replace(event, score=1.0, dev_score=1.0, machine="one" if is_a_time else "")
        frame = timeline.add(event)
        values += [value[place] for name, value in zip(frame[1::2], frame[2::2], strict=True) if name == key]
    return values


def win(story, snapshot, score, reference):
    story.submit("g1-a1", snapshot, parent=story.state.champion.snapshot)
    for job in story.jobs("screening"):
        story.screen(job)
    story.settle()
    gain = 1 - score / reference
    story.verify(story.job(snapshot), "better", score, reference, runs=9, gain=ev.Gain(value=gain, low=0.1, high=0.6))
    story.settle()


def test_a_gain_that_was_proved_while_the_machine_was_slow_is_a_step_for_the_better():
    story = Story(noisy=True, goal="minimize")
    win(story, "a", score=1.6, reference=2.0)
    win(story, "a+b", score=2.0, reference=4.0)
    assert drawn(story, "champion", 1) == approx([1, 1.25, 2.5])
    assert drawn(story, "champion", 1, is_a_time=False) == approx([1, 0.6, -1.4])


def test_an_evaluation_is_placed_by_the_snapshot_that_it_was_paired_with_and_a_lone_time_is_not_drawn():
    story = Story(noisy=True, goal="minimize")
    win(story, "a", score=1.0, reference=2.0)
    story.add(ev.EvaluationRequested(snapshot="a+b", parent="a", against="a"), "g1-a1")
    story.settle()
    paired = {"against": "a", "gain": ev.Gain(value=-1.0), "runs": 4}
    story.answer(story.job("a+b"), ev.Evaluated(snapshot="a+b", sandbox="none", outcome="valid", score=9.0, **paired))
    story.evaluate("g1-a2", "c", 0.1)
    story.evaluate("g1-a2", "d", None)
    assert drawn(story, "attempt", 2) == [2, 1, None]
