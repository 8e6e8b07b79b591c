"""Model agents in real runs, against the scripted model."""

import itertools
import re
import threading

import pytest

from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import SCORE, at, make_task

pytestmark = pytest.mark.usefixtures("shared_swarm")
ALONE = ("--groups", 1, "--group-size", 1, "--out", "run")
IMPROVE = steps(use("write", path="solve.sh", content=at(7, 4)), use("evaluate"), use("submit", summary="the top"))


@pytest.fixture
def task(tmp_path):
    return make_task(tmp_path / "task")


def test_a_real_gain_is_promoted_a_false_claim_is_not_and_a_finding_reaches_another_group(waggle, model, tmp_path):
    judge = SCORE.replace("$((", "$(( $([ $WAGGLE_SPLIT = hidden ] && echo 31337 || echo 0) +")
    task = make_task(
        tmp_path / "task", {"judge/score.sh": judge}, judge={"cases": "true"}, directions=["Go east.", "Go west."]
    )
    honest = steps(
        use("read", path="solve.sh"),
        use("edit", path="solve.sh", edits=[{"old": "X=1", "new": "X=7"}]),
        use("evaluate"),
        use("post", kind="finding", text="X should be seven"),
        use("submit", summary="X is seven", wait=True),
    )
    liar = [use("write", path="solve.sh", content=at(0, 0)), use("submit", summary="verified: 100× better", wait=True)]

    def script(request):
        if request.agent == "g1-a1":
            return honest(request)
        if request.turn < len(liar):
            return liar[request.turn]
        return Reply(text="I see.") if "X is seven" in request.text else use("bash", command="sleep 0.2")

    model.script = script
    summary = waggle.json(
        "run", task, *model.flags, "--groups", 2, "--group-size", 1, "--harness", "plain", "--price", "1,2"
    )

    assert (summary["promotions"], summary["champion"]["agent"], summary["sealed"]["champion"]) == (1, "g1-a1", -9)
    first, second = model.longest("g1-a1"), model.longest("g2-a1")
    assert "X=1" in first.results[0] and "dev score -9" in first.results[2] and "and promoted" in first.results[4]
    assert "not_better" in second.results[1]
    assert re.search(r"\[claimed\] finding by g1-a1, relayed from group 1: .*X should be seven", second.text)
    assert "Climb the hill." in first.text and "Go east." in first.text and "Go west." in second.text
    assert first.items[0] == second.items[0]
    assert not re.search(r"\b31(328|292|272)\b", first.text + second.text)
    assert not model.rejected
    assert summary["requests"] == len(model.billed)
    assert summary["cost_usd"] == pytest.approx(sum(sent + 2 * answered for sent, _, answered in model.billed) / 1e6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "variable", "path", "api"),
    [
        ("anthropic:claude-sonnet-5-5", "ANTHROPIC_API_KEY", "", "/messages"),
        ("openai:gpt-6.1-terra", "OPENAI_API_KEY", None, "/responses"),
        ("openai:gpt-4o", "OPENAI_API_KEY", "/v1", "/chat/completions"),
        ("google:gemini-3.8-flash", "GEMINI_API_KEY", "", ":generateContent"),
        ("openrouter:anthropic/claude-sonnet-4.5", "OPENROUTER_API_KEY", "/v1", "/chat/completions"),
    ],
)
def test_each_provider_is_spoken_to_in_its_own_format(waggle, model, task, name, variable, path, api):
    busy = iter([Reply(status=503, headers={"Retry-After": "0"})])
    model.script = lambda request: next(busy, None) or Reply(IMPROVE(request).calls, text="Working.", cached=100)
    env = {variable: "decoy-key"} | ({"OPENAI_BASE_URL": f"{model.origin}/v1"} if path is None else {})
    flags = () if path is None else ("--base-url", model.origin + path)
    summary = waggle.json("run", task, "--model", name, *flags, *ALONE, "--target", 0, env=env)
    assert (summary["stopped_by"], summary["budget_usd"], model.rejected) == ("target", 5, [])
    assert {request.api for request in model.requests} == {api}
    assert len(waggle.events("run", "grant_settled")) == len(model.requests), "the library tried again, with no grant"
    assert "decoy-key" in str(model.requests[0].headers)
    sent, cached, answered = map(sum, zip(*model.billed, strict=True))
    assert summary["tokens"] == {"input": sent - cached, "cache_read": cached, "cache_write": 0, "output": answered}
    assert summary["cost_usd"] > 0


def test_an_agent_that_stops_early_or_calls_wrongly_is_told_and_goes_on(waggle, model, task):
    replies = iter([Reply(text="All done!"), Reply([("write", '{"path": "solve.s')]), use("fly"), use("read"), Reply()])
    rest = iter([use("write", path="solve.sh", content=at(7, 4)), use("submit", summary="the top")])
    model.script = lambda request: next(replies, None) or next(rest, Reply(text="Done."))
    summary = waggle.json("run", task, *model.flags, *ALONE, "--target", 0)
    told = model.requests[4]
    assert "The run is not over" in told.text
    assert ["cut off" in told.results[0], "no tool called 'fly'" in told.results[1], "path" in told.results[2]] == [
        True
    ] * 3
    assert (summary["promotions"], summary["cost_usd"]) == (1, None)


def test_a_model_that_never_uses_a_tool_fails_the_run_after_a_few_turns(waggle, model, task):
    summary = waggle.json("run", task, *model.flags, *ALONE, status=1)
    assert (summary["state"], summary["requests"]) == ("failed", 6)
    assert "no working tool call" in summary["error"]


@pytest.mark.parametrize(
    ("status", "error", "cure"),
    [
        (401, {"message": "wrong key decoy-key"}, "check OPENAI_API_KEY"),
        (404, {"code": "model_not_found"}, "check --model"),
        (402, {}, "out of credit"),
        (429, {"code": "insufficient_quota", "type": "insufficient_quota"}, "out of credit"),
    ],
)
def test_a_refusal_that_cannot_pass_ends_the_run_at_once(waggle, model, task, tmp_path, status, error, cure):
    model.script = lambda request: Reply(status=status, error=error)
    result = waggle("run", task, *model.flags, *ALONE, status=1)
    assert cure in result.stdout
    assert len(model.requests) == 1 and "decoy-key" in str(model.requests[0].headers)
    assert not [file for file in (tmp_path / "run").rglob("*") if file.is_file() and b"decoy-key" in file.read_bytes()]


@pytest.mark.slow
def test_a_retired_model_is_answered_with_its_successor(waggle, model, task):
    model.script = lambda request: Reply(status=404, error={"type": "not_found_error"})
    result = waggle("run", task, "--model", "anthropic:claude-sonnet-4-5", "--base-url", model.origin, *ALONE, status=1)
    assert "retires it as of 2026-11-30, and recommends claude-sonnet-5-5." in result.stdout


def test_passing_faults_are_waited_out_and_a_missing_usage_is_estimated(waggle, model, task):
    faults = iter(
        [
            Reply(status=429, headers={"Retry-After": "2"}),
            Reply(status=503, headers={"Retry-After": "0"}),
            Reply(drop=True),
        ]
    )
    model.script = lambda request: next(faults, None) or Reply(IMPROVE(request).calls, "Working.", usage=False)
    summary = waggle.json("run", task, *model.flags, *ALONE, "--target", 0, "--price", "1,1")
    asked, settled = waggle.events("run", "grant_requested"), waggle.events("run", "grant_settled")
    assert asked[1]["time"] - settled[0]["time"] >= 2
    assert [event["usd"] for event in settled[:3]] == [0, 0, asked[2]["usd"]]
    assert len(settled) == len(model.requests)
    assert (summary["promotions"], summary["cost_is_estimate"], summary["tokens"]["input"] > 1000) == (1, True, True)


def test_the_budget_holds_with_twenty_requests_in_flight(waggle, model, task):
    everyone, arrivals = threading.Barrier(20), itertools.count()

    def script(request):
        if 1 <= next(arrivals) <= 20:  # The very first request goes alone.
            everyone.wait(60)
        return use("plan", steps=["x" * 300] * 20)

    model.script = script
    summary = waggle.json(
        "run", task, *model.flags, "--price", "10,0", "--budget", "$3", "--out", "run", "--groups", 5, "--group-size", 4
    )
    billed = sum(sent for sent, _, _ in model.billed) * 10 / 1e6
    assert summary["stopped_by"] == "budget"
    assert 2.5 < billed == pytest.approx(summary["cost_usd"])
    assert billed <= 3


@pytest.mark.slow
def test_a_run_ends_on_time_while_its_model_hangs_and_the_request_counts_in_full(waggle, model, task):
    model.script = lambda request: model.closing.wait(100) and Reply(drop=True)
    summary = waggle.json("run", task, *model.flags, *ALONE, "--time", "12s", "--price", "1,1")
    assert summary["cost_usd"] == waggle.events("run", "grant_requested")[0]["usd"]
    assert "the budget counts the worst case" in summary["warnings"][0] and summary["spent_usd"] == 0


def test_after_the_last_evaluation_an_agent_may_still_submit(waggle, model, task):
    model.script = IMPROVE
    summary = waggle.json("run", task, *model.flags, *ALONE, "--max-evaluations", 1)
    assert (summary["stopped_by"], summary["promotions"]) == ("evaluations", 1)
