"""Logs from before the merge queue, in the cases that the files under tests/released lack."""

import json
import lzma
from pathlib import Path

import pytest

from coordinator.rules.decide import decide
from evidence_board import events as ev
from evidence_board import upgrade
from evidence_board.audit.invariants import Invariants
from evidence_board.fold.dispatch import advance
from tests.support.story import Story, only

PROBABLE = {"value": 0.02, "low": -0.001, "high": 0.041}


def add(story, kind, author="coordinator", /, **keys):
    line = json.dumps({"type": kind, "id": f"old{len(story.log)}", "time": 0, "author": author, **keys})
    return story.add(upgrade.decode(line.encode()))


def submit(story, agent, snapshot):
    add(story, "submitted", agent, snapshot=snapshot, parent="base", summary="a summary")
    return order(story, snapshot)


def order(story, snapshot):
    return add(story, "job_ordered", kind="verdict", snapshot=snapshot, against=story.state.champion.snapshot)


def answer(story, job, outcome, **more):
    keys = {"snapshot": job.snapshot, "against": job.against, "sandbox": "none", "score": 1, "reference": 0}
    add(story, "verified", "verifier", job=job.id, outcome=outcome, **keys, **more)


def test_a_verdict_settles_its_submission_and_a_promotion_cancels_the_other_verdicts():
    story = Story()
    first, second, third = (submit(story, f"g1-a{1 + n % 2}", name) for n, name in enumerate("abc"))
    answer(story, first, "better")
    answer(story, second, "better", gain=PROBABLE)
    add(story, "promoted", snapshot="a", replaces="base")
    assert (story.state.champion.snapshot, story.state.champion.agent) == ("a", "g1-a1")
    assert third.id not in story.state.jobs and not story.state.queue.batches

    answer(story, order(story, "b"), "not_better", gain=PROBABLE)
    assert [story.outcome(name) for name in "abc"] == ["promoted", "not_better", None]
    assert story.state.groups[1].board[-1].text == "not_better against champion a"
    assert len(story.state.seen) == len(story.log)


def test_the_rules_merge_a_submission_whose_old_verdict_was_still_open():
    story = Story()
    answer(story, submit(story, "g1-a1", "a"), "better")
    add(story, "promoted", snapshot="a", replaces="base")
    late = submit(story, "g2-a1", "b")
    story.settle()
    answer(story, late, "not_better")
    assert [job.snapshot for job in story.jobs("verdict")] == ["a+b"] and story.outcome("b") is None


def test_an_old_verdict_settles_nothing_that_the_queue_has_taken_over():
    story = Story()
    job = submit(story, "g1-a1", "a")
    change = story.state.queue.by_snapshot["a"].id
    story.add(ev.BatchOpened(purpose="screening", onto="base", parts=(ev.Part(change, "base", "a"),)))
    answer(story, job, "not_better")
    assert story.outcome("a") is None and story.state.verdicts["a"].outcome == "not_better"


def test_the_mergers_work_is_on_the_board_and_it_gets_no_host_again():
    story = Story()
    add(story, "agent_ordered", agent="merger", group=0)
    add(story, "placed", agent="merger", host="gone", placement=1)
    add(story, "agent_started", "merger", placement=1)
    merge = add(story, "merge_ordered", group=2, base="base", ours="a", theirs="b")
    story.evaluate("merger", "a+b", 3)
    answer(story, submit(story, "merger", "a+b"), "better")
    add(story, "merged", "merger", order=merge.id, snapshot="a+b")
    add(story, "promoted", snapshot="a+b", replaces="base")
    shown = [(entry.author, entry.kind) for entry in story.state.groups[2].board]
    assert shown == [("merger", "evaluation"), ("merger", "promotion")]
    assert story.state.members_ordered == 4 and story.state.agents["merger"].stopped
    assert not only(ev.Placed, decide(story.state, story.now, story.presence))


@pytest.mark.parametrize(("agent", "role"), [("g1-a1", "member"), ("lead", "lead"), ("tuner-2", "polisher")])
def test_an_agents_role_follows_from_its_name(agent, role):
    assert upgrade.decode(json.dumps({"type": "agent_ordered", "agent": agent, "group": 1}).encode()).role == role


def test_the_removals_of_e8795a9_leave_the_champions_and_outcomes_that_they_did():
    lines = lzma.decompress((Path(__file__).parents[2] / "released/e8795a9/removals.jsonl.xz").read_bytes())
    state, invariants, seen = None, Invariants(), []
    for event in map(upgrade.decode, lines.splitlines()):
        invariants.check(event)
        state = advance(state, event)
        if isinstance(event, ev.Promoted | ev.Revoked):
            seen.append((state.champion.snapshot, *(state.queue.by_snapshot[each].outcome for each in "bs")))
    taken_out = "a", "removed", "removed"
    assert seen == [("a+b+s", "promoted", "promoted"), taken_out, ("a+b", "promoted", "removed"), taken_out]
