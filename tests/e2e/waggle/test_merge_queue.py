"""Many agents' changes in real runs: they add up, and every author learns what became of its own."""

import json
import os
import signal
import subprocess
import threading
from functools import partial

import pytest

from tests.support.command import as_role, eventually, finish, require, tool
from tests.support.scripted_model import OPENING_MOVE, Reply, steps, use
from tests.support.toy import make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
ALONE = ("--groups", 1, "--group-size", 1, "--harness", "plain", "--out", "run")
PAIR = ("--groups", 1, "--group-size", 2, "--harness", "plain", "--out", "run")
LETTERS = "ABCDEFGH"
SUM = "".join(f"{letter}=0\n" for letter in LETTERS) + f"echo $(({'+'.join(LETTERS)}))\n"
DONE = Reply(text="I am done.")


def adding_up(folder, **keys):
    """The score is the sum of eight numbers on neighbouring lines."""
    files = {"workspace/solve.sh": SUM, "judge/score.sh": 'echo "{\\"score\\": $(cat $WAGGLE_STDOUT)}"'}
    return make_task(folder / "task", files, **keys)


def setting(**numbers):
    return "edit", {"path": "solve.sh", "edits": [{"old": f"{k}=0", "new": f"{k}={v}"} for k, v in numbers.items()]}


def submit(summary="up", **more):
    return "submit", {"summary": summary, **more}


def once_each(**plans):
    """Each agent makes these replies, one a turn, in its first conversation. A function is called for its reply."""
    left = {agent.replace("_", "-"): iter(plan) for agent, plan in plans.items()}

    def script(request):
        reply = next(left[request.agent], DONE)
        return reply() if callable(reply) else reply

    return script


def after(waggle, kind, reply, count=1):
    return lambda: eventually(lambda: len(waggle.events("run", kind)) >= count) and reply


def test_eight_gains_in_one_file_add_up_and_come_home_in_one_patch(waggle, model, tmp_path):
    together = threading.Barrier(8)

    def reply(letter):
        return lambda: together.wait(100) is None or Reply([setting(**{letter: 1}), submit(f"![{letter}](x) @all")])

    model.script = once_each(
        **{f"g{1 + n // 4}_a{1 + n % 4}": [OPENING_MOVE, reply(letter)] for n, letter in enumerate(LETTERS)}
    )
    flags = "--groups", 2, "--group-size", 4, "--harness", "plain", "--target", 8, "--out", "run"
    result = waggle("run", adding_up(tmp_path), *model.flags, *flags)
    summary = waggle.json("status", "run")
    assert (summary["sealed"]["champion"], summary["outcomes"]["promoted"], summary["confirmation"]) == (
        8,
        8,
        "confirmed",
    )
    assert summary["promotions"] < 8 and "proved together" in result.stdout and "at the latest" in result.stderr

    note = waggle("export", "run", "--patch", "all.patch").stdout
    assert "\n8. " in note and all(f". `![{letter}](x) @all`: " in note for letter in LETTERS)
    subprocess.run([tool("git"), "apply", tmp_path / "all.patch"], cwd=tmp_path / "task/workspace", check=True)
    assert (tmp_path / "task/workspace/solve.sh").read_text() == SUM.replace("=0", "=1")


def test_a_conflict_goes_back_to_its_author_who_gets_the_champion_and_keeps_the_rest(waggle, model, tmp_path):
    mend = "edit", {"path": "solve.sh", "edits": [{"old": "A=1", "new": "A=5"}]}
    model.script = once_each(
        g1_a1=[Reply([setting(A=1, H=1), submit()])],
        g1_a2=[
            after(waggle, "promoted", Reply([setting(A=5, D=2), submit(wait=True), ("read", {"path": "solve.sh"})])),
            Reply([mend, ("evaluate", {}), submit(wait=True)]),
        ],
    )
    summary = waggle.json("run", adding_up(tmp_path), *model.flags, *PAIR)
    told = model.longest("g1-a2").results
    assert "conflict with champion" in told[1] and "line 1:\n<<<<<<< now\nA=1\n=======\nA=5\n>>>>>>> yours" in told[1]
    assert all(line in told[2].split() for line in ("A=1", "D=2", "H=1")) and "and promoted" in told[5]
    assert (summary["champion"]["score"], summary["outcomes"]["conflict"], summary["outcomes"]["promoted"]) == (8, 1, 2)


@pytest.mark.slow
def test_a_verifier_on_a_second_machine_works_ahead_on_top_of_the_first_ones_batch(waggle, model, server, tmp_path):
    cores = sorted(os.sched_getaffinity(0))[:2]
    require(len(cores) == 2, "there is only one core")
    waggle.start("serve", "worker", *as_role(server, "worker"), "--no-web")
    for core in cores:  # Verifiers on different cores count as different machines.
        pin = partial(os.sched_setaffinity, 0, {core})
        waggle.start("serve", "verifier", *as_role(server, "verifier"), "--no-web", preexec_fn=pin)
    task = adding_up(tmp_path, metric={"noisy": True})
    # The baseline is slow, and so is the first verdict, which runs it. The second does not.
    (task / "workspace/solve.sh").write_text(f"{SUM}[ $A$D != 00 ] || sleep 0.5\n")

    def second():
        eventually(lambda: waggle.events("run", "progressed"))
        return Reply([setting(D=5), submit()])

    model.script = once_each(g1_a1=[Reply([setting(A=5), submit()])], g1_a2=[second])
    summary = waggle.json("run", task, *model.flags, *PAIR, "--trim-time", 0, *as_role(server, "coordinator"))
    first, ahead = sorted(waggle.events("run", "verified"), key=lambda verdict: verdict["score"])
    ordered = next(job for job in waggle.events("run", "job_ordered") if job["against"] == first["snapshot"])
    assert summary["champion"]["score"] == 10 and first["author"] != ahead["author"]
    assert ordered["seq"] < waggle.events("run", "promoted")[0]["seq"]


def test_checkout_keeps_unsaved_work_and_can_merge_it_into_the_champion(waggle, model, tmp_path):
    def take_it_back():
        return use("checkout", snapshot=model.longest("g1-a2").results[-1].split()[-1].rstrip("."))

    model.script = once_each(
        g1_a1=[Reply([setting(A=1), submit()])],
        g1_a2=[
            after(waggle, "promoted", Reply([setting(D=2), ("checkout", {"snapshot": "champion"})])),
            take_it_back,
            Reply([("checkout", {"snapshot": "champion", "keep_edits": True}), ("evaluate", {})]),
        ],
    )
    waggle("run", adding_up(tmp_path), *model.flags, *PAIR)
    told = model.longest("g1-a2").results
    assert "unsaved edits are kept" in told[1] and "own changes on top" in told[3] and "dev score 3" in told[4]
    assert waggle.events("run", "saved")


@pytest.mark.slow
def test_a_long_verdict_does_not_hold_a_model_whose_outcome_comes_as_news(waggle, model, tmp_path):
    gate = tmp_path / "gate"
    check = f"grep -q A=0 solve.sh || until [ -e {gate}/open ]; do sleep 0.1; done"
    gate.mkdir()
    model.script = once_each(g1_a1=[Reply([setting(A=1), submit()]), lambda: (gate / "open").touch() or DONE])
    waggle("run", adding_up(tmp_path, run={"check": check, "readable": [str(gate)]}), *model.flags, *ALONE)
    assert "its verdict is under way" in model.requests[1].results[1]
    assert "Your submission" in model.requests[2].text and "and promoted" in model.requests[2].text


def test_what_the_grace_leaves_unjudged_is_reported_and_resume_judges_it(waggle, model, tmp_path):
    gate = tmp_path / "gate"
    check = f"grep -q A=0 solve.sh || until [ -e {gate}/open ]; do sleep 0.1; done"
    gate.mkdir()
    task = adding_up(tmp_path, run={"check": check, "readable": [str(gate)]})
    model.script = once_each(g1_a1=[Reply([setting(A=1), submit()])])
    process = waggle.start("run", task, *model.flags, *ALONE, "--json")
    eventually(lambda: waggle.events("run", "submitted"))
    process.send_signal(signal.SIGHUP)
    summary = json.loads(finish(process, 130).stdout)
    assert summary["sealed"] and summary["outcomes"]["unjudged"] == 1 and "unjudged" in summary["warnings"][-1]
    assert "unjudged" in waggle("board", "run").stdout

    process = waggle.start("resume", "run", "--time", "0.1s", "--grace", "1h", "--json")
    eventually(lambda: [event for event in waggle.events("run", "stopping") if event["reason"] == "time"])
    process.send_signal(signal.SIGINT)
    assert json.loads(finish(process, 130).stdout)["sealed"], "the first Ctrl-C after the time limit must seal"

    assert waggle.json("resume", "run", "--grace", 0)["outcomes"]["unjudged"] == 1
    (gate / "open").touch()
    summary = waggle.json("resume", "run", "--grace", "1m")
    assert (summary["sealed"]["champion"], summary["outcomes"]["unjudged"]) == (1, 0)


def test_a_champion_that_begins_to_time_out_is_revoked_and_later_changes_land(waggle, model, tmp_path):
    fuse = tmp_path / "fuse"
    fuse.mkdir()
    bomb = "edit", {"path": "solve.sh", "edits": [{"old": "A=0", "new": f"A=5; [ -e {fuse}/lit ] && sleep 9"}]}
    model.script = once_each(
        g1_a1=[Reply([bomb, submit(wait=True)])],
        g1_a2=[
            after(waggle, "promoted", Reply([setting(D=1)])),
            lambda: (fuse / "lit").touch() or Reply([submit(wait=True)]),
        ],
    )
    task = adding_up(tmp_path, run={"timeout": "1s", "readable": [str(fuse)]})
    summary = waggle.json("run", task, *model.flags, *PAIR)
    assert (summary["revocations"], summary["outcomes"]["revoked"], summary["sealed"]["champion"]) == (1, 1, 1)
    assert (tmp_path / "run/best/solve.sh").read_text() == SUM.replace("D=0", "D=1")
    assert "is revoked" in waggle("board", "run").stdout and "revoked" in waggle("replay", "run").stdout


@pytest.mark.slow
def test_on_a_clock_an_evaluation_has_an_interval_and_a_verdict_shows_its_progress(waggle, model, tmp_path):
    clock, judging = {"source": "wall_time", "goal": "minimize"}, {"command": None, "same_output": True}
    files = {"workspace/solve.sh": "sleep 0.3; echo 1"}
    task = make_task(tmp_path / "task", files, metric=clock, judge=judging, run={"profile": False})
    model.script = steps(
        use("write", path="solve.sh", content="echo 1"), use("evaluate"), use("submit", summary="fast")
    )
    summary = waggle.json("run", task, *model.flags, *ALONE, "--target", 0.15)
    evaluation = model.requests[2].results[1]
    assert "Gain over your starting point" in evaluation and "95% interval" in evaluation
    assert summary["confirmation"] == "confirmed" and waggle.events("run", "progressed")
    assert "given their answer" in waggle("confirm", "run").stderr
    assert ", gain +" in str(waggle("verify", task, "--candidate", "run/best").progress)


@pytest.mark.slow
def test_too_few_sealed_runs_come_with_a_command_that_measures_more(waggle, model, tmp_path):
    # The champion's third sealed score is wild, and all others are steady.
    calls = tmp_path / "calls"
    ours = "[ $WAGGLE_SPLIT$(cat $WAGGLE_STDOUT) = sealed5 ]"
    wild = f"{ours} && echo >> {calls} && [ $(wc -l < {calls}) = 3 ] && extra=100000\n"
    task = adding_up(tmp_path, judge={"cases": "true"}, metric={"noisy": True})
    (task / "judge/score.sh").write_text(wild + 'echo "{\\"score\\": $(( 10 + extra + $(cat $WAGGLE_STDOUT) ))}"')
    model.script = once_each(g1_a1=[Reply([setting(A=5), submit(wait=True)])])
    summary = waggle.json("run", task, *model.flags, *ALONE)
    assert summary["confirmation"] == "too_few_runs"
    assert (
        "too few runs to tell" in (said := waggle("export", "run", status=1).stderr) and "`waggle confirm run`" in said
    )

    assert waggle.json("confirm", "run", "--time", "1ms", status=1)["confirmation"] == "too_few_runs"
    summary = waggle.json("confirm", "run")
    assert (summary["confirmation"], summary["sealed"]["gain"]["value"]) == ("confirmed", 0.5)
    assert len(waggle.events("run", "remeasured")) < 10 and "+50.0%" in waggle("export", "run").stdout
    assert waggle.json("resume", "run")["state"] == "finished"


def test_a_failure_before_the_start_keeps_its_logs_and_frees_the_folder(waggle, tmp_path):
    waggle.swarm_env = {}  # The logs are those of the run's own processes.
    task = make_task(tmp_path / "task", run={"check": "false"})
    said = waggle.refuses("run", task, "--out", "run")
    (kept,) = (tmp_path / ".waggle/failed").iterdir()
    assert kept.name in said and (kept / "private/verifier.log").exists() and not (tmp_path / "run").exists()
    assert waggle.json("status", kept)["state"] == "failed"
