"""Whatever the harness does to a conversation, each provider's strict server accepts the next request."""

import tempfile
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.asking import HEAD, PROTOCOLS, Payer, at_first, client_of
from tests.support.command import slow
from tests.support.scripted_model import Reply, ScriptedModel, use
from worker.agents.model.session import Session
from worker.agents.model.setup import ModelSetup
from worker.harness.pipeline import Pipeline
from worker.harness.profiles import EFFICIENCY, PLAIN
from worker.harness.truncation import cut_to_fit
from worker.runtime.errors import Fatal
from worker.runtime.observations import ObservationStore
from worker.tools.tool import Output, Tool

EAGER = replace(EFFICIENCY, pack_after=1, pack_in_batches=False, compact_keep=500, context_window=6000)
SERVERS = [
    *((name, {}) for name in PROTOCOLS if not name.startswith("openrouter")),
    ("openrouter:google/gemini-3.8-flash", {"reasoning_field": "reasoning_details"}),
    ("anthropic:claude-sonnet-5-5", {"binds_reasoning": True}),
    ("openai:gemini", {"reasoning_field": "extra_content"}),
    ("openai:minimax", {"reasoning_field": "reasoning_details"}),
    ("openai:any", {"reasoning_field": "signed"}),
    ("openai:devstral", {"roles_alternate": True}),
]
MOVES = {
    "a small result": [("echo", {"text": "x"})],
    "a large result": [("echo", {"text": "line\n", "times": 900})],
    "a large call": [("echo", {"text": "word " * 200})],
    "two calls": [("echo", {"text": "x"}), ("echo", {"text": "y\n", "times": 500})],
    "a wrong call": [("echo", {})],
    "only words": [],
    "news": [("echo", {"text": "x"})],
    "an overflow": [("echo", {"text": "x"})],
}


class Echo(Tool):
    """Repeat a text."""

    text: str
    times: int = 1

    async def run(self, workspace):
        return Output(self.text * self.times, ends_a_step=True)


def session_with(client, folder, profile=EAGER, head=HEAD):
    setup = ModelSetup(profile, Pipeline(profile), {"echo": Echo}, client, None, None)
    return Session(setup, SimpleNamespace(agent=Payer(), observations=ObservationStore(Path(folder))), head)


async def converse(model, client, moves):
    with tempfile.TemporaryDirectory() as folder:
        session = session_with(client, folder)
        for move in [*moves, "only words"]:
            model.script = lambda request, move=move: Reply(MOVES[move], text="Next.", thinking="Let me see.")
            reply = await session.ask()
            for call in reply.calls:
                await session.use_all([call])
            if move == "news" or not reply.calls:
                session.tell("A finding has arrived.")
            if move == "an overflow":
                cut_to_fit(session.context, session)


@pytest.mark.parametrize(("name", "strictness"), [*SERVERS[:4], *slow(*SERVERS[4:])])
def test_every_history_is_valid(name, strictness):
    with ScriptedModel() as model:
        vars(model).update(strictness)

        @settings(max_examples=8, deadline=None, derandomize=True)
        @given(st.lists(st.sampled_from(list(MOVES)), min_size=3, max_size=10))
        @example([*MOVES, *["a large result"] * 2, *["a large call"] * 12])
        def holds(moves):
            anyio.run(
                converse,
                model,
                client_of(model, name, path=PROTOCOLS.get(name, "/v1" * name.startswith("openai"))),
                moves,
            )
            assert len(model.rejected) <= model.roles_alternate, "only one refusal may teach the client"
            model.rejected.clear()

        holds()
    sent = " ".join(request.text for request in model.requests)
    assert (
        "lines; read obs://" in sent
        and "…[packed: obs://" in sent.replace(r"\u2026", "…")
        and "Your earlier turns" in sent
    )


@pytest.mark.anyio
async def test_reasoning_counts_toward_the_context_by_what_was_billed(model, tmp_path):
    model.script = lambda request: Reply(text="So.", thinking="In short.", written=5000)
    session = session_with(client_of(model), tmp_path, PLAIN)
    before = session.context.tokens
    await session.ask()
    assert session.context.tokens - before == 5000


@pytest.mark.anyio
async def test_a_reply_that_can_get_no_more_room_is_told_so_and_its_cut_call_does_not_run(model, tmp_path):
    model.script = at_first(Reply([("echo", '{"text": "ab')], ends="length"), then=use("echo", text="x"))
    session = session_with(client_of(model, max_reply=2000), tmp_path, PLAIN)
    assert not await session.use_all((await session.ask()).calls)
    await session.ask()
    assert "cut off at its limit of 2,000 tokens" in model.requests[1].text


@pytest.mark.anyio
async def test_reasoning_is_left_out_for_a_server_that_refuses_its_own(model, tmp_path):
    refusal = Reply(status=400, error={"message": "'messages.2': property 'reasoning_content' is unsupported"})
    model.script = lambda request: (
        refusal if "reasoning_content" in str(request.body) else Reply(text="So.", thinking="Hm.")
    )
    session = session_with(client_of(model), tmp_path, PLAIN)
    for _ in range(3):
        await session.ask()
        session.tell("Go on.")
    assert len(model.requests) == 4


@pytest.mark.anyio
async def test_ollama_gets_no_prompt_that_it_would_cut(model, tmp_path):
    model.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
    session = session_with(client_of(model), tmp_path, PLAIN, [HEAD[0], replace(HEAD[1], text="word " * 4000)])
    with pytest.raises(Fatal, match=r"Ollama serves a context of 4,096 tokens.*OLLAMA_CONTEXT_LENGTH"):
        await session.ask()
    assert not model.requests


@pytest.mark.anyio
@pytest.mark.parametrize(("earlier_turns", "is_cut"), [(2, False), (8, True)])
async def test_a_reply_that_fills_the_window_costs_history_only_if_that_took_most_of_it(
    model, tmp_path, earlier_turns, is_cut
):
    model.pages["/props"] = {"default_generation_settings": {"n_ctx": 10_000}}
    model.script = at_first(*[Reply(text="word " * 500)] * earlier_turns, then=Reply(thinking="Hm.", ends="length"))
    session = session_with(client_of(model), tmp_path, PLAIN)
    for _ in range(earlier_turns + 2):
        await session.ask()
        session.tell("Go on.")
    assert ("Your earlier turns" in model.requests[-1].text) == is_cut


@pytest.mark.anyio
async def test_a_first_prompt_that_ollama_has_cut_all_the_same_ends_the_run(model, tmp_path):
    model.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
    model.script = lambda request: Reply(text="What?")
    model.counts_at_most, head = 4096, [HEAD[0], replace(HEAD[1], text="\u4e00" * 4000)]
    with pytest.raises(Fatal, match="has cut the task's prompt"):
        await session_with(client_of(model), tmp_path, PLAIN, head).ask()
