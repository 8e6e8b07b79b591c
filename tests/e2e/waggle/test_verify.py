"""`waggle verify`, and the small commands."""

import pytest

from tests.support.toy import at, make_task, write
from waggle import __version__


@pytest.mark.parametrize(
    ("script", "status", "outcome", "score"),
    [
        (None, 0, "not_better", -45),
        (at(7, 3), 0, "better", -1),
        (at(0, 1), 0, "not_better", -58),
        ("exit 1", 1, "invalid", None),
    ],
)
def test_a_verdict_needs_no_server(waggle, tmp_path, script, status, outcome, score):
    flags = ("--candidate", write(tmp_path / "mine", {"solve.sh": script})) if script else ()
    verdict = waggle.json(
        "verify", make_task(tmp_path / "task"), *flags, status=status, env={"WAGGLE_NATS_SERVER": "none"}
    )
    assert (verdict["outcome"], verdict["score"]) == (outcome, score)
    assert verdict.keys() >= {"reference", "reason", "snapshot", "runs", "sandbox"}


def test_an_invalid_baseline_exits_1_and_a_broken_judge_exits_2(waggle, tmp_path):
    assert (
        "exited with status 3"
        in waggle("verify", make_task(tmp_path / "a", {"workspace/solve.sh": "exit 3"}), status=1).stdout
    )
    assert "cheese" in waggle.refuses("verify", make_task(tmp_path / "b", {"judge/score.sh": "echo cheese; exit 1"}))


def test_changes_outside_editable_are_named_and_a_link_is_invalid(waggle, tmp_path):
    task, mine = make_task(tmp_path / "task"), write(tmp_path / "mine", {"solve.sh": at(7, 3), "extra": ""})
    assert "not editable: extra" in waggle("verify", task, "--candidate", mine).stderr
    (mine / "solve.sh").unlink()
    assert "no file that matches solve.sh" in waggle.refuses("verify", task, "--candidate", mine)
    (mine / "solve.sh").symlink_to("extra")
    assert "symbolic link" in waggle("verify", task, "--candidate", mine, status=1).stdout


def test_version_tasks_and_doctor_answer(waggle):
    assert waggle("--version").stdout == f"waggle {__version__}\n"
    assert [task["name"] for task in waggle.json("tasks")["tasks"]] == ["circles", "harness", "kernel", "matmul", "tsp"]
    report = waggle("doctor", env={"OPENAI_API_KEY": "decoy"}).stdout
    assert "ok  nats-server" in report and "OPENAI_API_KEY" in report and "decoy" not in report
