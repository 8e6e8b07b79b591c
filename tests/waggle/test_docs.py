"""The manual's example works as it is written."""

import re
from pathlib import Path

from tests.toy import write


def test_the_example_task_runs_in_a_folder_with_spaces_and_improves(waggle, tmp_path):
    page = (Path(__file__).parents[2] / "docs/tasks.md").read_text()
    files = dict(re.findall(r"^`([\w/.]+)`:\n\n```\w+\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    write(tmp_path / "my first task", files)
    assert "The baseline is valid" in waggle("verify", "my first task").stdout
    summary = waggle.json("run", "my first task", "--max-evaluations", 10, "--out", "my first run")
    assert summary["sealed"]["champion"] > summary["sealed"]["baseline"]
