"""Where each provider's requests go, with which secrets, and what local servers say about themselves."""

import json
import subprocess

import pytest

from evidence_board.events import Model
from tests.support.asking import PROTOCOLS, Payer, ask, client_of
from tests.support.scripted_model import Reply
from worker.llm.client import ModelClient
from worker.llm.prices import rates
from worker.runtime.errors import Fatal

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("name", [name for name in PROTOCOLS if not name.startswith("bedrock")])
async def test_a_roles_key_headers_and_query_reach_the_server_and_no_error(model, monkeypatch, name):
    monkeypatch.setenv("WAGGLE_LEAD_API_KEY", "secret-of-the-lead")
    monkeypatch.setenv("WAGGLE_LEAD_HEADERS", "X-Team: one\r\nX-Gate: Bearer secret-in-a-header\r\n")
    monkeypatch.setenv("WAGGLE_LEAD_QUERY", "code=secret%2Bin-a-query")
    quoting = "secret-of-the-lead secret-in-a-header secret+in-a-query"
    model.script, payer = (lambda request: Reply(status=401, error={"message": quoting})), Payer()
    with pytest.raises(Fatal, match="check WAGGLE_LEAD_API_KEY") as raised:
        await ask(client_of(model, name, role="lead", path=f"{PROTOCOLS[name]}?api-version=1"), payer)
    (request,) = model.requests
    assert request.path.endswith("api-version=1&code=secret%2Bin-a-query") and request.path.count("?") == 1
    assert "secret-of-the-lead" in str(request.headers) and request.headers["x-team"] == "one"
    assert "secret" not in f"{raised.value} {payer.bills}"


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        ("/", "/openai/v1/responses"),
        ("/openai/v1/", "/openai/v1/responses"),
        ("/openai/responses?api-version=2025-04-01-preview", "/openai/v1/responses"),
        (
            "/openai/deployments/mine/chat/completions?api-version=1",
            "/openai/deployments/mine/chat/completions?api-version=1",
        ),
    ],
)
async def test_azure_takes_any_of_the_portals_urls(model, monkeypatch, given, asked):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "decoy-key")
    assert (await ask(client_of(model, "azure:mine", path=given))).response.text == "I am done."
    assert model.requests[0].path == asked and "decoy-key" in str(model.requests[0].headers)


@pytest.mark.parametrize(("name", "publisher"), [("gemini-3.8-flash", "google"), ("claude-sonnet-5-5", "anthropic")])
async def test_vertex_logs_in_with_a_service_account(model, monkeypatch, tmp_path, name, publisher):
    key = subprocess.run(["openssl", "genrsa", "2048"], capture_output=True, text=True, check=True).stdout
    account = {"type": "service_account", "client_email": "decoy", "private_key": key, "project_id": "ours"}
    (tmp_path / "login.json").write_text(json.dumps(account | {"token_uri": f"{model.origin}/token"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "login.json"))
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "ours")
    model.pages["/token"] = {"access_token": "decoy-token", "expires_in": 3600}
    assert (await ask(client_of(model, f"vertex:{name}"))).response.text == "I am done."
    assert f"/projects/ours/locations/global/publishers/{publisher}/models/{name}:" in model.requests[0].path
    assert model.requests[0].headers["authorization"] == "Bearer decoy-token"
    model.pages["/token"] = {"error": "invalid_grant"}
    with pytest.raises(Fatal, match="check your login"):
        await ask(client_of(model, f"vertex:{name}"))


@pytest.mark.parametrize(
    ("model", "cure"),
    [
        (Model("azure:mine"), "AZURE_OPENAI_ENDPOINT"),
        (Model("vertex:gemini-3.8-flash"), "set GOOGLE_CLOUD_PROJECT"),
        (Model("bedrock:any"), "set AWS_REGION"),
        (Model("openai:any", "http://127.0.0.1:1", needs=("WAGGLE_AGENTS_QUERY",)), "needs WAGGLE_AGENTS_QUERY"),
    ],
)
def test_what_a_provider_lacks_is_named(monkeypatch, model, cure):
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(Fatal, match=cure):
        ModelClient(model, "run", None)


@pytest.mark.parametrize("name", [*list(PROTOCOLS)[1:], "azure:gpt-4o", "vertex:gemini-3.8-flash"])
def test_each_provider_has_published_prices(name):
    assert rates(Model(name)).output > 0


@pytest.mark.parametrize(
    ("server", "pages"),
    [
        ("llama.cpp", {"/props": {"default_generation_settings": {"n_ctx": 9000}}}),
        (
            "vLLM",
            {"/v1/models": {"data": [{"id": "other", "max_model_len": 1}, {"id": "scripted", "max_model_len": 9000}]}},
        ),
        ("LM Studio", {"/api/v0/models": {"data": [{"id": "scripted", "loaded_context_length": 9000}]}}),
    ],
)
async def test_a_local_servers_window_bounds_the_reply(model, server, pages):
    model.pages = {"/api/ps": ["no Ollama"], "/v1/models": {"data": [{"id": "scripted"}]}} | pages
    client = client_of(model)
    await ask(client, tokens=3000)
    assert (client.served_window.server, model.requests[0].room) == (server, 6000)


def test_ollama_is_made_to_load_the_model_so_that_it_has_a_window(model):
    def load():
        model.pages["/api/ps"] = {"models": [{"name": "scripted:latest", "context_length": 4096}]}
        return {"done": True}

    model.pages = {"/api/ps": {"models": []}, "/api/generate": load}
    assert client_of(model).served_window.tokens == 4096


async def test_bedrock_without_a_login_fails_at_once_and_for_free(model, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    payer = Payer()
    with pytest.raises(Fatal, match="AWS_BEARER_TOKEN_BEDROCK, or your login"):
        await ask(client_of(model, "bedrock:any"), payer)
    assert [bill.usd for bill in payer.bills] == [0]
