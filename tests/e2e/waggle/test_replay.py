"""A run's folder gives back every moment of the run."""

import copy
import json
import shutil

import anyio
import msgspec
import pytest

from evidence_board.disk.run_folder import RunFolder
from evidence_board.fold.dispatch import fold
from evidence_board.results.summary import summarize
from tests.support.command import as_role, eventually, finish, slow
from tests.support.scripted_model import steps, use
from tests.support.toy import at, make_task
from waggle.runs.follow import follow_run
from waggle.runs.locate import Remote


@pytest.mark.parametrize("agents", [*slow("tuners"), "model"])
def test_the_replay_of_every_prefix_is_the_state_that_the_live_run_had_there(
    waggle, model, tmp_path, tmp_path_factory, server, agents
):
    def script(request):
        group = int(request.agent[1])
        climb = use("write", path="solve.sh", content=at(3 + 2 * group, 4), then="evaluate")
        return steps(climb, use("post", kind="finding", text=f"x {group}"), use("submit", summary="up"))(request)

    model.script = script
    flags = (*model.flags, "--price", "1,2") if agents == "model" else ("--max-evaluations", 25)
    swarm = ("--groups", 2, "--group-size", 2, *as_role(server, "coordinator"), "--out", "run", "--json")
    process = waggle.start("run", make_task(tmp_path / "task"), *flags, *swarm)
    run, live = eventually(waggle.events)[0]["run"], []

    def listen(state, event):
        # Nothing can happen before the roles are served, so all the rest is seen as it happens.
        if not live:
            for role in ("worker", "verifier"):
                waggle.start("serve", role, *as_role(server, role), "--no-web")
        live.append(copy.deepcopy(state))

    anyio.run(follow_run, Remote(server.access("worker"), run), listen)
    summary = json.loads(finish(process).stdout)
    folder = tmp_path_factory.mktemp("elsewhere")
    shutil.copy(tmp_path / "run/events.jsonl", folder)
    events = list(RunFolder(folder).events())

    assert len(events) == len(live) and summary["promotions"] and waggle.events("run", "relayed")
    for length, state in enumerate(live, start=1):
        assert fold(events[:length]) == state
    for length in (1, len(live) // 2, waggle.events("run", "promoted")[0]["seq"]):
        expected = json.loads(msgspec.json.encode(summarize(live[length - 1])))
        assert waggle.json("replay", folder, "--at", length) == expected
    assert waggle.json("replay", folder) == summary


def test_an_agents_replay_is_exactly_what_its_model_was_sent(waggle, recorded, copied):
    requests = [request for request in recorded[1].requests if request.agent == "g1-a1"]
    turns = waggle.json("replay", copied, "--agent", "g1-a1")["turns"]
    assert len(turns) >= 4
    for turn, request in zip(turns, requests, strict=False):
        replayed = [part for item in turn["sent"] for part in (item["text"], *item.get("calls", ()))]
        texts = [json.loads(part["arguments"]) if isinstance(part, dict) else part for part in replayed if part]
        assert texts == [json.loads(text) if kind == "call" else text for kind, _, text in request.items if text]
    assert [turn["reply"]["calls"][0]["name"] for turn in turns[:4]] == ["post", "write", "evaluate", "submit"]
    assert [tool["name"] for tool in turns[0]["tools"]] == [t["function"]["name"] for t in requests[0].body["tools"]]

    text = waggle("replay", copied, "--agent", "g1-a1", "--at", turns[1]["seq"]).stdout
    assert "Turn 2" in text and "Turn 3" not in text and "Answered, call of write" in text
    assert "g1-a1" in waggle.refuses("replay", copied, "--agent", "g1-a2")


def test_the_story_and_the_boards_stop_at_the_event_asked_for(waggle, copied):
    promotion = waggle.events(copied, "promoted")[0]["seq"]
    for command, mark in (("replay", "promoted "), ("board", "[verified] promotion")):
        assert mark not in waggle(command, copied, "--at", promotion - 1).stdout
        assert mark in waggle(command, copied, "--at", promotion).stdout
        assert "so this is its end" in waggle(command, copied, "--at", 10**6).stderr
        assert "from 1" in waggle.refuses(command, copied, "--at", 0)


@pytest.mark.parametrize("command", ["replay", "board", "report", "watch"])
def test_a_cut_off_last_line_is_passed_over_and_other_damage_is_named(waggle, copied, command):
    log = copied / "events.jsonl"
    lines = log.read_bytes().splitlines(keepends=True)
    log.write_bytes(b"".join(lines)[:-30])
    assert waggle(command, copied).stderr.count("was cut off, and is passed over") == 1
    log.write_bytes(b"".join([*lines[:2], lines[2][:30] + b"\n", *lines[3:]]))
    assert "line 3 of" in waggle.refuses(command, copied)
    log.write_bytes(b"".join(lines).replace(b'"format":1', b'"format":2', 1))
    assert "has format 2, and this Waggle reads 1; upgrade" in waggle.refuses(command, copied)
    log.write_bytes(b"")
    assert "does not begin with" in waggle.refuses(command, copied)
