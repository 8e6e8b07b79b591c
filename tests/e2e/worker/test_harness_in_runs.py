"""The harness in real runs, against the scripted model."""

import itertools
import json
import re

import pytest

from evidence_board import events as ev
from evidence_board.disk.run_folder import RunFolder
from evidence_board.transcripts import read_turn
from tests.support.scripted_model import Reply, use
from tests.support.toy import at, make_task, write

pytestmark = pytest.mark.usefixtures("shared_swarm")
ALONE = ("--groups", 1, "--group-size", 1, "--out", "run", "--target", 0)
WIN = Reply([("write", {"path": "solve.sh", "content": at(7, 4)}), ("submit", {"summary": "the top"})])


def play(model, story):
    """`story` is a generator that yields replies, and is sent the request that follows each."""
    next(story)

    def script(request):
        if "Call no tool" in request.items[-1][2]:
            return Reply(text="My summary.")
        try:
            return story.send(request)
        except StopIteration:
            return WIN

    model.script = script


def test_an_anchored_edit_and_its_command_take_one_turn_and_a_failed_edit_runs_nothing(waggle, model, tmp_path):
    seen = []

    def story():
        yield
        request = yield use("read", path="solve.sh")
        x, y = re.findall(r"^\d:[a-z]{4}", request.results[-1], re.MULTILINE)[:2]
        for reply in (
            use("bash", command="chmod +x solve.sh"),
            use("edit", path="solve.sh", edits=[{"start": x, "text": "X=7"}], then="evaluate"),
            use("edit", path="solve.sh", edits=[{"start": y, "text": "Y=2"}], then="sed -i s/Y=2/Y=3/ solve.sh"),
            use("edit", path="solve.sh", edits=[{"start": y, "text": "Y=4"}], then="touch ran"),
        ):
            request = yield reply
            seen.append(request.results[-1])
        (fresh,) = re.findall(r"^2:[a-z]{4}", seen[-1], re.MULTILINE)
        for reply in (
            use(
                "edit",
                path="solve.sh",
                edits=[{"start": fresh, "text": "Y=4"}],
                then="ls; ./solve.sh && cat $WAGGLE_OUTPUT/*",
            ),
            use("grep", pattern="Y=4"),
            use("write", path="solve.sh", content="1:abcd|X=7", then="ls"),
        ):
            seen.append((yield reply).results[-1])

    play(model, story())
    flags = *model.flags, *ALONE, "--price", "3,15,0.3,3.75", "--harness", "performance"
    summary = waggle.json("run", make_task(tmp_path / "task"), *flags)
    assert seen[1].startswith("Edited") and "dev score -9" in seen[1]
    assert seen.pop(2).startswith("Edited")
    assert "line 2 is not as you saw it" in seen[2]
    assert seen[3].endswith("Then:\nsolve.sh\n7 4")
    assert re.fullmatch(r"solve.sh\n2:[a-z]{4}\|Y=4", seen[4])
    assert "has anchors in it" in seen[5] and "solve.sh" not in seen[5]
    assert summary["saved"]["action_fusion"]["usd"] > 0
    assert summary["cost_per_promotion_usd"] == summary["cost_usd"]
    assert summary["plain_cost_usd"] > summary["spent_usd"]
    (line,) = re.findall("^Saved .*", waggle("status", "run").stdout, re.MULTILINE)
    assert f"against ${summary['plain_cost_usd']:.2f}"[:-1] in line and "estimated by" in line
    brief = waggle("replay", "run", "--agent", "g1-a1", "--brief").stdout.splitlines()
    assert len(brief) == summary["requests"]
    assert re.search(r"edit solve.sh, then evaluate → Snapshot \w+: dev score -9$", brief[2])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "path"),
    [("openai:scripted", "/v1"), ("openai:gpt-6.1-terra", None), ("anthropic:claude-sonnet-5-5", "")],
    ids=["chat completions", "responses", "messages"],
)
def test_an_agent_takes_300_turns_through_packing_and_compaction(waggle, model, tmp_path, name, path):
    files = {f"workspace/notes/{n}": "".join(f"note {n}, line {line}\n" for line in range(150)) for n in range(30)}
    recalled = []

    def story():
        request = yield
        for turn in range(300):
            packed = re.search(r"\[packed: \d+ lines; read (obs://\w+)\]", request.text)
            if turn % 50 == 49:
                request = yield use("plan", steps=[f"step {turn}", "the last step"])
            elif packed and not recalled:
                request = yield use("read", path=packed[1])
                recalled.append(request.results[-1])
            else:
                calls = [
                    ("read", {"path": f"notes/{turn % 30}"})
                    if turn % 3
                    else ("bash", {"command": "seq -f 'line %g' 400"}),
                    ("write", {"path": "draft", "content": f"{turn} " * 400}),
                ]
                request = yield Reply(calls, text=f"Turn {turn}. " + "I am thinking. " * 30)

    play(model, story())
    model.window = 40_000
    env = {"OPENAI_API_KEY": "decoy-key", "OPENAI_BASE_URL": f"{model.origin}/v1"} if path is None else None
    flags = (
        "--model",
        name,
        "--price",
        "3,15,0.3,3.75",
        "--budget",
        100,
        *(() if path is None else ("--base-url", model.origin + path)),
    )
    profile = write(tmp_path, {"profile.toml": "context_window = 40000\nhashline = true"}) / "profile.toml"
    summary = waggle.json("run", make_task(tmp_path / "task", files), *flags, *ALONE, "--harness", profile, env=env)

    assert (summary["stopped_by"], model.rejected) == ("target", [])
    purposes = [event["purpose"] for event in waggle.events("run", "grant_settled")]
    assert purposes.count("agent") > 300 and "compaction" in purposes
    assert "line 149" in recalled[0] and "old text" not in recalled[0]
    last = model.requests[-1]
    assert all(part in last.text for part in ("Climb the hill.", "My summary.", "the last step", "The champion is"))
    assert len({json.dumps([request.items[:2], request.body["tools"]]) for request in model.requests}) == 1
    grown = sum(two.items[: len(one.items)] == one.items for one, two in itertools.pairwise(model.requests))
    assert grown > 0.6 * len(model.requests)
    assert min(summary["saved"][part]["tokens"] for part in ("observation_pack", "online_context_compact")) > 0
    if name.startswith("anthropic"):
        assert '"cache_control": {' in json.dumps(last.body)
    if path is None:
        assert last.body["prompt_cache_key"] == f"{summary['run']}-0"

    # The transcripts hold every request, exactly.
    folder, context = RunFolder(tmp_path / "run"), []
    bills = [event for event in folder.events() if isinstance(event, ev.GrantSettled)]
    for bill, request in zip(bills, model.requests, strict=True):
        turn = read_turn(folder.objects.get_files(bill.transcript))
        sent = [*context[: turn.kept], *turn.sent]
        assert [item.text for item in sent if item.text] == [
            text for kind, _, text in request.items if text and kind != "call"
        ]
        context = sent if turn.purpose == "agent" else context


def test_the_scripted_server_rejects_what_the_real_ones_reject(model):
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "x", "input": {}}]}
    marked = {"role": "user", "content": [{"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}] * 5}
    chat = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"arguments": "{}"}}]}
    model.window = 1000
    for path, body in [
        ("/messages", {"messages": [call, {"role": "user", "content": "next"}]}),
        ("/chat/completions", {"messages": [chat]}),
        ("/responses", {"input": [{"type": "function_call", "call_id": "1", "arguments": "{}"}]}),
        ("/messages", {"messages": [marked]}),
        ("/messages", {"messages": [{"role": "user", "content": "x" * 5000}]}),
    ]:
        assert model._answer(path, body, {})[0].status == 400


def reads(turns):
    yield
    for turn in range(turns):
        yield use("bash", command=f"seq {turn}000 {turn}900")


@pytest.mark.parametrize("harness", ["plain", "efficiency"])
def test_an_agent_goes_on_after_its_context_overflows(waggle, model, tmp_path, harness):
    play(model, reads(20))
    model.window = 6000
    summary = waggle.json("run", make_task(tmp_path / "task"), *model.flags, *ALONE, "--harness", harness)
    assert summary["promotions"] == 1
    assert model.rejected and all("maximum context length" in message for message in model.rejected)
    assert "Your earlier turns are in obs://" in model.requests[-1].text


def test_a_server_that_silently_truncates_is_noticed(waggle, model, tmp_path):
    play(model, reads(20))
    model.counts_at_most = 6000
    waggle("run", make_task(tmp_path / "task"), *model.flags, *ALONE, "--harness", "plain")
    assert max(request.tokens for request in model.requests) < 12_000


def test_a_model_with_a_small_limit_on_its_reply_is_asked_for_less(waggle, model, tmp_path):
    refusal = Reply(status=400, error={"message": "max_tokens is too large: this model supports at most 4096"})
    model.script = lambda request: WIN if request.room <= 4096 else refusal
    assert waggle.json("run", make_task(tmp_path / "task"), *model.flags, *ALONE)["promotions"] == 1


def test_the_reducers_model_is_billed_under_its_purpose_and_no_key_is_kept(waggle, model, tmp_path):
    make = "all:\n\t@seq 5000; echo the real error; seq 5000; false\n"
    story = iter([Reply([("bash", {"command": "make"})], text="My key is decoy-key-1234.")])
    receipt = Reply(text=json.dumps({"summary": "It failed.", "quotes": ["the real error"]}))
    model.script = lambda request: receipt if request.body["model"] == "small" else next(story, WIN)
    flags = ("--reducer-model", "openai:small", "--price", "10,10", "--price", "openai:small=1,1")
    task = make_task(tmp_path / "task", {"workspace/Makefile": make})
    waggle("run", task, *model.flags, *flags, *ALONE, env={"OPENAI_API_KEY": "decoy-key-1234"})
    assert model.requests[2].results[0].endswith("5001: the real error\n[the command exited with status 2]")
    bill = waggle.events("run", "grant_settled")[1]
    assert (bill["purpose"], bill["usd"]) == ("reducer", pytest.approx(sum(bill["tokens"].values()) / 1e6))
    stored = b"".join(file.read_bytes() for file in (tmp_path / "run").rglob("*") if file.is_file())
    assert b"My key is [key]." in stored and b"decoy-key-1234" not in stored
