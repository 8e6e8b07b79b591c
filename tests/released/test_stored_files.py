"""What each release stored still opens whole, and goes on. The README in a release's folder says what it holds."""

import json
import shutil
from pathlib import Path

import pytest

from tasks.spec.load import load_task
from tests.support.scripted_model import use

RUNS = {
    "ceebf9c": ["tuners", "crashed", "harness"],
    "e8795a9": ["batched", "timed", "harness", "resumed", "tuners"],
}
FASTER = """\
def distinct(words):
    return list(dict.fromkeys(words))


def total(words):
    return sum(map(len, words))
"""
slow = pytest.mark.slow


@pytest.fixture
def stored(release, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(release) / "files.tar.xz", tmp_path, filter="data")
    return tmp_path


def of(release):
    return pytest.mark.parametrize("release", [release])


def within(now, then):
    """`now`, without the keys that it has gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def assert_as_released(stored, name, now):
    then = json.loads((stored / "answers" / name).read_text())
    if "warnings" in then:  # Their words are Waggle's, and may change.
        now, then = (each | {"warnings": len(each["warnings"])} for each in (now, then))
    # These are planned by today's rules, and no part of what happened.
    then = {key: value for key, value in then.items() if key not in ("grace_seconds", "latest_end_seconds")}
    assert within(now, then) == then


@pytest.mark.parametrize(("release", "run"), [(release, run) for release, runs in RUNS.items() for run in runs])
def test_a_run_gives_the_same_summary_boards_audit_and_patch(waggle, stored, run):
    for command, answer in (("status", "status"), ("replay", "status"), ("board", "board"), ("audit", "audit")):
        assert_as_released(stored, f"{run}.{answer}.json", waggle.json(command, run))
    patch = waggle("export", run, "--snapshot", "champion", "--patch", "-").stdout
    assert patch == (stored / f"answers/{run}.patch").read_text()
    assert "Waggle run" in waggle("export", run, "--snapshot", "champion").stdout
    waggle("report", run)
    assert (stored / run / "report.html").stat().st_size


@pytest.mark.parametrize(("release", "run"), [("ceebf9c", "crashed"), ("e8795a9", "batched")])
def test_a_transcript_replays(waggle, stored, run):
    assert_as_released(stored, f"{run}.agent.json", waggle.json("replay", run, "--agent", "g1-a1"))


@of("e8795a9")
def test_a_delivery_is_exported_and_passes_its_verdict_again(waggle, stored):
    assert waggle("export", "batched", "--patch", "-").stdout == (stored / "answers/batched.delivery.patch").read_text()
    assert waggle.json("audit", "batched", "--rerun")["rerun"]["score"] == 103


@pytest.mark.parametrize(
    ("release", "run", "evaluations"),
    [
        ("ceebf9c", "tuners", 30),
        pytest.param("ceebf9c", "harness", 10, marks=slow),
        pytest.param("e8795a9", "tuners", 36, marks=slow),
        pytest.param("e8795a9", "harness", 6, marks=slow),
    ],
)
def test_a_finished_run_goes_on(waggle, stored, run, evaluations):
    warnings = waggle.json("status", run)["warnings"]
    summary = waggle.json("resume", run, "--max-evaluations", evaluations)
    assert (summary["evaluations"], summary["stopped_by"]) == (evaluations, "evaluations")
    # A second seal may warn of its own result, and that it had no fresh cases.
    assert not [each for each in summary["warnings"] if each not in warnings and "sealed" not in each]
    assert summary["sealed"]["gain"]["value"] > 0
    assert not [event for event in waggle.events(run, "evaluated") if event["outcome"] == "error"]


@slow
@pytest.mark.parametrize("release", RUNS)
def test_the_champion_of_the_task_harness_passes_its_verdict_again(waggle, stored):
    rerun = waggle.json("audit", "harness", "--rerun")["rerun"]
    assert rerun["outcome"] == "better" and 0 < rerun["score"] < rerun["reference"]


@of("ceebf9c")
def test_a_crashed_run_merges_the_submission_that_was_waiting(waggle, stored):
    # Its time is up at once, so no agent asks the model, whose server is long gone.
    summary = waggle.json("resume", "crashed", "--time", "0.1s")
    assert summary["sealed"]["champion"] == 0 and summary["outcomes"]["promoted"] == 2
    assert summary["requests"] == json.loads((stored / "answers/crashed.status.json").read_text())["requests"]


@of("e8795a9")
def test_the_review_is_of_the_delivery_and_is_not_shown_beside_the_whole_champion(waggle, stored, model):
    model.script = lambda request: use("answer", findings=[])
    reviewed = waggle.json("review", "batched", *model.flags, "--price", "1,1")["snapshot"]
    summary = waggle.json("status", "batched")
    assert summary["champion"]["snapshot"] != reviewed == summary["delivery"]["snapshot"]
    assert summary["review"] == "ship" and "Review by" in waggle("export", "batched").stdout
    assert "Review by" not in waggle("export", "batched", "--snapshot", "champion").stdout


@of("e8795a9")
def test_a_run_with_batches_is_trimmed_anew(waggle, stored):
    summary = waggle.json("resume", "batched", "--time", "0.1s", "--worth", "40%")
    assert (summary["outcomes"]["promoted"], summary["sealed"]["champion"], summary["requests"]) == (3, 103, 20)
    assert (summary["delivery"]["commits"], summary["delivery"]["sealed"]["champion"]) == (2, 142)


@slow
@of("e8795a9")
def test_a_timed_run_is_sealed_again(waggle, stored):
    summary = waggle.json("resume", "timed", "--time", "0.1s", "--trim-time", 0)
    assert len(waggle.events("timed", "sealed")) == 2 and summary["sealed"]["gain"]["low"] > 0


@of("ceebf9c")
def test_the_task_runs_with_its_settings_and_profile(waggle, stored):
    summary = waggle.json("run", "task", "--max-evaluations", 2, "--from", "tuners")
    assert (summary["agents"], summary["held_out"], summary["baseline"]["score"]) == (2, True, -45)
    assert summary["champion"]["score"] >= -4
    assert len(waggle.json("savings", "crashed", "--harness", "harness.toml")["profiles"]) == 2


@slow
@of("e8795a9")
def test_settings_that_ask_for_merging_still_apply(waggle, stored):
    assert "merge = true" in (stored / "waggle.toml").read_text()
    assert waggle.json("run", "hill", "--max-evaluations", 1)["agents"] == 2


@of("e8795a9")
def test_the_tasks_of_a_project_open(stored):
    command, function, suite = (load_task(stored / name).spec for name in ("command", "function", "suite"))
    assert (command.metric.source, command.run.command) == ("wall_time", "python main.py")
    assert function.metric.source == "call_time" and function.holds_out_cases
    assert (len(suite.judge.benchmarks), suite.metric.max_loss) == (2, 0.02)


@slow
@of("e8795a9")
@pytest.mark.parametrize("task", ["command", "function", "suite"])
def test_the_task_of_a_project_proves_a_gain(waggle, stored, task):
    words = shutil.copytree(stored / task / "workspace", stored / "faster") / "words.py"
    words.write_text(FASTER + words.read_text().partition("    return size\n")[2])
    assert waggle.json("verify", task, "--candidate", "faster")["outcome"] == "better"


@pytest.mark.parametrize(("release", "run"), [("ceebf9c", "task/one-1"), ("e8795a9", "hill/merging-1")])
def test_a_comparison_gives_the_same_results_and_goes_on(waggle, stored, run):
    assert_as_released(stored, "comparison.json", waggle.json("compare", "--out", "comparison"))
    shutil.rmtree(stored / "comparison/runs" / run)
    results = waggle.json("compare", "--out", "comparison")
    assert results["complete"] and [run["evaluations"] for run in results["runs"]] == [3, 3]
