"""What commit ceebf9c stored still opens, and what it offered is still there."""

import json
import shutil
from pathlib import Path

import pytest
import typer

from evidence_board import events as ev
from waggle.cli import app
from waggle.config.settings import Settings
from worker.agents.outside.tool_server import GUEST_TOOLS
from worker.tools.toolbox import TOOLS

RELEASE = Path(__file__).with_name("ceebf9c")
INTERFACE = json.loads((RELEASE / "interface.json").read_text())


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(RELEASE / "files.tar.xz", tmp_path, filter="data")
    return tmp_path


def within(now, then):
    """`now`, without the keys that it has gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: within(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(within, now, then))
    return now


def keys(value, prefix=""):
    if isinstance(value, dict):
        return {key for name, inner in value.items() for key in {prefix + name} | keys(inner, f"{prefix}{name}.")}
    return {key for inner in value for key in keys(inner, prefix)} if isinstance(value, list) else set()


def assert_as_released(stored, name, now):
    then = json.loads((stored / "answers" / name).read_text())
    assert within(now, then) == then


@pytest.mark.parametrize("run", ["tuners", "crashed", "harness"])
def test_a_run_gives_the_same_summary_boards_audit_and_patch(waggle, stored, run):
    for command, answer in (("status", "status"), ("replay", "status"), ("board", "board"), ("audit", "audit")):
        assert_as_released(stored, f"{run}.{answer}.json", waggle.json(command, run))
    patch = waggle("export", run, "--snapshot", "champion", "--patch", "-").stdout
    assert patch == (stored / f"answers/{run}.patch").read_text()
    assert "Waggle run" in waggle("export", run, "--snapshot", "champion").stdout
    waggle("report", run)
    assert (stored / run / "report.html").stat().st_size


def test_a_transcript_replays(waggle, stored):
    assert_as_released(stored, "crashed.agent.json", waggle.json("replay", "crashed", "--agent", "g1-a1"))


@pytest.mark.parametrize(("run", "evaluations"), [("tuners", 30), ("harness", 10)])
def test_a_finished_run_goes_on(waggle, stored, run, evaluations):
    summary = waggle.json("resume", run, "--max-evaluations", evaluations)
    assert (summary["evaluations"], summary["stopped_by"], summary["warnings"][1:]) == (evaluations, "evaluations", [])
    assert summary["sealed"]["gain"]["value"] > 0
    assert not [event for event in waggle.events(run, "evaluated") if event["outcome"] == "error"]


def test_a_crashed_run_merges_the_submission_that_was_waiting(waggle, stored):
    # Its time is up at once, so no agent asks the model, whose server is long gone.
    summary = waggle.json("resume", "crashed", "--time", "0.1s")
    assert summary["sealed"]["champion"] == 0 and summary["outcomes"]["promoted"] == 2
    assert summary["requests"] == json.loads((stored / "answers/crashed.status.json").read_text())["requests"]


def test_the_task_runs_with_its_settings_and_profile(waggle, stored):
    summary = waggle.json("run", "task", "--max-evaluations", 2, "--from", "tuners")
    assert (summary["agents"], summary["held_out"], summary["baseline"]["score"]) == (2, True, -45)
    assert summary["champion"]["score"] >= -4
    assert len(waggle.json("savings", "crashed", "--harness", "harness.toml")["profiles"]) == 2


def test_a_comparison_gives_the_same_results_and_goes_on(waggle, stored):
    assert_as_released(stored, "comparison.json", waggle.json("compare", "--out", "comparison"))
    shutil.rmtree(stored / "comparison/runs/task/one-1")
    results = waggle.json("compare", "--out", "comparison")
    assert results["complete"] and [run["evaluations"] for run in results["runs"]] == [3, 3]


def test_every_json_key_is_still_printed(waggle, stored):
    (stored / "waggle.toml").unlink()
    for call, released in INTERFACE["json"].items():
        assert set(released) <= keys(waggle.json(*call.split())), call


def test_every_command_flag_and_setting_is_still_taken():
    group = typer.main.get_group(app)
    for name, released in INTERFACE["commands"].items():
        command = group.commands[name] if name else group
        parameters = command.get_params(typer.Context(command))
        flags = {flag for each in parameters if each.param_type_name == "option" for flag in each.opts}
        places = {f"<{place}>" for place in range(sum(each.param_type_name == "argument" for each in parameters))}
        assert set(released) <= flags | places, name
    assert set(INTERFACE["settings"]) <= Settings.model_fields.keys()


def test_every_tool_takes_its_arguments_and_needs_no_others():
    for name, released in INTERFACE["tools"].items():
        fields = {**TOOLS, **GUEST_TOOLS}[name].model_fields
        assert set(released["arguments"]) <= fields.keys(), name
        assert {key for key, field in fields.items() if field.is_required()} <= set(released["required"]), name


def test_every_event_keeps_its_name_and_keys():
    kinds = {kind.__struct_config__.tag: kind for kind in ev.KNOWN.__args__}
    for name, released in INTERFACE["events"].items():
        assert set(released) <= set(kinds[name].__struct_fields__), name
