"""What works on macOS and Windows, as far as Linux can show it."""

import pytest

from tests.support.command import announced, fetch
from tests.support.other_system import as_on
from tests.support.toy import make_task


@pytest.mark.slow
def test_a_run_can_be_read_and_the_other_commands_name_docker(waggle, installed, tmp_path):
    waggle("run", make_task(tmp_path / "task"), "--target", -30, "--out", "run")
    env = as_on("Windows", tmp_path)
    for command in ("status", "board", "replay", "watch", "report", "export", "audit"):
        waggle(command, "run", env=env)
    assert fetch(announced(waggle.start("replay", "run", "--web", env=env), "Dashboard"))[0] == 200
    assert "docker build" in waggle.refuses("audit", "run", "--rerun", env=env)
    advice = waggle.refuses("verify", tmp_path / "task", env=env | {"OPENAI_API_KEY": "decoy-key"})
    assert "-e OPENAI_API_KEY waggle verify task\n" in advice and "decoy-key" not in advice
    assert "--candidate" in waggle("verify", "--help", env=env).stdout
