"""Witnesses in a run: who hears of them, who must meet them, and the model that looks for more."""

import random

import pytest
from msgspec.structs import replace

from coordinator.rules.stopping import finish, stop
from evidence_board import events as ev
from evidence_board.errors import CorruptData
from evidence_board.secrecy.withheld import withhold
from evidence_board.state import deadlines
from evidence_board.state.board import show
from evidence_board.state.witnesses import LONGEST_PROGRAM, MOST_PROGRAMS
from tests.support.story import Story, edits, only

WITNESS = ev.Witness(kind="calls", name="lib.f/result", text="import lib\nlib.f('')", old="0", new="1", replay="r")
SAME = ev.Behaviour(calls=100, functions=1)
DIFFERS = {"failure": "behaviour", "reason": "lib.f('') differs", "behaviour": replace(SAME, witnesses=(WITNESS,))}


def run(*promotions, **plan):
    """A run whose champions have each added one of these edits to the one before."""
    story = Story(**{"analyses": ("behaviour",), **plan})
    for edit in promotions:
        champion = story.state.champion.snapshot
        story.submit("g1-a1", "+".join(sorted(edits(champion) | {edit})), parent=champion)
        play(story)
    return story


def play(story, differs=lambda edits: False, broken=lambda edits: False):
    """Verifiers that take every edit for a gain, and leave the delivery and the seal alone."""
    story.settle()
    while jobs := story.jobs("behaviour") or story.jobs("screening") or story.jobs("verdict"):
        answer(story, jobs[0], differs, broken)
    return edits(story.state.champion.snapshot)


def answer(story, job, differs, broken=lambda edits: False):
    said = DIFFERS if differs(edits(job.snapshot)) else {"behaviour": SAME}
    said = {"failure": "check"} if broken(edits(job.snapshot)) else said
    if job.kind == "behaviour":
        story.answer(job, ev.Compared(snapshot=job.snapshot, sandbox="none", **said))
    elif "failure" in said and differs(edits(job.against)):
        blames = story.screen if job.kind == "screening" else story.verify
        blames(job, "error", champion_failure="behaviour", **{**said, "failure": None})
    elif job.kind == "screening":
        story.screen(job, "invalid" if "failure" in said else "promising", **said)
    else:
        story.verify(job, "invalid" if "failure" in said else "better", **said)
    story.settle()


def has(edit):
    return lambda edits: edit in edits


def posted(story):
    return [[show(each) for each in group.board if each.kind == "witness"] for group in story.state.groups.values()]


def end(story, reason="exhausted"):
    story.add(stop(story.state, reason))
    return story.settle()


def ask(story, agent, snapshot, program=""):
    story.add(ev.AnalysisRequested(kind="behaviour", snapshot=snapshot, program=program), agent)
    return story.settle()


def break_it(story):
    ask(story, "breaker-1", story.state.champion.snapshot, "import lib")
    story.add(ev.AgentStopped(reason="done"), "breaker-1")
    return story.settle()


def test_a_witness_reaches_its_author_and_goes_once_onto_every_board():
    story = run()
    for snapshot in ("x", "x+y"):
        story.submit("g1-a1", snapshot)
        play(story, has("x"))
        assert story.state.queue.by_snapshot[snapshot].reason == "invalid (behaviour): lib.f('') differs"
    ((first,), (second,)) = posted(story)
    assert first == second and "import lib ⏎ lib.f('') ⏎ # old: 0 ⏎ # new: 1" in first
    assert list(story.state.witnesses.known.values()) == [WITNESS]


def test_without_boards_a_witness_is_kept_and_not_posted():
    story = run(board=False)
    story.submit("g1-a1", "x")
    play(story, has("x"))
    assert posted(story) == [[], []] and story.state.witnesses.known


def test_a_witness_is_not_withheld_as_a_hidden_failure_is():
    verdict = ev.Verified(snapshot="x", against="base", sandbox="none", outcome="invalid", **DIFFERS)
    for result in (verdict, ev.Sealed(snapshot="x", sandbox="none", **DIFFERS)):
        assert withhold(result, b"secret") == result
        assert withhold(replace(result, failure="crash"), b"secret").withheld


def test_a_batch_that_differs_only_when_merged_is_split():
    story = run(noisy=True)
    for agent, snapshot in (("g1-a1", "a"), ("g2-a1", "b")):
        story.add(ev.Submitted(snapshot=snapshot, parent="base", summary="s"), agent)
    assert len(play(story, lambda edits: edits == {"a", "b"})) == 1
    assert only(ev.BatchClosed, story.log)[0].why == "split"
    assert sorted(map(story.outcome, "ab")) == ["invalid", "promoted"]


def test_the_champion_meets_a_later_witness_once_and_stays_if_it_passes():
    story = run("a")
    story.submit("g2-a1", "x")
    assert play(story, has("x")) == {"a"}
    assert [job.snapshot for job in only(ev.JobOrdered, story.log) if job.kind == "behaviour"] == ["a"]
    assert [job.kind for job in only(ev.JobOrdered, end(story))] == ["sealed"]


@pytest.mark.parametrize("culprit", "abc")
@pytest.mark.parametrize("noisy", [False, True])
def test_a_later_witness_takes_its_change_out_and_the_others_land_again(culprit, noisy):
    story = run(*"abc", noisy=noisy)
    ask(story, "g2-a1", "a+b+c", "import lib")
    assert play(story, has(culprit)) == set("abc") - {culprit}
    change = story.state.queue.by_snapshot["+".join("abc"[: "abc".index(culprit) + 1])]
    assert change.outcome == "invalid" and "lib.f('') differs" in change.reason


def test_whenever_a_witness_comes_only_its_change_is_lost():
    for seed in range(200):
        chance, story = random.Random(seed), run(noisy=seed % 2 == 0)
        story.presence = type(story.presence)(story.presence.hosts, machines=chance.randint(1, 3))
        left, culprit, differs = list("abcde"), chance.choice("abcde"), has(None)
        while left or story.state.jobs:
            if left and (not story.state.jobs or chance.random() < 0.3):
                parent = chance.choice(["base", story.state.champion.snapshot])
                story.submit("g1-a1", "+".join(sorted(edits(parent) | {left.pop()})), parent)
            else:
                answer(story, chance.choice(list(story.state.jobs.values())), differs)
            if chance.random() < 0.08:
                differs = has(culprit)
        ask(story, "g2-a1", "z", "import lib")
        end(story, "time")
        play(story, has(culprit))
        assert edits(story.state.sealing.snapshot) == set("abcde") - {culprit}, seed


def test_a_revoked_change_that_needs_another_lands_once_that_is_back():
    story = run(*"abc")
    ask(story, "g2-a1", "a+b+c", "import lib")
    assert play(story, has("a"), broken=lambda edits: "c" in edits and "b" not in edits) == {"b", "c"}


def test_a_candidate_is_not_blamed_for_a_witness_that_the_champion_shows():
    story = run("a")
    story.submit("g2-a1", "b")
    story.verify(story.job("a+b"), "error", champion_failure="behaviour", **{**DIFFERS, "failure": None})
    assert play(story, has("a")) == {"b"}
    assert "lib.f('') differs" in story.state.revocations[0].reason


def test_an_agents_own_trial_is_kept_but_posted_on_no_board():
    story = run()
    ask(story, "g1-a1", "x")
    play(story, has("x"))
    assert story.state.behaviour_of("x").refusals and not story.state.witnesses.requested_at
    assert posted(story) == [[], []] and story.state.witnesses.known


def test_a_comparison_that_began_before_a_program_came_does_not_answer_its_author():
    story = run()
    ask(story, "g1-a1", "a")
    assert not only(ev.JobOrdered, ask(story, "g1-a2", "a", "import lib"))
    story.answer(story.job("a"), ev.Compared(snapshot="a", sandbox="none", behaviour=SAME))
    assert "a" in story.state.witnesses.requested_at and only(ev.JobOrdered, story.settle())


def test_programs_are_bounded_in_size_and_number_and_an_authors_latest_counts():
    story = run(groups=1, group_size=MOST_PROGRAMS + 1)
    for number in range(1, MOST_PROGRAMS + 2):
        ask(story, f"g1-a{number}", "a", f"print({number})")
    ask(story, "g1-a2", "a", "print('again')")
    ask(story, "g1-a3", "a", "#" * (LONGEST_PROGRAM + 1))
    expected = [f"print({number})" for number in range(3, MOST_PROGRAMS + 2)]
    assert list(story.state.witnesses.programs.values()) == [*expected, "print('again')"]


@pytest.mark.parametrize("reason", ["user", "budget"])
def test_the_champion_meets_the_programs_before_it_is_sealed(reason):
    story = run("a")
    ask(story, "g2-a1", "b", "import lib")
    play(story)
    assert [(job.kind, job.snapshot) for job in only(ev.JobOrdered, end(story, reason))] == [("behaviour", "a")]
    play(story, has("a"))
    assert [job.snapshot for job in story.jobs("sealed")] == ["base"]


def test_the_breakers_witness_takes_a_change_out_before_the_seal_and_the_rest_is_won_back():
    story = run(*"abc", breaker_share=0.05)
    assert [event.agent for event in only(ev.Placed, end(story))] == ["breaker-1"] and not story.state.jobs
    break_it(story)
    play(story, has("b"))
    assert [job.snapshot for job in story.jobs("sealed")] == ["a+c"]


def test_the_breakers_share_is_kept_from_the_agents_and_it_cannot_pass_the_budget():
    story = run("a", budget=1.0, breaker_share=0.1)

    def is_granted(agent, usd):
        asked = story.add(ev.GrantRequested(usd=usd, optional=True), agent)
        return asked.id in [each.request for each in only(ev.Granted, story.settle())]

    assert not is_granted("g1-a1", 0.95) and is_granted("g1-a1", 0.9)
    end(story, "budget")
    assert not is_granted("g1-a2", 0.01) and is_granted("breaker-1", 0.09) and not is_granted("breaker-1", 0.02)


@pytest.mark.parametrize("failure", ["gives up", "is silent", "loses its host", "is interrupted"])
def test_a_breaker_that_fails_blocks_nothing(failure):
    story = run("a", breaker_share=0.05)
    end(story)
    assert not story.state.sealing
    if failure == "gives up":
        story.add(ev.AgentStopped(reason="gave_up"), "breaker-1")
    elif failure == "is silent":
        story.now = deadlines.breaking_ends(story.state)
    elif failure == "loses its host":
        story.presence = type(story.presence)(frozenset({"other"}), verifiers=story.presence.verifiers)
    else:
        story.add(stop(story.state, "user"))
    assert [job.kind for job in only(ev.JobOrdered, story.settle())] == ["sealed"]


def test_no_breaker_is_ordered_where_no_call_was_compared():
    story = run(breaker_share=0.05)
    story.submit("g1-a1", "a")
    story.verify(story.job("a"), "better", behaviour=ev.Behaviour(inputs=50, why_none="it is not Python"))
    story.settle()
    assert not only(ev.AgentOrdered, end(story)) and story.state.sealing


def test_a_resumed_run_gets_a_new_breaker_at_its_end_and_does_not_start_the_old_one():
    story = run("a", breaker_share=0.05)
    end(story)
    story.add(ev.Resumed(plan=story.state.plan, term=0, seconds=0))
    assert "breaker-1" not in [event.agent for event in only(ev.Placed, story.settle())]
    assert [event.agent for event in only(ev.Placed, end(story))] == ["breaker-2"]


@pytest.mark.parametrize(("result", "trim_time"), [(ev.Delivered, 100), (ev.Sealed, 0)])
def test_a_champion_that_shows_a_witness_at_the_very_end_is_revoked_all_the_same(result, trim_time):
    story = run(*"ab", trim_time=trim_time)
    (job,) = only(ev.JobOrdered, end(story))
    story.answer(job, result(snapshot="a+b", sandbox="none", **DIFFERS))
    assert play(story, has("a")) == {"b"}
    (again,) = story.state.jobs.values()
    assert (again.kind, again.snapshot) == (job.kind, "b") and story.state.seals == (job.kind == "sealed")


def test_a_seal_counts_for_nothing_if_a_late_result_has_shown_a_witness_and_the_audit_insists():
    story = run("a")
    ask(story, "g1-a1", "a")
    late = story.job("a")
    (job,) = only(ev.JobOrdered, end(story))
    story.answer(late, ev.Compared(snapshot="a", sandbox="none", **DIFFERS))
    story.answer(job, ev.Sealed(snapshot="a", sandbox="none", splits={"sealed": ev.Comparison(baseline=0, champion=1)}))
    assert story.state.sealed is None and only(ev.Revoked, story.decide())
    with pytest.raises(CorruptData, match="known to behave differently"):
        story.add(finish(story.state))


def test_the_run_keeps_to_its_latest_end_when_neither_the_breaker_nor_a_verifier_answers():
    story = run("a", breaker_share=0.05, time=10, trim_time=50)
    ask(story, "g1-a1", "b", "import lib")
    promised = deadlines.latest_end(story.state)
    while not story.state.finished:
        story.now += 1
        story.settle()
    assert story.now <= promised
