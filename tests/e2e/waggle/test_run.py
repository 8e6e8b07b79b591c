"""`waggle run` with tuners, from its start to each of its ends."""

import json
import os
import signal
import stat

import pytest

from tests.support.command import command_line, descendants, eventually, finish
from tests.support.toy import ENDLESS, SCORE, SOLVE, at, make_task, write


def test_a_swarm_of_twenty_climbs_to_the_target_and_leaves_a_whole_run_folder(waggle, installed, tmp_path):
    task = make_task(
        tmp_path / "my own task", judge={"cases": "echo $WAGGLE_SEED > $WAGGLE_INPUT/n"}, name="../A *task* > ü"
    )
    write(
        tmp_path,
        {f"{name}.py": "raise SystemExit('the user''s own')" for name in ("tasks", "worker", "waggle", "json")},
    )
    summary = waggle.json("run", task.name, "--target", 0)

    expected = {"state": "finished", "stopped_by": "target", "agents": 20, "requests": 0, "cost_usd": 0}
    assert {key: summary[key] for key in expected} == expected
    # The target ends the run at once, and another tuner may have submitted at that moment.
    assert len(summary["warnings"]) == min(summary["outcomes"]["unjudged"], 1)
    assert [summary[split]["champion"] for split in ("dev", "hidden", "sealed")] == [0, 0, 0]
    assert (summary["baseline"]["score"], summary["sealed"]["baseline"]) == (-45, -45)
    folder = tmp_path / ".waggle/runs" / summary["run"]
    assert (folder / "best/solve.sh").read_text() == at(7, 4)
    assert stat.S_IMODE((folder / "private").stat().st_mode) == 0o700
    assert not [file for file in (folder / "objects").glob("*/*") if SCORE.encode() in file.read_bytes()]

    events = waggle.events(folder)
    assert (events[0]["format"], len(events)) == (1, summary["events"])
    assert all(event.keys() >= {"seq", "id", "time", "type", "author"} for event in events)
    assert waggle.json("status") == waggle.json("status", summary["run"]) == summary
    shown = waggle("status").stdout
    assert all(word in shown for word in ("the target was reached", "sealed", "-45", "$0", f"{summary['run']}/best"))


def test_tuners_exhaust_a_small_space_without_repeating_a_point_on_their_board(waggle, tmp_path):
    task = make_task(tmp_path / "task", {"workspace/solve.sh": SOLVE.replace("0..9", "1..4")})
    summary = waggle.json("run", task, "--groups", 2, "--out", "run")
    assert (summary["stopped_by"], summary["evaluations"], summary["champion"]["score"]) == ("exhausted", 15, -9)
    asked = [(event["author"][:2], event["snapshot"]) for event in waggle.events("run", "evaluation_requested")]
    assert len(asked) == len(set(asked))

    boards = waggle.json("board", "run")["boards"]
    assert boards[0]["direction"] != boards[1]["direction"]
    assert any(entry["relayed"] for board in boards for entry in board["entries"])
    cut = boards[1]["entries"][2]["seq"]
    (earlier,) = waggle.json("board", "run", "--group", 2, "--at", cut)["boards"]
    assert earlier["entries"] == [entry for entry in boards[1]["entries"] if entry["seq"] <= cut]
    assert "[measured] evaluation by g2-a" in waggle("board", "run", "--group", 2).stdout
    assert "groups 1 to 2" in waggle.refuses("board", "run", "--group", 3)


@pytest.mark.parametrize(("flags", "reason"), [(("--max-evaluations", 7), "evaluations"), (("--time", "2s"), "time")])
def test_a_run_stops_at_its_limit(waggle, tmp_path, own_temporary_folder, flags, reason):
    summary = waggle.json("run", make_task(tmp_path / "task", ENDLESS), *flags, env={"OPENAI_API_KEY": "decoy"})
    assert (summary["stopped_by"], summary["requests"]) == (reason, 0)
    assert summary["evaluations"] == 7 or reason == "time"
    assert [path for path in own_temporary_folder.iterdir() if path.is_dir()] == []


def started(waggle, tmp_path, files=ENDLESS):
    process = waggle.start("run", make_task(tmp_path / "task", files), "--out", "run", "--json", start_new_session=True)
    eventually(lambda: waggle.events("run", "promoted"))
    return process


def test_ctrl_c_keeps_the_champion_and_seals_it(waggle, installed, tmp_path):
    process = started(waggle, tmp_path)
    assert waggle.json("status", "run")["state"] == "running"
    children = descendants(process.pid)
    os.killpg(process.pid, signal.SIGINT)
    summary = json.loads(finish(process, 130).stdout)
    assert (summary["state"], summary["stopped_by"]) == ("finished", "user")
    assert summary["sealed"]["champion"] == summary["champion"]["score"] > -45
    assert not any(map(command_line, children))


def test_a_second_ctrl_c_skips_the_sealed_measurement(waggle, tmp_path):
    process = started(
        waggle, tmp_path, ENDLESS | {"judge/score.sh": f"[ $WAGGLE_SPLIT = sealed ] && sleep 100\n{SCORE}"}
    )
    eventually(lambda: process.send_signal(signal.SIGINT) or waggle.events("run", "finished"))
    process.communicate()
    summary = waggle.json("status", "run")
    assert (summary["sealed"], "no sealed score" in summary["warnings"][0]) == (None, True)


def test_no_child_outlives_a_killed_run(waggle, installed, tmp_path, own_temporary_folder):
    hang = tmp_path / "hang"
    process = started(waggle, tmp_path, ENDLESS | {"judge/score.sh": f"[ -e {hang} ] && setsid sleep 100\n{SCORE}"})
    hang.touch()
    eventually(lambda: any(command_line(pid).startswith("sleep") for pid in descendants(process.pid)))
    children = descendants(process.pid)
    process.kill()
    process.communicate()
    eventually(lambda: not any(map(command_line, children)), within=20)
    assert "was killed" in waggle("status", "run").stderr
    assert (tmp_path / "run/best/solve.sh").read_text() != ENDLESS["workspace/solve.sh"]
    assert [path for path in own_temporary_folder.iterdir() if path.is_dir()] == []


def kill_child(process, name):
    (child,) = eventually(lambda: [pid for pid in descendants(process.pid) if name in command_line(pid)])
    os.kill(child, signal.SIGKILL)
    eventually(lambda: not command_line(child))


@pytest.mark.slow
def test_a_child_that_dies_is_started_again_until_it_has_died_too_often(waggle, installed, tmp_path):
    process = started(waggle, tmp_path)
    for name in ("serve worker", "nats-server", "serve verifier"):
        kill_child(process, name)
        evaluated = len(waggle.events("run", "evaluated"))
        eventually(lambda: len(waggle.events("run", "evaluated")) > evaluated + 20)  # noqa: B023
    for _ in range(3):
        kill_child(process, "serve verifier")
    printed = finish(process, 1).stderr
    assert "the nats-server was killed by signal 9" in printed and "It was started again" in printed
    assert "again and again, the verifier was killed" in printed and "`waggle resume`" in printed


def test_a_judges_error_is_shown_with_its_output_and_never_promotes(waggle, tmp_path):
    judge = f"grep -q '^1 1' $WAGGLE_OUTPUT/answer || {{ printf 'out of \\033[31mcheese'; exit 1; }}\n{SCORE}"
    result = waggle(
        "run", make_task(tmp_path / "task", {"judge/score.sh": judge}), "--max-evaluations", 3, "--out", "run"
    )
    assert "out of \\x1b[31mcheese" in result.stdout and "still the baseline" in result.stdout
    assert {event["outcome"] for event in waggle.events("run", "evaluated")} == {"error"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["circles", "kernel", "tsp", "matmul"])
def test_tuners_improve_a_bundled_task_on_its_sealed_cases(waggle, name):
    # On a busy machine, one verdict on a gain near the margin can take most of the usual ten minutes.
    limits = "--max-evaluations", 12, "--time", "90s", "--grace", "30s"
    summary = waggle.json("run", name, *limits, "--groups", 3, "--group-size", 1, "--seed", 1)
    assert summary["sealed"]["gain"]["value"] > 0
    assert summary["noisy"] == (name == "matmul")
