"""The rules for a run with a lead."""

import pytest

from coordinator.rules.lead import LONGEST_WAIT
from evidence_board import events as ev
from evidence_board.state.run_state import LEAD
from tests.support.story import Story, only


def with_a_lead(**plan):
    return Story(lead_model=ev.Model("lead"), lead_every=10, **plan)


def led(**plan):
    story = with_a_lead(**plan)
    story.add(ev.Led(directions={1: "tables", 2: "loops"}), LEAD)
    story.settle()
    return story


def members(story):
    story.settle()
    return [name for name in story.state.agents if name != LEAD]


def relayed(story, group):
    story.settle()
    return [entry for entry in story.state.groups[group].board if entry.relayed]


def test_the_groups_wait_for_the_leads_first_directions():
    story = with_a_lead()
    assert (LEAD in story.state.agents, members(story)) == (True, [])
    story.add(ev.Led(directions={1: "tables", 2: "loops", 9: "no such group"}), LEAD)
    assert len(members(story)) == 4
    assert [group.direction for group in story.state.groups.values()] == ["tables", "loops"]


@pytest.mark.parametrize(("time", "wait"), [(1000, LONGEST_WAIT), (40, 10)])
def test_they_wait_a_minute_at_most_and_a_quarter_of_a_short_run(time, wait):
    story = with_a_lead(time=time)
    story.now = wait - 0.1
    assert members(story) == []
    story.now = wait
    assert len(members(story)) == 4


@pytest.mark.parametrize("end", [ev.Led(error="no answer"), ev.AgentStopped(reason="gave_up")])
def test_they_do_not_wait_for_a_lead_that_has_failed(end):
    story = with_a_lead()
    story.add(end, LEAD)
    assert len(members(story)) == 4


def test_while_the_lead_leads_the_rules_relay_only_promotions():
    story = led()
    story.add(ev.Posted(kind="dead_end", text="loops fail"), "g1-a1")
    story.promote("g1-a1", "b")
    assert [entry.kind for entry in relayed(story, 2)] == ["promotion"]


@pytest.mark.parametrize("how", ["fails", "stops", "falls silent"])
def test_the_rules_take_over_from_a_lead_that(how):
    story = led()
    story.add(ev.Posted(kind="dead_end", text="loops fail"), "g1-a1")
    story.now = 29.9
    assert relayed(story, 2) == []
    if how == "fails":
        story.add(ev.Led(error="no answer"), LEAD)
    elif how == "stops":
        story.add(ev.AgentStopped(reason="gave_up"), LEAD)
    else:
        story.now = 30
    assert [entry.claim for entry in relayed(story, 2)] == ["loops fail"]


def test_an_entry_that_the_lead_relays_arrives_once_with_its_reason_and_keeps_its_grade():
    story = led()
    post = story.add(ev.Posted(kind="finding", text="trust me"), "g1-a1")
    wanted = [(post.seq, 2), (post.seq, 2), (post.seq, 1), (post.seq, 9), (10**6, 2)]
    story.add(ev.Led(relays=tuple(ev.LeadRelay(entry, group, "try it") for entry, group in wanted)), LEAD)
    assert [(entry.claim, entry.grade, entry.why) for entry in relayed(story, 2)] == [("trust me", "claimed", "try it")]
    assert relayed(story, 1) == []


def test_a_member_that_speaks_as_the_lead_changes_nothing():
    story = led()
    story.add(ev.Led(directions={2: "give up"}), "g1-a1")
    assert story.state.groups[2].direction == "loops"


def test_a_new_direction_gives_a_stalling_group_a_fresh_start():
    story = led()
    story.promote("g1-a1", "b")
    for number in range(7):
        story.evaluate("g2-a1", f"worse {number}", None)
    story.add(ev.Led(directions={2: "recursion"}), LEAD)
    story.evaluate("g2-a1", "worse again", None)
    assert not only(ev.Moved, story.settle())
