"""Hosts and verifiers that are served apart from the run: they come, go, and are not all alike."""

import json
import os
import signal
import threading
import time

import pytest

from tests.support.command import as_role, eventually, finish, require
from tests.support.scripted_model import steps, use
from tests.support.toy import ENDLESS, SCORE, at, make_task


@pytest.fixture
def serve(waggle, server):
    return lambda role, **options: waggle.start("serve", role, *as_role(server, role), "--no-web", **options)


@pytest.mark.slow
def test_runs_say_whom_they_wait_for_and_then_share_the_same_roles(waggle, tmp_path, server, serve):
    task, flags = make_task(tmp_path / "task"), as_role(server, "coordinator")
    runs = [waggle.start("run", task, *flags, "--target", -2, "--json", "--out", out) for out in "ab"]
    waiting = "waiting for a worker (`waggle serve worker`) and a verifier (`waggle serve verifier`)"
    assert any(waiting in line for line in runs[0].stderr)
    roles = [serve("verifier"), serve("verifier")]
    eventually(lambda: waggle.events("a", "baselined") and waggle.events("a", "waiting")[-1]["roles"] == ["worker"])
    assert not waggle.events("a", "started")
    roles.append(serve("worker"))
    for process in runs:
        summary = json.loads(finish(process).stdout)
        assert summary["stopped_by"] == "target"
        assert waggle.json("status", summary["run"], *flags) == summary
    assert "no run called" in waggle.refuses("status", "other", *flags)
    for process in roles:
        process.terminate()
        finish(process)


def test_credentials_of_the_wrong_role_are_refused(waggle, server):
    assert "verifier.creds" in waggle.refuses("serve", "verifier", *as_role(server, "worker"))
    assert "coordinator.creds" in waggle.refuses("run", "circles", *as_role(server, "verifier"))
    assert not list(waggle.cwd.glob(".waggle/runs/*"))


@pytest.mark.parametrize(("role", "newest"), [("worker", "analysis_requested"), ("verifier", "declined")])
def test_accounts_of_an_earlier_release_are_refused_with_the_cure(waggle, server, role, newest):
    accounts = server.folder / "accounts.conf"
    accounts.write_text(accounts.read_text().replace(f".{newest}", ".unknown"))
    server.managed.process.kill()
    server.managed.process.wait()
    server.managed.restart()
    assert "run `waggle credentials`" in waggle.refuses("serve", role, *as_role(server, role))


def test_a_verifier_refuses_a_task_whose_candidates_could_read_its_credentials(waggle, tmp_path, server, serve):
    serve("verifier")
    task = make_task(tmp_path / "task", run={"readable": [str(server.folder)]})
    assert "could read the NATS credentials" in waggle.refuses("run", task, *as_role(server, "coordinator"))


@pytest.mark.slow
@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGTERM])
def test_an_agent_goes_on_from_its_last_snapshot_on_another_host(waggle, tmp_path, server, serve, model, end):
    asked, answer = threading.Event(), threading.Event()
    before = steps(
        use("write", path="solve.sh", content=at(5, 4), then="evaluate"),
        use("write", path="solve.sh", content=at(0, 0), then="evaluate"),
        use("write", path="solve.sh", content=at(1, 0), then="evaluate"),
    )

    def script(request):
        if asked.is_set():
            return steps(use("bash", command="cat solve.sh"))(request)
        if request.turn == 2:
            asked.set()
            answer.wait(100)
        return before(request)

    model.script = script
    first, _ = serve("worker"), serve("verifier")
    swarm = ("--groups", 1, "--group-size", 1, "--price", "1,1", "--json", *as_role(server, "coordinator"))
    process = waggle.start("run", make_task(tmp_path / "task"), *model.flags, *swarm, "--out", "run")
    assert asked.wait(100)
    serve("worker")
    first.send_signal(end)
    assert end == signal.SIGKILL or any("Draining" in line for line in first.stderr)
    answer.set()
    finish(first, -9 if end == signal.SIGKILL else 0)
    summary = json.loads(finish(process).stdout)

    assert len({event["host"] for event in waggle.events("run", "placed")}) == 2
    drained = end == signal.SIGTERM
    assert model.requests[-1].results[0] == (at(1, 0) if drained else at(0, 0)).strip()
    assert summary["cost_is_estimate"] != drained
    assert any("1 model request got no answer" in warning for warning in summary["warnings"]) != drained


def test_a_verifier_finishes_its_job_before_it_exits(waggle, tmp_path, server, serve):
    judge = f"touch {tmp_path}/judging; until [ -e {tmp_path}/go ]; do sleep 0.05; done\n{SCORE}"
    verifier = serve("verifier")
    task = make_task(tmp_path / "task", {"judge/score.sh": judge})
    waggle.start("run", task, *as_role(server, "coordinator"), "--out", "run")
    eventually((tmp_path / "judging").exists)
    verifier.terminate()
    assert any("Draining" in line for line in verifier.stderr)
    (tmp_path / "go").touch()
    finish(verifier)
    assert eventually(lambda: waggle.events("run", "baselined"))[0]["score"] == -45


@pytest.mark.slow
def test_times_from_a_slower_machine_are_scaled_by_its_baseline(waggle, tmp_path, server, serve):
    cores = sorted(os.sched_getaffinity(0))
    require(len(cores) > 1, "there is only one core")
    task = make_task(
        tmp_path / "task",
        {"workspace/solve.sh": "X=1  # tune: 0..9\nsleep $PACE; echo done\n"},
        metric={"source": "wall_time", "goal": "minimize", "min_gain": 0.9},
        run={"pass_env": ["PACE"]},
        judge={"command": None, "same_output": True},
    )
    fast = serve("verifier", env={"PACE": "0.1"}, preexec_fn=lambda: os.sched_setaffinity(0, cores[:1]))
    swarm = ("--max-evaluations", 3, "--groups", 1, "--out", "run")
    process = waggle.start("run", task, *as_role(server, "coordinator"), *swarm)
    (baseline,) = eventually(lambda: waggle.events("run", "baselined"))
    fast.terminate()
    finish(fast)
    serve("verifier", env={"PACE": "1"}, preexec_fn=lambda: os.sched_setaffinity(0, cores[1:]))
    serve("worker")
    scores = [event["score"] for event in eventually(lambda: waggle.events("run", "evaluated"))]
    process.kill()
    assert max(scores) < min(1, 2 * baseline["dev_score"])


@pytest.mark.slow
@pytest.mark.parametrize("unfit_is_first", [True, False])
def test_a_verifier_without_the_tasks_tools_declines_and_no_candidate_is_blamed(
    waggle, tmp_path, server, serve, unfit_is_first
):
    build = "$COMPILER solve.sh built.sh || { sleep 4; exit 1; }"  # Meanwhile the other verifier wakes up.
    run = {"build": build, "command": "sh built.sh", "pass_env": ["COMPILER"]}
    good = serve("verifier", env={"COMPILER": "cp"})
    unfit = serve("verifier", env={"COMPILER": "no-such-compiler"})
    names = {each: next(line for line in each.stderr if "Serving" in line).split()[3][:-1] for each in (good, unfit)}
    second = good if unfit_is_first else unfit
    task = make_task(tmp_path / "task", ENDLESS, run=run)
    second.send_signal(signal.SIGSTOP)
    time.sleep(3)  # Its last request for a job runs out.
    flags = *as_role(server, "coordinator"), "--max-evaluations", 30, "--json", "--out", "run"
    process = waggle.start("run", task, *flags)
    eventually(lambda: waggle.events("run", "job_started"))
    second.send_signal(signal.SIGCONT)
    serve("worker")
    summary = json.loads(finish(process).stdout)

    assert [event["author"] for event in waggle.events("run", "baselined")] == [names[unfit]] * unfit_is_first + [
        names[good]
    ]
    assert {(event["author"], event["outcome"]) for event in waggle.events("run", "evaluated")} == {
        (names[good], "valid")
    }
    assert any(
        f"declined the run. {names[unfit]}" in each and "$COMPILER: not found" in each for each in summary["warnings"]
    )


def test_a_host_without_the_key_leaves_its_agents_to_one_that_has_it(waggle, tmp_path, server, serve, model):
    model.script = steps(use("write", path="solve.sh", content=at(7, 4), then="submit"))
    hosts = serve("worker"), serve("worker", env={"WAGGLE_AGENTS_API_KEY": "decoy-key"})
    assert all(any("Serving" in line for line in host.stderr) for host in hosts)
    serve("verifier")
    swarm = ("--groups", 1, "--group-size", 2, "--price", "1,1", "--out", "run", *as_role(server, "coordinator"))
    task = make_task(tmp_path / "task")
    summary = waggle.json("run", task, *model.flags, *swarm, env={"WAGGLE_AGENTS_API_KEY": "decoy-key"})
    assert (summary["stopped_by"], summary["champion"]["score"]) == ("exhausted", 0)
    assert any("1 host declined" in each and "WAGGLE_AGENTS_API_KEY" in each for each in summary["warnings"])
