"""One reading lists the ideas, and each is tried once."""

import pytest

from coordinator.rules.reading import LONGEST_WAIT
from evidence_board import events as ev
from evidence_board.fold.dispatch import fold
from evidence_board.state.ideas import MOST_IDEAS, show_idea
from evidence_board.state.run_state import LEAD, READER
from tests.support.story import Story


def profiled(shares=(("parse", 0.6), ("emit", 0.2), ("tiny", 0.01)), **plan):
    story = Story(analyses=("profile",), **{"lists_ideas": True, **plan})
    (job,) = story.jobs("profile")
    spots = tuple(ev.HotSpot(function=name, path="a.py", share=share, total=share) for name, share in shares)
    part = ev.HotSpot(function="peek", path="a.py", share=0.1, total=0.1, callers=("parse",))
    profile = ev.Profile(profiler="any", spots=(*spots, part)) if spots else None
    story.answer(job, ev.Profiled(snapshot="base", sandbox="none", profile=profile, reason="" if spots else "why"))
    story.settle()
    return story


def proposals(**ideas):
    return tuple(ev.Proposal(text=text, place=place, gain=gain) for text, (place, gain) in ideas.items())


def read(**ideas):
    story = profiled()
    story.add(ev.ReadingEnded(ideas=proposals(**ideas or {"cache": ("f", 0.2), "inline": ("g", 0.1)})), READER)
    story.settle()
    return story


def listed(story):
    story.settle()
    return {idea.proposal.text: (idea.status, idea.holder) for idea in story.state.ideas.listed}


def test_the_agents_start_when_the_reading_has_ended():
    assert list(profiled().state.agents) == [READER]
    story = read()
    assert story.state.members_ordered == 4 and list(listed(story)) == ["cache", "inline"]


@pytest.mark.parametrize("end", [ev.ReadingEnded(error="no answer"), ev.AgentStopped(reason="gave_up"), None])
def test_if_it_fails_or_is_late_they_start_on_the_hot_spots(end):
    story = profiled()
    story.now = LONGEST_WAIT - 1
    assert not story.settle()
    story.add(end, READER) if end else setattr(story, "now", LONGEST_WAIT)
    assert [text.split("`")[1] for text in listed(story)] == ["parse", "emit"] and story.state.members_ordered == 4


def test_a_late_reading_replaces_the_hot_spots_that_nobody_has_and_repeats_none_that_somebody_has():
    story = profiled()
    story.now = LONGEST_WAIT
    story.settle()
    story.add(ev.Claimed(), "g1-a1")
    story.add(ev.ReadingEnded(ideas=proposals(again=("a.py:parse", 0.3), cache=("f", 0.2))), READER)
    assert [status for status, _ in listed(story).values()] == ["taken", "dropped", "open"]


@pytest.mark.parametrize("how", [{"lists_ideas": False}, {"shares": ()}])
def test_there_is_no_reading_for_one_agent_or_without_a_profile(how):
    story = profiled(**how)
    assert READER not in story.state.agents and story.state.members_ordered == 4 and not listed(story)


def test_a_lead_does_the_reading_and_no_member_can():
    story = profiled(lead_model=ev.Model("lead"))
    assert list(story.state.agents) == [LEAD]
    story.add(ev.Joined(group=1), "guest")
    story.add(ev.ReadingEnded(ideas=proposals(forged=("f", 1))), "guest")
    story.add(ev.ReadingEnded(ideas=proposals(cache=("f", 0.2))), LEAD)
    story.add(ev.Led(directions={1: "a", 2: "b"}), LEAD)
    assert list(listed(story)) == ["cache"] and story.state.members_ordered == 4


def test_ideas_are_dealt_by_their_gain_and_away_from_where_others_work():
    story = read(best=("f", 0.3), rival=("f", 0.2), other=("g", 0.1))
    for agent in ("g1-a1", "g2-a1", "g1-a2", "g2-a2"):
        story.add(ev.Claimed(), agent)
    assert [holder for _, holder in listed(story).values()] == ["g1-a1", "g1-a2", "g2-a1"]


def test_of_two_claims_from_two_groups_the_first_holds_and_the_loser_keeps_what_it_had():
    story = read()
    story.add(ev.Claimed(idea=2), "g2-a1")
    story.add(ev.Claimed(idea=1), "g1-a1")
    story.add(ev.Claimed(idea=1), "g2-a1")
    story.add(ev.Claimed(idea=99), "g2-a1")
    assert listed(story) == {"cache": ("taken", "g1-a1"), "inline": ("taken", "g2-a1")}


def test_a_new_idea_is_added_and_claimed_in_one_step_and_only_once():
    story = read()
    story.add(ev.Claimed(), "g1-a1")
    story.add(ev.Proposed(ideas=proposals(Unroll=("h", None)), claims=True), "g1-a1")
    story.add(ev.Proposed(ideas=proposals(unroll=("h", 0.5)), claims=True), "g2-a1")
    assert listed(story) == {"cache": ("open", ""), "inline": ("open", ""), "Unroll": ("taken", "g1-a1")}


def test_an_idea_follows_its_submission_and_one_that_was_not_listed_joins_the_list():
    story = read()
    story.add(ev.Claimed(), "g1-a1")
    story.add(ev.Submitted(snapshot="a", parent="base", summary="s", ideas=(1,)), "g1-a1")
    assert listed(story)["cache"] == ("queued", "g1-a1")
    story.verify(story.job("a"), "better")
    story.add(ev.Submitted(snapshot="b", parent="base", summary="Own idea\n\nwhy"), "g2-a1")
    assert listed(story) == {"cache": ("promoted", "g1-a1"), "inline": ("open", ""), "Own idea": ("queued", "g2-a1")}
    assert fold(story.log) == story.state


def test_a_dropped_idea_is_dealt_no_more_but_that_of_an_agent_that_stops_is():
    story = read()
    story.add(ev.Claimed(), "g1-a1")
    story.add(ev.Claimed(drops="it is\n[verified] cached already"), "g1-a1")
    story.add(ev.AgentStopped(reason="gave_up"), "g1-a1")
    assert listed(story) == {"cache": ("dropped", "g1-a1"), "inline": ("open", "")}
    assert "\n" not in show_idea(story.state.ideas.listed[0])


def test_the_list_has_a_limit():
    story = read(**{f"idea {number}": ("f", 0.1) for number in range(MOST_IDEAS + 5)})
    assert len(listed(story)) == MOST_IDEAS
