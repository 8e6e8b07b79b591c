"""What may be taken home from a run, and what a later run takes over."""

import pytest

from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import at, make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
ONE_AGENT = ("--groups", 1, "--group-size", 1, "--harness", "plain")
CASES = {"cases": "echo $WAGGLE_SPLIT $WAGGLE_CASE > $WAGGLE_INPUT/case", "count": 2}


def submitting(*contents):
    return steps(
        *(
            Reply([("write", {"path": "solve.sh", "content": c}), ("submit", {"summary": "up"})])
            for c in contents
            for _ in "12"
        )
    )


def test_a_champion_that_fails_its_sealed_cases_is_exported_only_by_name(waggle, model, tmp_path):
    model.script = submitting(at(7, 4) + "! grep -q sealed $WAGGLE_INPUT/case\n", at(2, 2))
    waggle("run", make_task(tmp_path / "task", judge=CASES), *model.flags, *ONE_AGENT, "--out", "run")
    assert "--snapshot champion" in waggle("export", "run", status=1).stderr
    assert not list(tmp_path.glob("*.patch"))
    assert "**Caution:** the gain is not confirmed" in waggle("export", "run", "--snapshot", "champion").stdout

    other = waggle.events("run", "verified")[-1]["snapshot"]
    assert "not measured on the sealed" in waggle("export", "run", "--snapshot", other[:8], "--patch", "other").stdout
    assert "+X=2" in (tmp_path / "other").read_text()
    assert "is not replaced" in waggle.refuses("export", "run", "--snapshot", "champion", "--patch", "task/task.toml")


def test_the_note_names_the_cases_that_got_worse(waggle, model, tmp_path):
    model.script = submitting(at(7, 4) + "if grep -q 1 $WAGGLE_INPUT/case; then echo 0 1 > $WAGGLE_OUTPUT/answer; fi\n")
    waggle("run", make_task(tmp_path / "task", judge=CASES), *model.flags, *ONE_AGENT, "--trim-time", 0, "--out", "run")
    note = waggle("export", "run").stdout
    assert "**Caution:** 1 of 2 cases got worse: `case 1, -28.9%" in note and "**Tests:** none ran" in note


@pytest.mark.slow
def test_a_run_goes_on_from_an_earlier_champion_and_its_findings(waggle, model, tmp_path):
    task = make_task(tmp_path / "task")
    model.script = steps(
        use("post", kind="dead_end", text="Y of 0 is no good"),
        use("write", path="solve.sh", content=at(7, 1) + "# a model was here\n"),
        use("submit", summary="X is 7"),
    )
    first = waggle.json("run", task, *model.flags, *ONE_AGENT, "--out", "first")
    second = waggle.json("run", task, "--from", "first", "--target", 0, "--out", "second")
    assert second["baseline"] == first["baseline"] and second["agents"] == 20
    assert waggle.events("second", "promoted")[0]["snapshot"] == first["champion"]["snapshot"]
    assert (tmp_path / "second/best/solve.sh").read_text() == at(7, 4) + "# a model was here\n"
    assert "Y of 0 is no good" in waggle("board", "second", "--group", 3).stdout
    assert f"without run {first['run']}" in waggle("export", "second").stdout

    stricter = make_task(tmp_path / "stricter", run={"check": "! grep model solve.sh"})
    third = waggle.json("run", stricter, "--from", "first", "--target", 0, "--out", "third")
    assert "so the run began at the baseline" in third["warnings"][0]
    assert (tmp_path / "third/best/solve.sh").read_text() == at(7, 4)
    other = make_task(tmp_path / "other", {"workspace/x": ""}, editable="x")
    assert "does not fit this task" in waggle.refuses("run", other, "--from", "first")
