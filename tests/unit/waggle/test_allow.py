"""What a folder's waggle.toml may set, before and after `waggle allow`."""

import pytest
from typer.testing import CliRunner

from waggle.cli import app
from waggle.commands.allow import allow
from waggle.config.settings import Settings, is_harmless, read_settings
from waggle.config.user_folder import user_folder
from waggle.errors import BadInput

RISKY = {
    **dict.fromkeys(["model", "reducer_model", "advisor_model", "lead_model"], '"openai:m"'),
    **dict.fromkeys(["agent_command", "agent_env", "agent_folder", "agent_readable", "nats_server"], '"x"'),
    **dict.fromkeys(["nats", "nats_creds", "nats_ca", "nats_cert", "nats_key", "bind"], '"x"'),
    **dict.fromkeys(["budget", "case_budget"], "900"),
    "agent": '"claude"',
    "group_model": '"1=openai:m"',
    "base_url": '"http://127.0.0.1:1"',
    "header": '"Host: x"',
    "price": '"0,0"',
    "sandbox": '"none"',
}


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("WAGGLE_NATS_SERVER", raising=False)
    return tmp_path / "waggle.toml"


def test_only_the_settings_that_were_weighed_are_harmless():
    assert {key for key in Settings.model_fields if not is_harmless(key)} >= RISKY.keys()


@pytest.mark.parametrize("key", RISKY)
def test_a_risky_setting_is_refused_until_the_file_is_allowed(file, key):
    file.write_text(f"groups = 2\n{key.replace('_', '-')} = {RISKY[key]}\n")
    with pytest.raises(BadInput, match=f"sets (groups, )?{key},.*`waggle allow`"):
        read_settings()
    allow()
    assert getattr(read_settings(), key) != getattr(Settings(), key)


def test_an_allowance_is_for_one_content_in_one_place(file, monkeypatch):
    file.write_text("budget = 900\n")
    allow()
    file.write_text("budget = 7\n")
    with pytest.raises(BadInput, match="not allowed"):
        read_settings()
    allow()
    assert read_settings().budget == 7

    (file.parent / "clone").mkdir()
    (file.parent / "clone/waggle.toml").symlink_to(file)
    monkeypatch.chdir("clone")
    with pytest.raises(BadInput, match="not allowed"):
        read_settings()


def test_a_setting_that_a_flag_overrides_needs_no_allowance(file):
    file.write_text('groups = 2\nsandbox = "none"\n')
    assert read_settings(sandbox="auto") == Settings(groups=2, sandbox="auto")


@pytest.mark.parametrize("flag", ["agent", "agent_command"])
def test_the_size_of_a_run_that_no_budget_covers_is_not_the_folders_to_choose(file, flag):
    file.write_text("groups = 100\n")
    with pytest.raises(BadInput, match="sets groups"):
        read_settings(**{flag: "claude"})


def test_the_users_own_file_needs_no_allowance_and_yields_to_the_folders(file):
    user_folder().mkdir()
    (user_folder() / "waggle.toml").write_text("budget = 900\ngroups = 3\n")
    file.write_text("groups = 2\n")
    assert read_settings() == Settings(budget=900, groups=2)


def test_the_users_folder_is_never_relative_to_the_current_one(file, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", "config")
    monkeypatch.setenv("HOME", str(file.parent / "home"))
    assert user_folder() == file.parent / "home/.config/waggle"


def test_prove_takes_nothing_from_the_folder_even_if_it_is_allowed(file, monkeypatch):
    file.write_text('sandbox = "none"\n')
    assert CliRunner().invoke(app, ["allow"]).exit_code == 0
    given = []
    monkeypatch.setattr("waggle.commands.prove.prove", lambda *arguments: given.extend(arguments) or 0)
    assert CliRunner().invoke(app, ["prove"]).exit_code == 0
    assert [each.sandbox for each in given if isinstance(each, Settings)] == ["auto"]
