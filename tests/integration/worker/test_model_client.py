"""The client against servers that fail, limit and differ as real ones do."""

import time

import anyio
import pytest

from evidence_board.events import Model
from evidence_board.transcripts import System, User
from tests.support.asking import PROTOCOLS, Payer, ask, at_first, client_of
from tests.support.scripted_model import Reply, use
from worker.llm import caching
from worker.llm.client import ModelClient
from worker.llm.failures import BadReply, ContextFull
from worker.runtime.errors import Fatal, GiveUp

pytestmark = pytest.mark.anyio
WORK = use("bash", command="true")
NOW = {"Retry-After": "0"}


def refusal(status, message, **more):
    return Reply(status=status, error={"message": message, **more}, headers=NOW)


def rooms(model):
    return [request.room for request in model.requests]


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_a_reply_that_spends_its_room_on_thinking_gets_more_and_so_do_the_next(model, name):
    model.script = lambda request: (
        Reply(thinking="Hm.", ends="length", written=request.room, text=" ") if request.room < 24_000 else WORK
    )
    client, payer = client_of(model, name), Payer()
    answers = [await ask(client, payer), await ask(client, payer)]
    assert rooms(model) == [16_000, 32_000, 32_000] and all(answer.response.tool_calls for answer in answers)
    assert [bill.tokens.output for bill in payer.bills] == [answered for _, _, answered in model.billed]
    assert not payer.overruns


@pytest.mark.parametrize(
    ("reply", "settings", "expected"),
    [
        (Reply([("bash", '{"command": "ec')], ends="length"), {}, [16_000, 32_000, 64_000, 128_000]),
        (Reply([("bash", '{"command": "ec')], ends="length"), {"max_reply": 5000}, [5000]),
        (Reply([("bash", '{"command": "ec')], ends="length"), {"budget": 0.4}, [16_000, 20_000]),
        (Reply(text="and so on", ends="length"), {}, [16_000]),
        (WORK, {"effort": "high"}, [32_000]),
    ],
)
async def test_room_grows_only_for_unfinished_work_and_within_the_limits(model, reply, settings, expected):
    model.script = lambda request: reply
    await ask(client_of(model, **settings))
    assert rooms(model) == expected


@pytest.mark.parametrize(
    ("name", "sign"),
    [
        ("openai:scripted", "'reasoning_effort': 'low'"),
        ("openai-responses:gpt-6.1-terra", "'effort': 'low'"),
        ("anthropic:claude-sonnet-5-5", "'effort': 'low'"),
        ("google:gemini-3.8-flash", "'LOW'"),
        ("openrouter:google/gemini-3.8-flash", "'effort': 'low'"),
        ("bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0", "budget_tokens"),
    ],
)
async def test_the_effort_reaches_the_server(model, name, sign):
    await ask(client_of(model, name, effort="low"))
    await ask(client_of(model, name))
    assert [sign in str(request.body) for request in model.requests] == [True, False]


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_a_refusal_is_named_and_paid_for(model, name):
    model.script, payer = (lambda request: Reply(text="No.", ends="refusal")), Payer()
    with pytest.raises(BadReply, match="refused to answer"):
        await ask(client_of(model, name), payer)
    assert [bill.tokens.sent for bill in payer.bills] == [model.billed[0][0]]


async def test_only_silence_times_out(model):
    model.script = at_first(Reply(text="Well", endless=True), then=Reply(text="word " * 30, pause=0.05))
    payer = Payer()
    answer = await ask(client_of(model, timeout=2), payer)
    assert answer.response.text == "word " * 30
    assert "--model-timeout" in payer.bills[0].error and payer.bills[0].usd == payer.grants[0]


@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("openai:scripted", Reply(body={"error": {"message": "overloaded", "code": 502}})),
        ("openai:scripted", Reply(body={"error": "upstream failed"})),
        ("openai:scripted", Reply(body={"choices": []})),
        ("openai:scripted", Reply(text="So", breaks_with={"message": "gone"})),
        ("openrouter:google/gemini-3.8-flash", Reply(text="So", breaks_with={"message": "gone", "code": 502})),
        ("anthropic:claude-haiku-4-5", Reply(text="So", breaks_with={"type": "overloaded_error", "message": "busy"})),
    ],
)
async def test_an_error_after_status_200_is_tried_again_and_counts_at_its_worst(model, name, failure):
    model.script, payer = at_first(failure, then=WORK), Payer()
    assert (await ask(client_of(model, name), payer)).response.tool_calls
    assert (payer.bills[0].usd, payer.bills[0].estimated) == (payer.grants[0], True)
    assert model.requests[1].body["stream"]


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_no_library_tries_again_without_a_grant(model, name):
    model.script, payer = at_first(refusal(503, "busy"), refusal(429, "slow down"), then=WORK), Payer()
    await ask(client_of(model, name), payer)
    assert [bill.usd > 0 for bill in payer.bills] == [False, False, True] and len(model.requests) == 3


@pytest.mark.parametrize(
    ("name", "failure", "raised", "advice"),
    [
        (
            "google:gemini-3.8-flash",
            refusal(400, "API key not valid. Please pass a valid API key."),
            Fatal,
            "GOOGLE_API_KEY",
        ),
        ("openai:scripted", Reply(body={"error": {"message": "no", "code": 401}}), Fatal, "OPENAI_API_KEY"),
        ("openrouter:a/b", refusal(402, "You can only afford 12."), Fatal, "out of credit"),
        ("openrouter:a/b", refusal(403, "Your input was flagged", metadata={"reasons": ["x"]}), BadReply, "moderation"),
        ("openai:scripted", refusal(400, "gemma does not support tools"), Fatal, "a model that can call tools"),
        ("openai:scripted", refusal(400, '"auto" requires --enable-auto-tool-choice'), Fatal, "restart vLLM"),
        ("openai:scripted", refusal(400, "the request exceeds the available context size"), ContextFull, None),
    ],
)
async def test_a_failure_that_will_not_pass_comes_with_its_cure(model, name, failure, raised, advice):
    model.script = lambda request: failure
    with pytest.raises(raised, match=advice):
        await ask(client_of(model, name))
    assert len(model.requests) == 1


async def test_a_rejection_ends_only_the_conversation_once_the_model_has_worked(model):
    model.script, client = at_first(WORK, then=refusal(400, "odd")), client_of(model)
    await ask(client)
    with pytest.raises(BadReply, match="odd"):
        await ask(client)


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        ("max_tokens is too large: {}. gpt-4o-2024-05-13 supports at most 4096", 400, [16_000, 4096, 4096]),
        ("max_tokens is out of range", 422, [16_000, 8000, 4000, 4000]),
        ("You requested up to {} tokens, but can only afford 4096.", 402, [16_000, 4096, 16_000]),
        ("input length and `max_tokens` exceed context limit: 195000 + {} > 200000", 400, [16_000, 8000, 4000, 16_000]),
    ],
)
async def test_the_models_own_limit_holds_for_all_and_one_requests_limit_for_itself(model, words, status, expected):
    is_the_models = "max_tokens is" in words
    model.script = lambda request: (
        refusal(status, words.format(request.room))
        if request.room > 4096 and (is_the_models or "long" in request.text)
        else WORK
    )
    client = client_of(model)
    await ask(client, items=[System("A long one."), User("Go.")])
    await ask(client)
    assert rooms(model) == expected


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (
            400,
            "This model's maximum context length is 9000 tokens. However, you requested more ({} in the completion).",
        ),
        (429, "Request too large for gpt on tokens per min (TPM): Limit 9000, Requested {}."),
    ],
)
async def test_a_window_that_prompt_and_reply_share_is_learned_from_one_refusal(model, status, words):
    model.script = lambda request: refusal(status, words.format(request.room)) if request.room > 7000 else WORK
    client = client_of(model)
    await ask(client, tokens=2000)
    await ask(client, tokens=5000)
    assert rooms(model) == [16_000, 7000, 4000]


@pytest.mark.parametrize(
    ("field", "failure"),
    [
        ("stream_options", refusal(422, "extra_forbidden: body.stream_options: Extra inputs are not permitted")),
        ("max_tokens", refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")),
        ("stream", refusal(400, "Your organization must be verified to stream this model.")),
    ],
)
async def test_a_field_that_the_server_refuses_is_not_sent_again(model, field, failure):
    model.script, client = (lambda request: failure if request.body.get(field) else WORK), client_of(model)
    await ask(client)
    await ask(client)
    assert [bool(request.body.get(field)) for request in model.requests] == [True, False, False]
    assert rooms(model) == [16_000] * 3


async def test_a_server_that_ignores_the_wish_for_a_stream_works(model):
    model.script, model.streams = (lambda request: WORK), False
    assert (await ask(client_of(model))).response.tool_calls and len(model.requests) == 2


async def test_a_server_that_ignores_every_limit_on_a_reply_ends_the_run(model):
    model.script, client, payer = (lambda request: Reply(text="on and on", written=50_000)), client_of(model), Payer()
    await ask(client, payer)
    with pytest.raises(Fatal, match="no budget can hold"):
        await ask(client, payer)
    assert ["max_tokens" in request.body for request in model.requests] == [True, False]
    assert len(payer.bills) == 2


async def together(*jobs):
    async with anyio.create_task_group() as group:
        for job in jobs:
            group.start_soon(job)


async def test_the_first_request_goes_alone_and_its_failure_spares_the_others(model):
    def script(request):
        time.sleep(0.3)
        return refusal(401, "no")

    async def agent():
        with pytest.raises(Fatal, match="was refused"):
            await ask(client)

    model.script, client = script, client_of(model)
    await together(*[agent] * 5)
    assert len(model.requests) == 1


@pytest.mark.slow
async def test_under_a_rate_limit_all_are_served_in_turn_and_few_requests_are_refused(model):
    free_at, served, payers = 0.0, [], [Payer() for _ in range(10)]

    def script(request):
        nonlocal free_at
        if (wait := free_at - time.monotonic()) > 0:
            return Reply(status=429, headers={"retry-after-ms": wait * 1000})
        free_at = time.monotonic() + 0.2
        return WORK

    async def agent(payer):
        for _ in range(4):
            await ask(client, payer)
            served.append(payers.index(payer))

    model.script, client = script, client_of(model)
    await together(*(lambda payer=payer: agent(payer) for payer in payers))
    assert set(served[:15]) == set(range(10))
    assert len(model.requests) < 2 * len(served)
    assert all(payer.bills[-1].paced.per_minute < 600 for payer in payers)


async def test_nobody_gives_up_for_a_rate_limit_unless_the_request_is_a_luxury(model):
    model.script, client = at_first(*[refusal(429, "slow down")] * 15, then=WORK), client_of(model)
    with pytest.raises(GiveUp):
        await ask(client, patient=False)
    assert (await ask(client)).response.tool_calls


async def test_three_agents_share_a_cache_key(model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{model.origin}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "decoy-key")
    client, payers = ModelClient(Model("openai:gpt-6.1-terra"), "run", 5), [Payer() for _ in range(4)]
    for payer in [*payers, payers[0]]:
        await ask(client, payer)
    assert [request.body["prompt_cache_key"] for request in model.requests] == [*["run-0"] * 3, "run-1", "run-0"]


async def test_the_cache_lasts_an_hour_at_its_higher_price_once_agents_are_slow(model, monkeypatch):
    client, payer = client_of(model, "anthropic:claude-sonnet-5-5", price=None), Payer()
    answer = await ask(client, payer, extends=await ask(client, payer))
    monkeypatch.setattr(caching, "_SHORT_LIFE", 0)
    for _ in range(2):
        answer = await ask(client, payer, extends=answer)
    assert ["'ttl': '1h'" in str(request.body) for request in model.requests] == [False, False, False, True]
    assert payer.grants[3] > payer.grants[2]


@pytest.mark.parametrize(
    "failure",
    [Reply(body={"error": {"message": "slow down", "code": 429}}), Reply(breaks_with={"message": "slow", "code": 429})],
)
async def test_a_rate_limit_after_status_200_is_free(model, failure):
    model.script, payer = at_first(failure, then=WORK), Payer()
    await ask(client_of(model), payer)
    assert payer.bills[0].usd == 0


async def test_a_reply_far_past_its_room_is_hung_up_on_and_counted(model):
    model.script, payer = (lambda request: Reply(text="x" * 9000, endless=True)), Payer()
    await ask(client_of(model, max_reply=1000), payer)
    assert payer.bills[0].tokens.output > 2000


@pytest.mark.parametrize("name", ["openai:scripted", "anthropic:claude-haiku-4-5", "google:gemini-3.8-flash"])
async def test_a_stream_that_just_closes_is_no_reply(model, name):
    model.script, client, payer = (
        at_first(WORK, Reply(text="So", closes=True), then=WORK),
        client_of(model, name),
        Payer(),
    )
    await ask(client)
    assert (await ask(client, payer)).response.tool_calls and payer.bills[0].usd == payer.grants[0]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (refusal(429, "Your account is suspended", type="exceeded_current_quota_error"), Fatal),
        (refusal(400, "Your request exceeded model token limit: 8192"), ContextFull),
        (
            refusal(422, "`inputs` tokens + `max_new_tokens` must be <= 32769. Given: 40000 `inputs` tokens"),
            ContextFull,
        ),
        (Reply(breaks_with={"message": "The model is loaded with context length of only 4096 tokens"}), ContextFull),
        (refusal(400, "Something about max_tokens"), BadReply),
    ],
)
async def test_one_requests_failure_is_free_and_leaves_the_others_their_room(model, failure, raised):
    model.script, client, payer = at_first(WORK, then=failure), client_of(model), Payer()
    await ask(client)
    with pytest.raises(raised):
        await ask(client, payer)
    assert client.room.usual == 16_000 and not any(bill.usd for bill in payer.bills)


async def test_more_room_lasts_only_while_finished_replies_need_it(model):
    endless = Reply(thinking="Hm.", ends="length")
    model.script, client = at_first(*[endless] * 5, then=WORK), client_of(model)
    for _ in range(23):
        await ask(client)
    assert rooms(model) == [16_000, 32_000, 64_000, 128_000, 16_000, *[32_000] * 21, 16_000]


async def test_a_grant_that_comes_too_late_is_given_back(model):
    payer, answers = Payer(), iter([False, True])
    payer.has_time_for = lambda seconds: next(answers)
    await ask(client_of(model), payer)
    assert [(bill.requests, bill.usd > 0) for bill in payer.bills] == [(0, False), (1, True)]
    assert len(model.requests) == 1
