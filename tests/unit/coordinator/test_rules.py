"""The coordinator's rules, one at a time."""

import pytest

from coordinator.rules import relay, stopping
from evidence_board import events as ev
from evidence_board.state.board import show
from tests.support.story import Story, only


def test_every_group_gets_its_agents_once_the_baseline_is_sound():
    story = Story(groups=5, group_size=4)
    assert len(only(ev.AgentOrdered, story.log)) == 20
    assert story.state.agents["g5-a4"].group == 5
    assert story.decide() == []


@pytest.mark.parametrize(("outcome", "jobs"), [("not_better", 0), ("invalid", 0), ("error", 1)])
def test_only_an_error_earns_a_second_throw_of_the_dice(outcome, jobs):
    story = Story()
    story.submit("g1-a1", "b")
    story.verify(story.job("b"), outcome)
    assert not only(ev.Promoted, story.settle())
    assert len(only(ev.JobOrdered, story.submit("g2-a1", "b"))) == jobs


def test_the_baseline_and_past_champions_are_not_verified_again():
    story = Story()
    story.promote("g1-a1", "b")
    story.promote("g1-a1", "c")
    assert not [job for snapshot in ("base", "b", "c") for job in only(ev.JobOrdered, story.submit("g2-a1", snapshot))]


def test_an_identical_snapshot_gets_the_earlier_result_and_nothing_runs():
    story = Story()
    story.evaluate("g1-a1", "b", 3)
    story.add(ev.EvaluationRequested(snapshot="b", parent="base"), "g2-a1")
    assert not only(ev.JobOrdered, story.settle())
    assert story.state.groups[2].board[0].score == 3


def test_no_evaluation_is_ordered_past_the_limit_and_the_last_gain_is_still_verified():
    story = Story(max_evaluations=1, groups=1)
    story.evaluate("g1-a1", "b", 3)
    story.add(ev.EvaluationRequested(snapshot="c", parent="base"), "g1-a2")
    assert story.settle() == []
    story.promote("g1-a1", "b")
    for agent in story.state.agents:
        story.add(ev.AgentStopped(reason="done"), agent)
    assert story.decide() == [stopping.stop(story.state, "evaluations")]


def test_the_target_is_met_only_by_a_verified_score():
    story = Story(target=2)
    story.evaluate("g1-a1", "b", 3)
    assert not only(ev.Stopping, story.settle())
    assert [event.reason for event in only(ev.Stopping, story.promote("g1-a1", "b", 2))] == ["target"]


def test_grants_fit_the_budget_and_the_run_stops_only_when_none_is_open_and_none_fits():
    story = Story(groups=1, budget=1.0)
    first, second = (story.add(ev.GrantRequested(usd=0.6), agent) for agent in ("g1-a1", "g1-a2"))
    assert [event.request for event in story.settle()] == [first.id]
    story.add(ev.GrantSettled(request=first.id, model="m", tokens=ev.Tokens(), usd=0.3), "g1-a1")
    assert [event.request for event in story.settle()] == [second.id]
    story.add(ev.GrantRequested(usd=0.6), "g1-a1")
    assert story.settle() == []
    story.add(ev.GrantSettled(request=second.id, model="m", tokens=ev.Tokens(), usd=0.3), "g1-a2")
    assert story.settle() == []  # g1-a2 may yet submit what it has paid for.
    story.add(ev.GrantRequested(usd=0.6), "g1-a2")
    assert story.decide() == [stopping.stop(story.state, "budget")]


def relayed_to(story, group):
    story.settle()
    return [entry for entry in story.state.groups[group].board if entry.relayed]


def test_findings_with_evidence_and_dead_ends_are_relayed_once_and_bare_claims_are_not():
    story = Story()
    story.add(ev.Posted(kind="finding", text="trust me"), "g1-a1")
    story.add(ev.Posted(kind="note", text="thinking"), "g1-a1")
    for text in ("Loops fail", "loops  FAIL"):
        story.add(ev.Posted(kind="dead_end", text=text), "g1-a2")
    story.evaluate("g1-a1", "b", 3)
    story.add(ev.Posted(kind="finding", text="tables work"), "g1-a1")
    assert [(entry.grade, entry.claim) for entry in relayed_to(story, 2)] == [
        ("claimed", "Loops fail"),
        ("claimed", "tables work"),
        ("measured", ""),
    ]
    assert relayed_to(story, 1) == []


def test_relays_are_ranked_and_bounded():
    story = Story()
    story.submit("g1-a1", "b")
    for number in range(10):
        story.add(ev.Posted(kind="dead_end", text=f"dead end {number}"), "g1-a2")
    story.verify(story.job("b"), "better")
    assert [entry.kind for entry in relayed_to(story, 2)] == ["promotion", "dead_end", "dead_end"]
    story.now += relay.WINDOW
    assert len(relayed_to(story, 2)) == 2 * relay.RELAYS


def test_a_group_keeps_its_own_line_until_it_stalls():
    story = Story()
    story.evaluate("g2-a1", "own", 1)
    story.evaluate("g1-a1", "b", 5)
    story.promote("g1-a1", "b")
    lines = []
    for number in range(8):
        story.evaluate("g2-a1", f"worse {number}", None)
        story.settle()
        lines.append(story.state.groups[2].best)
    assert lines == ["own"] * 7 + ["b"]


def test_no_board_holds_a_score_or_a_word_of_a_hidden_case():
    story = Story()
    story.promote("g1-a1", "b", score=31337)
    story.submit("g1-a1", "c")
    story.verify(story.job("b+c"), "invalid", failure="rejected", reason="the answer was 31337")
    story.settle()
    entries = [entry for group in story.state.groups.values() for entry in group.board]
    assert len(entries) == 3
    assert "31337" not in repr(entries)
    assert "invalid (rejected)" in show(story.state.groups[1].board[-1])
