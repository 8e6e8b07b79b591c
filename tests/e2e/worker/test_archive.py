"""Restarts from the archive, and effort that follows gains."""

import pytest

from tests.support.scripted_model import Reply, steps
from tests.support.toy import ENDLESS, at, make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
PLAIN = ("--harness", "plain", "--out", "run")


def evaluating(*contents):
    return Reply(
        [call for text in contents for call in (("write", {"path": "solve.sh", "content": text}), ("evaluate", {}))]
    )


@pytest.mark.slow
def test_a_stalled_group_restarts_from_a_valid_snapshot_of_the_archive(waggle, model, tmp_path):
    model.script = steps(evaluating(at(7, 4), at(6, 4), *(f"exit {n}" for n in range(1, 41))))
    flags = "--groups", 1, "--group-size", 1, "--archive", "--seed", 1, "--max-evaluations", 42
    waggle("run", make_task(tmp_path / "task"), *model.flags, *PLAIN, *flags)
    valid = [each["snapshot"] for each in waggle.events("run", "baselined", "evaluated") if each["score"] is not None]
    moves = [move["snapshot"] for move in waggle.events("run", "moved")]
    assert len(moves) >= 3 and set(moves) <= set(valid) and moves[0] != valid[1]
    assert "drawn from the archive" in model.requests[1].text


@pytest.mark.slow
def test_agents_move_to_the_group_that_gains_and_every_group_keeps_one(waggle, model, tmp_path):
    count = iter(range(1, 10**6))

    def script(request):
        bonus = next(count) - (0 if "in group 1" in request.text else 1000)  # Group 2 stays below the baseline.
        return evaluating(f"sleep 0.05; echo 7 4 {bonus} > $WAGGLE_OUTPUT/answer")

    model.script = script
    flags = "--groups", 2, "--group-size", 3, "--shift-effort", "--max-evaluations", 60, "--price", "1,1"
    waggle("run", make_task(tmp_path / "task"), *model.flags, *PLAIN, *flags)
    moved = waggle.events("run", "reassigned")
    assert [(each["agent"][:2], each["group"]) for each in moved] == [("g2", 1)] * 2
    assert any(f"You are {moved[0]['agent']}, in group 1" in request.text for request in model.requests)


@pytest.mark.slow
def test_tuners_work_with_both(waggle, tmp_path):
    flags = "--archive", "--shift-effort", "--max-evaluations", 150, "--out", "run"
    summary = waggle.json("run", make_task(tmp_path / "task", ENDLESS), *flags)
    assert (summary["evaluations"], summary["stopped_by"], summary["warnings"]) == (150, "evaluations", [])
    assert waggle.events("run", "moved")
