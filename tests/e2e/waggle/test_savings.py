"""`waggle savings`, on traces that the tests make."""

import json

import pytest

from tests.support.scripted_model import Reply, use
from tests.support.toy import at, make_task, write

pytestmark = pytest.mark.usefixtures("shared_swarm")


def source(number):
    return "".join(f"const value_{number}_{line} = compute({line});\n" for line in range(200))


def pi(turns, then=()):
    """Reads a file in each turn, and then makes the given calls."""
    calls = [("read", {"path": str(n)}, source(n)) for n in range(turns)] + [(*call, "ok") for call in then]
    lines = [{"type": "session"}, {"type": "message", "message": {"role": "user", "content": "Do it."}}]
    for number, (name, arguments, result) in enumerate(calls):
        block = {"type": "toolCall", "id": str(number), "name": name, "arguments": arguments}
        lines.append(
            {
                "type": "message",
                "message": {"role": "assistant", "content": [block], "usage": {"output": 50}},
            }
        )
        lines.append(
            {
                "type": "message",
                "message": {
                    "role": "toolResult",
                    "toolCallId": str(number),
                    "content": [{"type": "text", "text": result}],
                },
            }
        )
    return "".join(json.dumps(line) + "\n" for line in lines)


def test_plain_pays_for_each_token_once_as_a_write_and_then_as_reads(waggle, tmp_path):
    messages = [{"role": "system", "content": "s" * 320}, {"role": "user", "content": "u" * 320}]
    for billed in (250, 500, 750):
        usage = {"response": {"usage": {"prompt_tokens": billed, "completion_tokens": 10}}}
        messages += [
            {"role": "assistant", "content": "a" * 320, "extra": usage},
            {"role": "user", "content": "r" * 320},
        ]
    trace = write(tmp_path, {"a.traj.json": json.dumps({"messages": messages})}) / "a.traj.json"
    plain = waggle.json("savings", trace, "--price", "0,1000,10,100")["profiles"]["plain"]
    assert (plain["requests"], plain["tokens"]) == (
        3,
        {"input": 0, "cache_read": 250 + 500, "cache_write": 750, "output": 30},
    )
    assert plain["cost_usd"] == pytest.approx((750 * 10 + 750 * 100 + 30 * 1000) / 1e6)


@pytest.mark.slow
def test_a_long_trace_is_cheaper_with_the_harness_and_the_limits_of_a_replay_are_stated(waggle, tmp_path):
    trace = write(tmp_path, {"pi.jsonl": pi(90)}) / "pi.jsonl"
    profiles = waggle.json("savings", trace)["profiles"]
    assert profiles["efficiency"]["cost_usd"] < profiles["performance"]["cost_usd"] < profiles["plain"]["cost_usd"]
    saved = profiles["efficiency"]["mechanisms"]
    assert (
        profiles["performance"]["mechanisms"]["hashline"]["usd"]
        < saved["action_fusion"]["usd"]
        == 0
        < saved["observation_pack"]["usd"]
    )
    assert "cannot show the effect on quality" in waggle("savings", trace, "--harness", "efficiency").stdout


def test_an_action_that_uses_dropped_text_costs_a_whole_extra_request(waggle, tmp_path):
    def replayed(old):
        trace = write(tmp_path, {"pi.jsonl": pi(40, [("edit", {"oldText": old})])}) / "pi.jsonl"
        return waggle.json("savings", trace, "--harness", "efficiency")["profiles"]

    fresh, dropped = replayed("const value_39_99 = compute(99);"), replayed("const value_3_99 = compute(99);")
    assert [each["recalls"] for each in (fresh["efficiency"], dropped["efficiency"], dropped["plain"])] == [0, 1, 0]
    assert dropped["efficiency"]["requests"] == fresh["efficiency"]["requests"] + 1


def test_each_summary_is_billed_1500_output_tokens(waggle, tmp_path):
    write(tmp_path, {"pi.jsonl": pi(70), "compact.json": '{"version": 1, "onlineContextCompact": true}'})
    plain, compact = waggle.json("savings", "pi.jsonl", "--harness", "compact.json")["profiles"].values()
    assert compact["tokens"]["output"] - plain["tokens"]["output"] == 1500 * compact["summaries"] > 0


@pytest.mark.slow
def test_waggles_own_runs_replay_from_their_folder(waggle, model, tmp_path):
    replies = iter([use("read", path=f"{n}.js") for n in range(55)])
    win = Reply([("write", {"path": "solve.sh", "content": at(7, 4)}), ("submit", {"summary": "the top"})])
    model.script = lambda request: next(replies, win)
    task = make_task(tmp_path / "task", {f"workspace/{n}.js": source(n) for n in range(55)})
    summary = waggle.json("run", task, *model.flags, "--groups", 1, "--group-size", 1, "--target", 0, "--out", "run")
    profiles = waggle.json("savings", "run")["profiles"]
    assert profiles["plain"]["requests"] == summary["requests"]
    assert profiles["efficiency"]["cost_usd"] < profiles["plain"]["cost_usd"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (pi(1) + "{cut", "line 5: not JSON"),
        ('{"messages": [{"role": 3}]}', "messages.0.role"),
        ("", "holds no model request"),
    ],
)
def test_a_bad_trace_is_named_with_its_place(waggle, tmp_path, text, message):
    assert message in waggle.refuses("savings", write(tmp_path, {"trace": text}) / "trace")


def test_a_session_of_claude_code_is_read_with_its_replies_put_together(waggle, tmp_path):
    def line(role, *blocks, sidechain=False, **more):
        return {"type": role, "isSidechain": sidechain, "message": {"role": role, "content": list(blocks), **more}}

    usage = {"input_tokens": 3, "cache_creation_input_tokens": 997, "output_tokens": 20}
    lines = [{"type": "file-history-snapshot"}, line("user", {"type": "text", "text": "Do it."})]
    for name in "ab":
        call = {"type": "tool_use", "id": name, "name": "Read", "input": {"file_path": name}}
        lines += [
            line("assistant", {"type": "text", "text": "I read."}, id=name, usage=usage),
            line("assistant", call, id=name, usage=usage),
            line("assistant", {"type": "text", "text": "A helper."}, sidechain=True, usage=usage),
            line("user", {"type": "tool_result", "tool_use_id": name, "content": source(name)}),
        ]
    write(tmp_path, {"session.jsonl": "\n".join(map(json.dumps, lines))})
    plain = waggle.json("savings", "session.jsonl")["profiles"]["plain"]
    assert (plain["requests"], plain["tokens"]["output"]) == (2, 40) and plain["parts_usd"]["results"] > 0
    assert sum(plain["parts_usd"].values()) == pytest.approx(plain["cost_usd"], rel=0.01)


def test_an_edit_by_anchor_of_a_file_that_was_dropped_costs_a_recall_too(waggle, tmp_path):
    edit = "edit", {"path": "3", "edits": [{"start": "9:abcd", "text": "x"}]}
    write(tmp_path, {"pi.jsonl": pi(40, [edit])})
    assert waggle.json("savings", "pi.jsonl", "--harness", "efficiency")["profiles"]["efficiency"]["recalls"] == 1
