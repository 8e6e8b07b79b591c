"""`waggle resume`: after an end, after a crash, and beside another coordinator."""

import fcntl
import json
import shutil
import signal

import pytest

from tests.support.command import as_role, eventually, finish
from tests.support.scripted_model import use
from tests.support.toy import ENDLESS, SCORE, make_task, write


def test_a_finished_run_goes_on_to_new_totals_and_new_sealed_cases(waggle, tmp_path):
    seeds = tmp_path / "seeds"
    task = make_task(tmp_path / "task", ENDLESS, judge={"cases": f"echo $WAGGLE_SPLIT $WAGGLE_SEED >> {seeds}"})
    first = waggle.json("run", task, "--max-evaluations", 5, "--groups", 1, "--out", "run")
    log = (tmp_path / "run/events.jsonl").read_bytes()
    assert "higher --max-evaluations" in waggle.refuses("resume", "run")

    write(task, {"judge/score.sh": f"{SCORE}\n", "workspace/new": ""})
    message = waggle.refuses("resume", "run", "--max-evaluations", 30)
    assert 'the task "hill"' in message and "(workspace/new, judge/score.sh)" in message
    assert (tmp_path / "run/events.jsonl").read_bytes() == log

    shutil.rmtree(task)
    write(tmp_path, {"waggle.toml": 'time = "0.001s"'})
    second = waggle.json("resume", "run", "--max-evaluations", 30)
    assert (second["run"], second["evaluations"], second["stopped_by"]) == (first["run"], 30, "evaluations")
    assert second["champion"]["score"] >= first["champion"]["score"] and not second["warnings"]
    assert (tmp_path / "run/events.jsonl").read_bytes().startswith(log)
    assert waggle.json("replay", "run", "--at", first["events"]) == first
    drawn = [line.split()[0] for line in set(seeds.read_text().splitlines())]
    assert sorted(drawn) == ["dev", "hidden", "sealed", "sealed"]


@pytest.mark.parametrize("server_survives", [True, False])
def test_a_killed_run_goes_on_from_its_folder(waggle, tmp_path, server_survives):
    process = waggle.start("run", make_task(tmp_path / "task", ENDLESS), "--out", "run")
    eventually(lambda: waggle.events("run", "promoted"))
    assert "still going" in waggle.refuses("resume", "run")
    process.send_signal(signal.SIGSTOP)
    shutil.copytree(tmp_path / "run", tmp_path / "copy", ignore=shutil.ignore_patterns("jetstream"))
    assert "a copy of the run in" in waggle.refuses("resume", "copy")
    process.kill()
    process.communicate()
    events, log = waggle.events("run"), tmp_path / "run/events.jsonl"
    if server_survives:
        # The folder lags behind the server, and its last line is torn.
        log.write_bytes(log.read_bytes()[:-700])
        (tmp_path / "run/seal.json").unlink(missing_ok=True)
    else:
        with open(tmp_path / "run/private/nats/lock") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Until the server has ended, it changes its folder.
        shutil.rmtree(tmp_path / "run/private/nats")
    enough = sum(event["type"] == "evaluated" for event in events) + 40
    summary = waggle.json("resume", "run", "--max-evaluations", enough)
    assert waggle.events("run")[: len(events)] == events
    assert (summary["evaluations"], summary["sealed"]["champion"]) == (enough, summary["champion"]["score"])


def test_a_folder_that_cannot_be_resumed_is_refused_with_the_cause(waggle, recorded, copied):
    assert "private; copy that folder too" in waggle.refuses("resume", copied)
    shutil.copytree(recorded[0] / "private", copied / "private")
    assert "already spent" in waggle.refuses("resume", copied, "--budget", "0.000001")
    assert "longer --time" in waggle.refuses("resume", copied, "--time", "0.01s")
    log = copied / "events.jsonl"
    log.write_bytes(log.read_bytes().replace(b"Go east", b"Go west"))
    assert "does not match its hash" in waggle.refuses("resume", copied)


@pytest.mark.slow
def test_nothing_is_spent_without_a_coordinator_and_a_replaced_one_exits(waggle, tmp_path, server, model):
    model.script = lambda request: use("bash", command=f"sleep 0.2; echo turn {request.turn}")
    for role in ("worker", "verifier"):
        waggle.start("serve", role, *as_role(server, role))
    swarm = ("--groups", 1, "--group-size", 1, "--price", "1,1", "--harness", "plain", "--out", "run")
    old = waggle.start("run", make_task(tmp_path / "task"), *model.flags, *swarm, *as_role(server, "coordinator"))
    eventually(lambda: len(model.requests) > 2)
    old.send_signal(signal.SIGSTOP)
    granted, run = len(waggle.events("run", "granted")), waggle.events("run")[0]["run"]
    assert "has no coordinator" in waggle("watch", run, *as_role(server, "worker")).stderr
    assert len(model.requests) <= granted + 1

    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    new = waggle.start("resume", "copy", "--json")
    eventually(lambda: len(model.requests) > granted + 3)
    old.send_signal(signal.SIGCONT)
    assert "another coordinator has resumed" in finish(old, 1).stderr
    waggle("stop", "copy")
    summary = json.loads(finish(new).stdout)
    assert [request.turn for request in model.requests] == list(range(summary["requests"]))
    assert summary["seconds"] < waggle.events("copy")[-1]["time"] - waggle.events("copy", "started")[0]["time"] - 8


@pytest.mark.slow
def test_a_server_that_has_lost_the_run_is_refilled_and_its_roles_serve_it_again(waggle, tmp_path, server):
    for role in ("worker", "verifier"):
        waggle.start("serve", role, *as_role(server, role))
    old = waggle.start("run", make_task(tmp_path / "task", ENDLESS), *as_role(server, "coordinator"), "--out", "run")
    eventually(lambda: waggle.events("run", "promoted"))
    server.managed.process.kill()
    server.managed.process.wait()
    shutil.rmtree(server.folder / "jetstream")
    server.managed.restart()
    assert "the NATS server has lost" in finish(old, 1).stderr
    enough = len(waggle.events("run", "evaluated")) + 40
    summary = waggle.json("resume", "run", "--max-evaluations", enough)
    assert (summary["evaluations"], summary["warnings"]) == (enough, [])
