"""Restarts from the archive, merges, and effort that follows gains."""

from hypothesis import given
from hypothesis import strategies as st

from tests.command import eventually, finish
from tests.scripted_model import Reply, steps, use
from tests.toy import ENDLESS, at, make_task, snapshot
from worker.merging import merge

PLAIN = ("--harness", "plain", "--out", "run")


def evaluating(*contents):
    return Reply(
        [call for text in contents for call in (("write", {"path": "solve.sh", "content": text}), ("evaluate", {}))]
    )


def waiting(request):
    return use("bash", command="sleep 0.2")


def test_two_groups_gains_are_merged_evaluated_and_promoted(waggle, model, tmp_path):
    work = {
        "g1-a1": evaluating(at(7, 1), at(0, 0), at(1, 0), at(2, 0)),
        "g2-a1": evaluating(at(1, 4), at(0, 1), at(0, 2), at(0, 3)),
    }
    model.script = lambda request: waiting(request) if request.turn else work[request.agent]
    flags = "--groups", 2, "--group-size", 1, "--merge", "--target", 0
    summary = waggle.json("run", make_task(tmp_path / "task"), *model.flags, *PLAIN, *flags)
    assert summary["champion"]["agent"] == "merger" and (tmp_path / "run/best/solve.sh").read_text() == at(7, 4)
    assert "by merging" in waggle("board", "run", "--group", 2).stdout and summary["agents"] == 2


def test_a_merge_that_breaks_is_evaluated_once_and_goes_no_further(waggle, model, tmp_path):
    ours, theirs = "A=1\n" + at(7, 1), at(1, 4) + '[ -z "$A" ]\n'
    work = {
        "g1-a1": evaluating(ours, *(at(x, 0) for x in range(3))),
        "g2-a1": evaluating(theirs, *(at(0, y) for y in range(1, 4))),
    }
    model.script = lambda request: waiting(request) if request.turn else work[request.agent]
    run = waggle.start(
        "run", make_task(tmp_path / "task"), *model.flags, *PLAIN, "--groups", 2, "--group-size", 1, "--merge"
    )
    merged = eventually(lambda: waggle.events("run", "merged"))[0]["snapshot"]
    assert waggle.json("stop", "run")["submissions"] == 0
    finish(run)
    assert [each["outcome"] for each in waggle.events("run", "evaluated") if each["snapshot"] == merged] == ["invalid"]


def test_a_stalled_group_restarts_from_a_valid_snapshot_of_the_archive(waggle, model, tmp_path):
    model.script = steps(evaluating(at(7, 4), at(6, 4), *(f"exit {n}" for n in range(1, 41))))
    flags = "--groups", 1, "--group-size", 1, "--archive", "--seed", 1, "--max-evaluations", 42
    waggle("run", make_task(tmp_path / "task"), *model.flags, *PLAIN, *flags)
    valid = [each["snapshot"] for each in waggle.events("run", "baselined", "evaluated") if each["score"] is not None]
    moves = [move["snapshot"] for move in waggle.events("run", "moved")]
    assert len(moves) >= 3 and set(moves) <= set(valid) and moves[0] != valid[1]
    assert "drawn from the archive" in model.requests[1].text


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


def test_tuners_work_with_all_three(waggle, tmp_path):
    flags = "--archive", "--merge", "--shift-effort", "--max-evaluations", 150, "--out", "run"
    summary = waggle.json("run", make_task(tmp_path / "task", ENDLESS), *flags)
    assert (summary["evaluations"], summary["stopped_by"], summary["warnings"]) == (150, "evaluations", [])
    assert waggle.events("run", "moved") and "crashed" not in (tmp_path / "run/private/worker.log").read_text()


@given(st.lists(st.sampled_from(["same", "ours", "theirs", "both"]), min_size=1, max_size=12))
def test_a_merge_takes_each_sides_lines_and_ours_where_both_changed_one(changes):
    def text(side):
        return {"f": ("".join(f"{n} {side(change)}\r\n" for n, change in enumerate(changes)).encode(), False)}

    ours = text(lambda change: "ours" if change in ("ours", "both") else "old")
    theirs = text(lambda change: "theirs" if change in ("theirs", "both") else "old")
    wanted = text({"same": "old", "ours": "ours", "theirs": "theirs", "both": "ours"}.get)
    assert merge(text(lambda _: "old"), ours, theirs) == wanted


def test_a_merge_takes_new_and_deleted_files_and_inserted_lines():
    base = snapshot({"a": "1\n2\n3\n", "gone": "x"})
    ours, theirs = snapshot({"a": "0\n1\n2\n3\n", "gone": "x"}), snapshot({"a": "1\n3\n4\n", "new": "y"})
    assert merge(base, ours, theirs) == snapshot({"a": "0\n1\n3\n4\n", "new": "y"})
