"""The merge queue's rules, from a submission to its outcome."""

from dataclasses import replace as replace_fields

import pytest
from msgspec.structs import replace

from coordinator.rules.stopping import stop
from evidence_board import events as ev
from evidence_board.errors import CorruptData
from evidence_board.results.summary import summarize
from evidence_board.state import deadlines
from evidence_board.state.board import show
from tests.support.story import Story, edits, only

AGENTS = [f"g{group}-a{member}" for member in range(1, 5) for group in range(1, 6)]


def swarm(*snapshots, noisy=True, machines=1, **plan):
    """A run in which each of these has been submitted by another agent, at the same moment."""
    story = Story(groups=5, group_size=4, noisy=noisy, **plan)
    story.presence = replace_fields(story.presence, machines=machines)
    for agent, snapshot in zip(AGENTS, snapshots, strict=False):
        story.add(ev.Submitted(snapshot=snapshot, parent="base", summary=f"made {snapshot}"), agent)
    story.settle()
    return story


def screen_all(story, **gains):
    while jobs := story.jobs("screening"):
        story.screen(
            jobs[0], gain=sum(gains.get(edit, 0.1) for edit in edits(jobs[0].snapshot) - edits(jobs[0].against))
        )
        story.settle()
    return story.jobs("verdict")


def play(story, worth, invalid=lambda edits: False, provable=0.0):
    """Verifiers that tell the truth, except that a first screening takes every change for a gain."""
    while jobs := story.jobs("screening") or story.jobs("verdict"):
        job = jobs[0]
        gain = sum(worth[edit] for edit in edits(job.snapshot)) - sum(worth[edit] for edit in edits(job.against))
        if job.kind == "screening" and invalid(edits(job.snapshot)):
            story.screen(job, "invalid", None, failure="rejected")
        elif job.kind == "screening":
            story.screen(job, "promising", gain)
        elif invalid(edits(job.snapshot)):
            story.verify(job, "invalid", None, None, failure="rejected")
        else:
            story.verify(job, "better" if gain > provable else "not_better", gain=ev.Gain(value=gain))
        story.settle()
    return edits(story.state.champion.snapshot)


def entries(story, agent):
    board = story.state.groups[story.state.agents[agent].group].board
    return [show(entry) for entry in board if entry.author == agent and not entry.relayed]


def test_a_change_lands_on_the_champion_that_there_is_by_then():
    story = Story()
    story.promote("g1-a1", "a")
    story.submit("g2-a1", "b")
    (job,) = story.jobs("verdict")
    assert (job.snapshot, job.against) == ("a+b", "a")
    story.verify(job, "better")
    assert [(event.snapshot, event.replaces) for event in only(ev.Promoted, story.settle())] == [("a+b", "a")]


def test_ten_gains_that_none_could_prove_alone_are_proved_in_one_verdict_and_each_author_hears_of_it():
    story = swarm(*"abcdefghij")
    assert play(story, dict.fromkeys("abcdefghij", 0.02), provable=0.1) == set("abcdefghij")
    assert len(only(ev.Verified, story.log)) == 1
    assert all("proved together with 9 other changes" in entries(story, agent)[0] for agent in AGENTS[:10])
    summary = summarize(story.state)
    assert {change.agent for change in summary.changes} == set(AGENTS[:10]) and summary.outcomes["promoted"] == 10


def test_of_two_changes_that_conflict_the_more_promising_lands_and_the_other_goes_back():
    story = swarm("a1", "a2", "b")
    assert play(story, {"a1": 0.1, "a2": 0.3, "b": 0.1}) == {"a2", "b"}
    assert story.outcome("a1") == "conflict" and "conflict with champion a2+b in a" in entries(story, "g1-a1")[0]
    story.submit("g1-a1", "a1+b", parent="a2+b")
    assert [job.snapshot for job in screen_all(story)] == ["a1+b"]


def test_a_change_that_clashed_only_with_another_of_its_batch_lands_if_that_one_fails():
    story = swarm("a1", "a2")
    (job,) = screen_all(story, a2=0.3)
    story.verify(job, "invalid", failure="timeout")
    story.settle()
    assert play(story, {"a1": 0.1}) == {"a1"}


def test_a_change_that_the_champion_holds_already_is_redundant_and_nothing_runs():
    story = Story()
    story.promote("g1-a1", "a+b")
    assert not only(ev.JobOrdered, story.submit("g2-a1", "a")) and story.outcome("a") == "redundant"


def test_an_agent_builds_on_its_own_promoted_work_without_a_conflict():
    story = swarm("a1", "b")
    play(story, {"a1": 0.1, "b": 0.1})
    story.submit("g1-a1", "a2", parent="a1")
    assert play(story, {"a1": 0.1, "a2": 0.2, "b": 0.1}) == {"a2", "b"}


@pytest.mark.parametrize(
    ("worth", "wrong", "kept", "outcomes"),
    [(0.2, None, "a2", ("included", "promoted")), (0.2, "a2", "a1", ("promoted", "invalid"))],
)
def test_a_second_version_that_overtakes_the_first_replaces_it_only_if_it_is_sound(worth, wrong, kept, outcomes):
    story = swarm("a1")
    story.submit("g1-a1", "a2", parent="a1")
    assert play(story, {"a1": 0.1, "a2": worth}, lambda edits: wrong in edits) == {kept}
    assert (story.outcome("a1"), story.outcome("a2")) == outcomes


def test_a_promotion_undoes_an_earlier_one_if_that_is_the_change():
    story = swarm("a", "b")
    play(story, {"a": 0.1, "b": 0.1})
    story.submit("g3-a1", "b+c", parent="a+b")
    assert play(story, {"a": 0.1, "b": 0.1, "c": 0.5}) == {"b", "c"}


def test_a_batch_that_fails_is_split_until_the_change_that_breaks_it_is_alone():
    story = swarm(*"abcdefgh")
    worth = {edit: 0.1 - place / 100 for place, edit in enumerate("abcdefgh")}
    assert play(story, worth, lambda edits: {"a", "h"} <= edits) == set("abcdefg")
    assert story.outcome("h") == "invalid" and len(only(ev.Verified, story.log)) <= 7


def nested(*snapshots, **plan):
    """One agent submits these in a row, each built on the one before, while the queue's first job still runs."""
    story = swarm("z", **plan)
    for parent, snapshot in zip(("base", *snapshots), snapshots, strict=False):
        story.add(ev.Submitted(snapshot=snapshot, parent=parent, summary=snapshot), "g2-a1")
    story.settle()
    return story


def judged(story):
    return [job.snapshot for job in only(ev.JobOrdered, story.log) if job.batch and job.snapshot != "z"]


def test_of_submissions_that_contain_each_other_only_the_newest_is_judged():
    story = nested("a", "a+b", "a+b+c")
    assert play(story, dict.fromkeys("abcz", 0.1)) == set("abcz") and judged(story) == ["a+b+c", "a+b+c+z"]
    assert [story.outcome(each) for each in ("a", "a+b", "a+b+c")] == ["included", "included", "promoted"]


def test_if_the_newest_fails_the_one_before_it_is_next():
    story = nested("a", "a+b", "a+b+c")
    assert play(story, dict.fromkeys("abcz", 0.1), lambda edits: "c" in edits) == set("abz")
    assert [story.outcome(each) for each in ("a", "a+b", "a+b+c")] == ["included", "promoted", "invalid"]


def test_an_earlier_one_that_is_known_to_score_better_goes_first():
    story = Story()
    story.evaluate("g2-a1", "a", 5)
    story.evaluate("g2-a1", "a+b", 3)
    for parent, snapshot in (("base", "a"), ("a", "a+b")):
        story.add(ev.Submitted(snapshot=snapshot, parent=parent, summary="s"), "g2-a1")
    story.settle()
    assert play(story, {"a": 5, "b": -2}) == {"a"}


def test_what_was_included_is_judged_after_all_if_the_later_one_is_revoked():
    story = nested("a", "a+t")
    worth = dict.fromkeys("atz", 0.1)
    play(story, worth)
    story.submit("g3-a1", "c")
    story.screen(story.jobs("screening")[0], "error", None, champion_failure="timeout")
    story.settle()
    assert play(story, worth | {"c": 0.1}, lambda edits: "t" in edits) == set("acz")


def test_a_doubtful_change_rides_with_nobody_and_gets_its_verdict_last():
    story = swarm("d", "a", "b")
    story.screen(story.job("d"), "doubtful", -0.05)
    story.settle()
    assert [job.snapshot for job in screen_all(story)] == ["a+b"]
    assert play(story, {"a": 0.1, "b": 0.1, "d": 0.1}) == set("abd")


def test_one_machine_gives_one_verdict_at_a_time_and_a_second_works_ahead_on_top_of_it():
    for machines, expected in ((1, [("a", "base")]), (2, [("a", "base"), ("a+b", "a")])):
        story = swarm("a", machines=machines)
        screen_all(story)
        story.submit("g2-a1", "b")
        assert [(job.snapshot, job.against) for job in screen_all(story)] == expected
    story.verify(story.job("a+b"), "better")
    assert not only(ev.Promoted, story.settle())
    story.verify(story.job("a"), "better")
    assert [event.snapshot for event in only(ev.Promoted, story.settle())] == ["a", "a+b"]


def test_work_done_ahead_counts_for_nothing_if_the_batch_before_it_fails():
    story = swarm("a", machines=2)
    screen_all(story)
    story.submit("g2-a1", "b")
    first, ahead = screen_all(story)
    story.verify(ahead, "better")
    story.verify(first, "not_better")
    assert not only(ev.Promoted, story.settle())
    assert [(job.snapshot, job.against) for job in story.jobs("verdict")] == [("b", "base")]


def report(story, job, pairs_left):
    story.add(ev.JobStarted(job=job.id), "verifier")
    story.add(ev.Progressed(job=job.id, pairs=9, gain=None, pairs_left=pairs_left, seconds_left=1), "verifier")


@pytest.mark.parametrize(("pairs_left", "then"), [(10, "a"), (400, "a+b")])
def test_a_long_verdict_makes_way_for_a_larger_batch_and_one_that_is_nearly_done_does_not(pairs_left, then):
    story = swarm("a")
    (first,) = screen_all(story)
    report(story, first, pairs_left)
    story.submit("g2-a1", "b")
    assert [job.snapshot for job in screen_all(story)] == [then]


def test_a_small_gain_makes_way_however_often_a_larger_comes_but_not_for_a_much_smaller():
    story, gains = swarm("a"), {edit: 0.001 * 3**number for number, edit in enumerate("abcdef")} | {"g": 0.001}
    for agent, snapshot in zip(AGENTS[1:], "bcdefg", strict=False):
        report(story, screen_all(story, **gains)[0], 400)
        story.submit(agent, snapshot)
    assert [job.snapshot for job in screen_all(story, **gains)] == ["a+b+c+d+e+f"]


@pytest.mark.parametrize(("gain", "then"), [(0.08, "a1"), (0.3, "a2")])
def test_two_that_cannot_share_a_batch_do_not_displace_each_other_for_ever(gain, then):
    story = swarm("a1")
    screen_all(story)
    story.submit("g2-a1", "a2")
    for _ in range(5):
        report(story, screen_all(story, a2=gain)[0], 400)
        story.settle()
    assert [job.snapshot for job in story.jobs("verdict")] == [then] and len(only(ev.BatchClosed, story.log)) == 1


def test_during_a_timed_verdict_only_one_evaluation_at_a_time_shares_its_clock():
    story = swarm("a")
    (verdict,) = screen_all(story)
    for agent, snapshot in zip(AGENTS, "bcd", strict=False):
        story.add(ev.EvaluationRequested(snapshot=snapshot, parent="base"), agent)
    story.settle()
    assert len(story.jobs("evaluation")) == 1
    story.verify(verdict, "better")
    story.settle()
    assert len(story.jobs("evaluation")) == 3


def test_when_time_runs_short_what_is_ready_gets_its_verdict_and_the_screenings_wait():
    story = swarm(*"abcdefgh", time=100, grace=100)
    outlook = ev.Outlook(seconds={"command": 1}, cases=1, smallest_gain=0, evaluations_a_minute=1)
    story.state.baseline = replace(story.state.baseline, outlook=outlook)
    story.screen(story.job("a"))
    story.settle()
    assert not story.jobs("verdict")
    story.now = 100
    story.settle()
    story.now = 160
    story.settle()
    assert [job.snapshot for job in story.jobs("verdict")] == ["a"]
    story.screen(story.jobs("screening")[0])
    assert not only(ev.BatchOpened, story.settle())


def test_tuners_points_are_whole_states_that_meet_the_champion_best_first():
    story = Story(model=None)
    for agent, point, score in (("g1-a1", "p1", 1), ("g1-a2", "p2", 2), ("g2-a1", "p3", 3)):
        story.evaluate(agent, point, score)
    for agent, point in (("g1-a1", "p1"), ("g1-a2", "p2"), ("g2-a1", "p3")):
        story.submit(agent, point)
    assert play(story, {"p1": 1, "p2": 2, "p3": 3}) == {"p3"}
    jobs = [(job.snapshot, job.against) for job in only(ev.JobOrdered, story.log) if job.batch]
    assert jobs == [("p1", "base"), ("p3", "p1"), ("p2", "p3")]


def test_a_tuners_point_keeps_a_guests_change():
    story = Story(model=None)
    story.add(ev.Joined(group=1), "guest")
    story.promote("g1-a1", "p1")
    story.promote("guest", "g+p1")
    story.submit("g1-a1", "p2")
    assert play(story, {"p1": 1, "p2": 2, "g": 0.5}) == {"g", "p2"}


def test_what_failed_its_evaluation_gets_no_verdict():
    story = Story()
    story.evaluate("g1-a1", "a", None)
    assert not only(ev.JobOrdered, story.submit("g1-a1", "a")) and story.outcome("a") == "invalid"


def test_a_winner_waits_for_its_evaluation_and_is_not_promoted_if_that_fails():
    story = swarm("a", noisy=False)
    verdict = story.job("a")
    story.add(ev.EvaluationRequested(snapshot="a", parent="base"), "g1-a1")
    story.settle()
    story.verify(verdict, "better")
    assert not only(ev.Promoted, story.settle())
    story.answer(story.job("a"), ev.Evaluated(snapshot="a", sandbox="none", outcome="invalid", failure="crash"))
    assert not only(ev.Promoted, story.settle()) and story.outcome("a") == "invalid"


def test_a_champion_that_fails_is_revoked_and_the_change_that_met_it_goes_on():
    story = Story()
    story.promote("g1-a1", "a")
    story.promote("g1-a2", "a+t")
    story.submit("g2-a1", "b")
    story.verify(story.job("a+b+t"), "error", champion_failure="timeout")
    assert [(event.snapshot, event.restores) for event in only(ev.Revoked, story.settle())] == [("a+t", "a")]
    assert play(story, {"a": 1, "b": 1}) == {"a", "b"} and story.outcome("a+t") == "revoked"
    assert not only(ev.JobOrdered, story.submit("g1-a2", "a+t"))
    summary = summarize(story.state)
    assert (summary.promotions, summary.revocations) == (2, 1) and "was revoked" in summary.warnings[-1]


def test_the_sound_changes_of_a_revoked_batch_land_again():
    story = swarm(*"abt")
    worth = dict.fromkeys("abt", 0.1)
    play(story, worth)
    story.add(ev.EvaluationRequested(snapshot="a+b+t", parent="base"), "g1-a1")
    story.settle()
    story.answer(story.job("a+b+t"), ev.Evaluated(snapshot="a+b+t", sandbox="none", outcome="invalid", failure="crash"))
    assert only(ev.Revoked, story.settle())
    assert play(story, worth, lambda edits: "t" in edits) == {"a", "b"}


@pytest.mark.parametrize(
    ("restores", "fails", "fault"), [("a", False, "follows no failure"), ("base", True, "predecessor")]
)
def test_the_audit_refuses_a_revocation_without_a_failure_or_to_another_snapshot(restores, fails, fault):
    story = Story()
    story.promote("g1-a1", "a")
    story.promote("g1-a1", "a+b")
    story.submit("g2-a1", "c")
    story.verify(story.job("a+b+c"), "error", champion_failure="timeout" if fails else None)
    with pytest.raises(CorruptData, match=fault):
        story.add(ev.Revoked(snapshot="a+b", restores=restores, reason=""))


def test_the_audit_refuses_the_promotion_of_what_had_failed():
    story = swarm("a", noisy=False)
    verdict = story.job("a")
    story.add(ev.JobOrdered(id="e", kind="evaluation", snapshot="a"))
    story.answer(story.job("a"), ev.Evaluated(snapshot="a", sandbox="none", outcome="invalid", failure="crash"))
    story.verify(verdict, "better")
    with pytest.raises(CorruptData, match="known to have failed"):
        story.add(ev.Promoted(snapshot="a", replaces="base", batch=verdict.batch))


def test_the_queue_drains_within_the_grace_and_what_is_left_is_unjudged_until_the_run_goes_on():
    story = swarm("a", noisy=False, time=10, grace=30)
    story.submit("g2-a1", "b")
    story.now = 39
    story.settle()
    story.verify(story.job("a"), "better")
    story.settle()
    (late,) = screen_all(story)
    story.now += 30
    assert [(job.kind, job.snapshot) for job in story.settle()] == [("sealed", "a")]
    story.verify(late, "better")
    story.answer(story.job("a"), ev.Sealed(snapshot="a", sandbox="none"))
    assert [type(event) for event in story.settle()] == [ev.Finished]
    summary = summarize(story.state)
    assert summary.outcomes["unjudged"] == 1 and "unjudged" in entries(story, "g2-a1")[0]
    assert any("1 submission unjudged" in warning for warning in summary.warnings)

    story.add(ev.Resumed(term=0, plan=story.state.plan, seconds=0))
    story.add(ev.Submitted(snapshot="b2", parent="base", summary="better still"), "g3-a1")
    story.settle()
    assert play(story, {"a": 1, "b": 1, "b2": 2}) == {"a", "b"}


def test_a_stop_by_a_person_cuts_the_grace_short_and_still_seals():
    story = swarm("a", time=10)
    story.now = 10
    assert not only(ev.JobOrdered, story.settle())
    story.add(stop(story.state, "user"))
    assert [job.kind for job in story.settle()] == ["sealed"] and story.outcome("a") == "unjudged"


def test_the_run_keeps_to_its_latest_end_when_no_verifier_answers():
    story = swarm("a", time=10)
    end = deadlines.latest_end(story.state)
    while not story.state.finished:
        assert story.now < end
        story.now += 0.5
        story.settle()
    assert story.now == end == summarize(story.state).latest_end_seconds
