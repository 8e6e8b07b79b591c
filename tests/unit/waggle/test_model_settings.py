import os
from unittest import mock

import pytest

from waggle.config.models import choose_models
from waggle.config.settings import read_settings
from waggle.errors import BadInput
from worker.llm.credentials import credentials_for

ROLES = {"agents": "openai:qwen3:8b", "group2": "anthropic:claude", "lead": "openai:gpt"}


@pytest.fixture(autouse=True)
def clean_place(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, clear=True):
        yield


def chosen(field, **flags):
    return [getattr(model, field) for model in choose_models(read_settings(**flags), ROLES).values()]


def test_a_role_comes_before_a_model_and_a_model_before_all():
    assert chosen("effort", effort=["Lead = MAX", "openai:gpt=none", "openai:qwen3:8b=high", "low"]) == [
        "high",
        "low",
        "max",
    ]
    assert chosen("max_reply", max_reply=["32k", "group2=8,000"]) == [32_000, 8000, 32_000]
    assert chosen("timeout", model_timeout="lead=20m") == [None, None, 1200]


def test_a_file_may_give_a_number_or_a_list(tmp_path):
    (tmp_path / "waggle.toml").write_text('max_reply = 4000\nmodel-timeout = [30, "lead=1m"]\n')
    assert (chosen("max_reply"), chosen("timeout")) == ([4000] * 3, [30, 30, 60])


def test_a_hosted_lead_gets_neither_the_agents_url_nor_their_headers():
    assert chosen("base_url", base_url="http://a/v1") == ["http://a/v1", None, "http://a/v1"]
    flags = {"base_url": "agents=http://a/v1?code=x=&api-version=1", "header": ["X-Key: a=b", "X-Team: one"]}
    assert chosen("base_url", **flags) == ["http://a/v1?api-version=1", None, None]
    assert chosen("needs", **flags) == [("WAGGLE_AGENTS_HEADERS", "WAGGLE_AGENTS_QUERY"), (), ()]
    assert os.environ["WAGGLE_AGENTS_HEADERS"] == "X-Key: a=b\nX-Team: one"
    assert os.environ["WAGGLE_AGENTS_QUERY"] == "code=x="


@pytest.mark.parametrize(
    ("flags", "cure"),
    [
        ({"effort": "hihg"}, "high"),
        ({"effort": "leed=high"}, "names leed.*lead"),
        ({"max_reply": "16.000"}, "such as 32000"),
        ({"header": "X-Key=secret"}, "Name: value"),
        ({"base_url": "host/v1?key=secret"}, "a whole URL"),
        ({"price": "5,00"}, "with a point"),
        ({"price": "0,05,0,40"}, "with a point"),
    ],
)
def test_bad_input_gets_its_cure(flags, cure):
    with pytest.raises(BadInput, match=cure) as raised:
        chosen("name", **flags)
    assert "secret" not in str(raised.value)


def test_the_agents_own_key_goes_to_their_server_alone():
    os.environ.update(WAGGLE_AGENTS_API_KEY="gateway", OPENAI_API_KEY="openai", ANTHROPIC_API_KEY="anthropic")
    in_a_run = choose_models(read_settings(base_url="http://a/v1"), ROLES)
    assert [credentials_for(model).key for model in in_a_run.values()] == ["gateway", "anthropic", "gateway"]
    reviewer = choose_models(read_settings(), {"agents": "anthropic:claude"}, every_role=False)["agents"]
    assert credentials_for(reviewer).key == "anthropic"


def test_the_key_of_a_hosted_role_does_not_go_to_another_roles_server():
    os.environ |= {"OPENAI_API_KEY": "decoy-hosted", "ANTHROPIC_API_KEY": "decoy-other"}

    def keys(url):
        return [credentials_for(model).key for model in choose_models(read_settings(base_url=url), ROLES).values()]

    assert keys("agents=http://a/v1") == ["no-key", "decoy-other", "decoy-hosted"]
    assert keys("http://a/v1") == ["decoy-hosted", "decoy-other", "decoy-hosted"]
