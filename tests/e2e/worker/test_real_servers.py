"""What a user sees of a server's limits and faults: in `doctor`, before a run, and in its summary."""

import re
import time

import pytest

from tests.support.asking import at_first
from tests.support.scripted_model import Reply, steps, use
from tests.support.toy import at, make_task

ALONE = ("--groups", 1, "--group-size", 1, "--out", "run")
IMPROVE = steps(use("write", path="solve.sh", content=at(7, 4)), use("submit", summary="the top"))
ADD = use("add", numbers=[2, 3])
OLLAMA = {"/api/ps": {"models": [{"name": "scripted:latest", "context_length": 8192}]}}


@pytest.fixture
def task(tmp_path):
    return make_task(tmp_path / "task")


def test_doctor_tries_a_model_for_a_few_cents(waggle, model):
    model.script = steps(ADD, Reply(text="5", cached=500))
    found = waggle.json("doctor", "--model", "anthropic:claude-sonnet-5-5", "--base-url", model.origin)
    checks = ("key", "tools", "second-turn", "streaming", "usage", "caching", "price", "context")
    assert [found[name] for name in checks if not found[name]["ok"]] == [] and len(model.requests) == 2
    assert 0 < float(found["cost"]["detail"].rpartition("$")[2]) < 0.05


@pytest.mark.parametrize(
    ("replies", "status", "cures"),
    [
        ([Reply(status=503, headers={"Retry-After": 0}), ADD, Reply(text="5")], 0, {}),
        ([Reply(status=401)], 2, {"key": "check OPENAI_API_KEY"}),
        ([Reply(status=400, error={"message": "no tools here"})], 2, {"tools": "a model that can call tools"}),
        ([Reply(text="Five."), Reply(text="Five!")], 2, {"tools": "called no tool"}),
        ([ADD, Reply(status=400, error={"message": "odd history"})], 2, {"second-turn": "odd history"}),
        (
            [Reply(ADD.calls, usage=False), Reply(text="5")],
            0,
            {"usage": "estimates", "caching": "none seen", "price": "--price", "context": "OLLAMA_CONTEXT_LENGTH"},
        ),
    ],
)
def test_doctor_names_the_cure_for_what_fails(waggle, model, replies, status, cures):
    model.script, model.pages = at_first(*replies, then=None), OLLAMA
    found = waggle.json("doctor", *model.flags, status=status)
    assert all(cure in found[name]["detail"] and not found[name]["ok"] for name, cure in cures.items()), found


def test_doctor_sends_nothing_unasked_or_beyond_its_budget(waggle, model):
    waggle("doctor", env={"WAGGLE_MODEL": "openai:scripted", "WAGGLE_BASE_URL": model.origin})
    assert "give --budget" in waggle("doctor", *model.flags, "--price", "150,600", status=2).stdout
    assert not model.requests


def test_a_hosted_lead_directs_local_agents_and_no_secret_is_logged(waggle, model, task, tmp_path):
    opening = use("answer", assessment="Begin.", directions=[{"group": 1, "direction": "Go north."}])
    model.script, model.pages = (lambda request: opening if request.api == "/responses" else IMPROVE(request)), OLLAMA
    result = waggle(
        *("run", task, *ALONE, "--target", 0, "--model", "openai:scripted", "--price", "0,0"),
        *("--base-url", f"agents={model.origin}/v1?code=secret-in-a-query", "--header", "X-Gate: secret-in-a-header"),
        *("--lead-model", "openai:gpt-6.1-terra", "--effort", "lead=high"),
        env={
            "OPENAI_API_KEY": "secret-hosted",
            "OPENAI_BASE_URL": f"{model.origin}/v1",
            "WAGGLE_AGENTS_API_KEY": "secret-local",
        },
    )
    seen = {request.api: f"{request.path} {request.headers} {request.body}" for request in model.requests}
    signs = ("secret-hosted", "'effort': 'high'", "secret-local", "secret-in-a-query", "secret-in-a-header")
    assert [sign in seen["/responses"] for sign in signs] == [True, True, False, False, False]
    assert [sign in seen["/chat/completions"] for sign in signs] == [False, False, True, True, True]
    assert not [file for file in (tmp_path / "run").rglob("*") if file.is_file() and b"secret-" in file.read_bytes()]
    assert "Price of openai:scripted: $0 in and $0 out" in result.stderr
    assert "Ollama serves a context of 8,192 tokens" in result.stderr


@pytest.mark.usefixtures("shared_swarm")
class TestOnTheSharedSwarm:
    def test_what_was_spent_is_shown_apart_from_the_worst_case(self, waggle, model, task):
        drops = iter([Reply(drop=True)])
        model.script = lambda request: next(drops, None) or IMPROVE(request)
        summary = waggle.json("run", task, *model.flags, *ALONE, "--target", 0, "--price", "10,50")
        billed = sum(10 * sent + 50 * answered for sent, _, answered in model.billed) / 1e6
        assert summary["spent_usd"] == pytest.approx(billed) and summary["cost_usd"] > billed + 0.8
        assert f"of $5 (at most ${summary['cost_usd']:.2f})" in waggle("replay", "run").stdout

    @pytest.mark.slow
    def test_no_request_starts_that_would_outlast_the_run(self, waggle, model, task):
        def script(request):
            time.sleep(4)
            return use("glob", pattern="*")

        model.script = script
        summary = waggle.json("run", task, *model.flags, *ALONE, "--time", 11, "--price", "1,5")
        assert 0 < summary["requests"] <= 2 and summary["cost_usd"] == summary["spent_usd"]

    @pytest.mark.slow
    def test_the_summary_says_how_many_agents_a_rate_limit_feeds(self, waggle, model, task):
        limit = {
            "x-ratelimit-limit-requests": 120,
            "x-ratelimit-remaining-requests": 0,
            "x-ratelimit-reset-requests": "1m",
        }
        model.script = lambda request: Reply(use("glob", pattern="*").calls, headers=limit)
        summary = waggle.json("run", task, *model.flags, "--groups", 2, "--group-size", 4, "--time", 15)
        (warning,) = [each for each in summary["warnings"] if "rate limit" in each]
        assert re.search("about 120 requests a minute, holds the run back: it feeds about [1-3] of 8 agents", warning)
