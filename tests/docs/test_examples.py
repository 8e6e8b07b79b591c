"""What the manual tells people to type or to copy works as it is written."""

import re
import subprocess
from pathlib import Path

import pytest

from evidence_board.events import Model
from tests.support.command import PROGRAM, tool
from tests.support.repository import repository
from worker.llm.connection_pool import ConnectionPool
from worker.llm.credentials import Credentials
from worker.llm.prices import rates

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_models_that_the_manual_names_have_a_price_and_no_announced_end():
    pages = (ROOT / "README.md", ROOT / ".env.example", *ROOT.glob("docs/**/*.md"))
    names = {name for page in pages for name in re.findall(r"\w+:(?:claude|gpt|gemini)-[\w.-]*\w", page.read_text())}
    assert names
    for model in map(Model, names):
        assert rates(model), model.name
        assert not ConnectionPool(model, Credentials("key", "", {}, "")).retirement


@pytest.mark.slow
def test_the_manuals_workflow_and_the_actions_script_pass_their_linters(tmp_path):
    files = {}
    for page in ("prove", "bisect"):
        (workflow,) = blocks(f"docs/guides/{page}.md", "yaml")
        files[f".github/workflows/{page}.yml"] = workflow.replace("OWNER/waggle@COMMIT", "./")
    repository(tmp_path, files | {"action.yml": (ROOT / "action.yml").read_text()})
    for command in ([tool("actionlint")], [tool("shellcheck"), *ROOT.glob("action/*.sh")]):
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.timeout(900)  # Its three commands take over six minutes on a busy machine.
def test_the_tutorial_works_word_for_word(waggle, sandbox, tmp_path):
    env = waggle.env | {"PATH": f"{PROGRAM.parent}:{waggle.env['PATH']}"}
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": "Reader", f"GIT_{role}_EMAIL": "reader@example.com"}
    script = "".join(blocks("docs/tutorial.md", "sh"))
    done = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert done.returncode == 0, done.stdout
    shown = [line for block in blocks("docs/tutorial.md", "text") for line in block.splitlines()]
    # Figures differ from run to run, and so do a witness's values and the files that just reach 1% of a profile.
    steady = [line for line in shown if line and not re.search(r"\d\d|\.\.\.|\['|where the time goes", line)]
    assert re.search(r"where the time goes: .*unique.py", done.stdout), done.stdout
    assert "your files against HEAD: proved faster." in steady
    assert [line for line in steady if line not in done.stdout] == []
    assert "Tests: 1 passed on the base, and 1 on the head" in done.stdout
    assert "dict.fromkeys" in (tmp_path / "words/unique.py").read_text()
