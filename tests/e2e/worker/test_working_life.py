"""What a model agent is told of its situation, and the tools with which it works, shares and retires."""

import re
import time

import pytest

from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import at, make_task, write
from worker.agents.situation import LAST_CALL

pytestmark = pytest.mark.usefixtures("shared_swarm")
ALONE = ("--groups", 1, "--group-size", 1, "--out", "run")
RETIRE = use("retire", note="nothing is left")


def put(x, y, **more):
    return "write", {"path": "solve.sh", "content": at(x, y), **more}


def test_an_agent_is_reminded_of_its_gain_and_retires_without_an_idle_turn(waggle, model, tmp_path):
    model.script = steps(Reply([put(7, 4, then="evaluate")]), RETIRE, use("submit", summary="top", wait=False), RETIRE)
    result = waggle("run", make_task(tmp_path / "task"), *model.flags, *ALONE)
    summary = waggle.json("status", "run")
    assert "is not submitted" in model.requests[2].results[-1]
    assert (summary["requests"], summary["promotions"], summary["stopped_by"]) == (4, 1, "exhausted")
    assert summary["warnings"] == [] and "g1-a1 retired: nothing is left" in result.stderr
    assert "Retiring. nothing is left" in waggle("board", "run").stdout


def test_then_submits_only_a_gain_and_a_half_made_change_is_not_submitted(waggle, model, tmp_path):
    stale = "edit", {"path": "solve.sh", "edits": [{"old": "X=1", "new": "X=9"}]}
    model.script = steps(
        Reply([put(0, 0, then="submit: downhill")]),
        Reply([put(6, 4), stale, put(6, 3, then="submit: half")]),
        *[None] * 2,
        Reply([put(7, 4, then="submit: the top")]),
        Reply([("diff", {"old": "baseline", "new": "champion", "path": "."}), ("diff", {})]),
        None,
        RETIRE,
    )
    summary = waggle.json("run", make_task(tmp_path / "task"), *model.flags, *ALONE)
    results = model.requests[-1].results
    assert "Not submitted" in results[0] and "an edit before it failed" in results[3] and "and promoted" in results[4]
    assert (summary["submissions"], summary["changes"][0]["summary"]) == (1, "the top")
    assert "-X=1  # tune: 0..9\n-Y=1" in results[5] and "+X=7" in results[5] and results[6] == "No difference."


def test_the_warning_comes_while_there_is_money_to_submit_and_leaves_the_cache_alone(waggle, model, tmp_path):
    def script(request):
        if LAST_CALL in request.text and "and promoted" not in request.text:
            return Reply([put(7, 4), ("submit", {"summary": "just in time"})])
        return use("bash", command="seq 300")

    model.script = script
    flags = ("--price", "3,15", "--budget", 0.6, "--harness", "plain")
    summary = waggle.json("run", make_task(tmp_path / "task"), *model.flags, *ALONE, *flags)
    assert (summary["stopped_by"], summary["promotions"]) == ("budget", 1)
    warned = [request for request in model.requests if LAST_CALL in request.text]
    assert 1 <= len(warned) <= 4 < len(model.requests) - 8
    first, last = model.requests[0], model.requests[-1]
    assert re.search(r"has left: \w+; \$0.60 for 1 agent. Any gain can be proved.*A verdict takes", first.items[1][2])
    assert "has left" not in first.items[0][2] and 3 <= last.text.count("has left") <= 5
    assert all(last.items[: len(request.items)] == request.items for request in model.requests)


@pytest.mark.slow
def test_an_agent_that_waits_for_a_command_is_woken_before_the_time_is_up(waggle, model, tmp_path):
    model.script = steps(
        use("bash", command="sleep 299", background=True),
        use("wait"),
        Reply([put(7, 4), ("submit", {"summary": "just in time"})]),
        None,
        RETIRE,
    )
    summary = waggle.json("run", make_task(tmp_path / "task"), *model.flags, *ALONE, "--time", "20s")
    assert LAST_CALL in model.requests[2].items[-1][2] and summary["promotions"] == 1


def test_commands_run_long_or_in_the_background_and_cut_output_can_be_read_on(waggle, model, tmp_path):
    def script(request):
        if request.turn == 0:
            return use("bash", command="echo begun; until [ -e go ]; do sleep 0.1; done; echo found", background=True)
        if request.turn == 1 or (request.turn < 99 and "begun" not in "".join(request.results).replace("o begun", "")):
            return use("wait", seconds=0.3)
        return next(story)(request)

    def read_on(request):
        handle, line = re.search(r"read (obs://\w+) with line=(\d+)", request.results[-1]).groups()
        return use("read", path=handle, line=int(line), count=3)

    sleepers = [("bash", {"command": "sleep 299", "background": True})] * 4
    story = iter(
        [
            lambda _: Reply([*sleepers, ("wait", {"stop": 2}), ("bash", {"command": "sleep 9", "timeout": 0.2})]),
            lambda _: use("bash", command="seq 9000"),
            read_on,
            lambda _: Reply([("bash", {"command": "(sleep 1; touch go)", "background": True})]),
            *[lambda request: RETIRE if "printed:\nfound" in request.text else Reply(text="I wait.")] * 3,
        ]
    )
    model.script = script
    waggle("run", make_task(tmp_path / "task"), *model.flags, *ALONE)
    last = model.requests[-1]
    refused, stopped, timed_out, cut, rest, _ = last.results[-6:]
    assert "is still running, and printed:\nbegun" in last.text and "has ended, and printed:\nfound" in last.text
    assert "4 commands are running already" in refused and "command 2 (`sleep 299`) was stopped" in stopped
    assert "ran past its time limit of 0.2s" in timed_out
    assert "\n1021\n10" in cut and "\n1023\n" not in cut and rest.startswith("1022\n1023\n")


def test_a_helper_script_reaches_another_group_and_enters_no_patch(waggle, model, tmp_path):
    script = "write", {"path": ".waggle/search.sh", "content": "echo the top is at 7 4"}
    share = "post", {"kind": "note", "text": "a search", "files": [".waggle/search.sh"]}
    giver = steps(Reply([script, share]), None, RETIRE)

    def taker(request):
        if not (offer := re.search(r"`take` (\w+) for search.sh", request.text)):
            time.sleep(0.2)
            return use("glob", pattern="*")
        if "Took" in request.text:
            return RETIRE
        run = "bash", {"command": f"sh .waggle/{offer[1]}/search.sh"}
        return Reply([("take", {"id": offer[1]}), run, put(7, 4, then="submit")])

    model.script = lambda request: (giver if request.agent == "g1-a1" else taker)(request)
    task = make_task(tmp_path / "task", editable=["**/*.sh"])
    summary = waggle.json("run", task, *model.flags, "--groups", 2, "--group-size", 1, "--out", "run")
    assert model.longest("g2-a1").results[-2] == "the top is at 7 4" and summary["promotions"] == 1
    assert [path.name for path in (tmp_path / "run/best").rglob("*")] == ["solve.sh"]


def test_a_handle_says_that_its_file_has_changed(waggle, model, tmp_path):
    def script(request):
        if request.turn == 0:
            return use("read", path="notes.txt")
        if not (packed := re.search(r"lines; read (obs://\w+)", request.results[0])):
            return use("glob", pattern="*.sh")
        recall = "read", {"path": packed[1], "count": 1}
        is_done = "old text" in request.text
        return RETIRE if is_done else Reply([recall, ("bash", {"command": "echo >> notes.txt"}), recall])

    model.script = script
    profile = write(tmp_path, {"eager.toml": "pack_in_batches = false"}) / "eager.toml"
    task = make_task(tmp_path / "task", {"workspace/notes.txt": "a note\n" * 200})
    waggle("run", task, *model.flags, *ALONE, "--harness", profile)
    before, _, after = model.requests[-1].results[-3:]
    assert after == f"[This is old text: notes.txt has changed since. Read the file itself.]\n{before}"


def test_the_first_message_names_the_editable_files_however_many_others_there_are(waggle, model, tmp_path):
    model.script = steps(use("grep", pattern="needle", glob="*.txt"), RETIRE)
    files = {f"workspace/docs/{n}.txt": "needle" * (n == 7) for n in range(99)}
    summary = waggle.json("run", make_task(tmp_path / "task", files, judge={"fresh_data": True}), *model.flags, *ALONE)
    assert "solve.sh (3). Others: docs/\n" in model.requests[0].text
    assert model.requests[1].results[0].startswith("docs/7.txt\n")
    assert summary["held_out"] and "nothing is held out" not in waggle("status", "run").stdout
