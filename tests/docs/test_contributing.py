"""The examples of CONTRIBUTING.md, added to a copy of the source: each is a new file and one line of registration."""

import re
import shutil
from pathlib import Path

import pytest

from tests.support.scripted_model import use
from tests.support.toy import at, make_task

ROOT = Path(__file__).parents[2]
PACKAGES = ("waggle", "coordinator", "worker", "verifier", "tasks", "evidence_board")
ALONE = ("--groups", 1, "--group-size", 1, "--out", "run")
pytestmark = pytest.mark.slow


@pytest.fixture
def source(waggle, installed, sandbox, tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(ROOT / package, copy / package)
    examples = re.findall(
        r"```python\n# ([\w/.]+)(?:, in (\w+))?\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.S
    )
    assert len(examples) == 8
    for path, registry, code in examples:
        if registry:
            assert code.count("\n") == 1
            code = re.sub(rf"^{registry} = .\n", rf"\g<0>{code}", (copy / path).read_text(), flags=re.M)
        (copy / path).write_text(code)
    waggle.env["PYTHONPATH"] = str(copy)
    return copy


def test_a_new_kind_of_agent_wins_in_a_new_sandbox(waggle, source, tmp_path):
    task = make_task(tmp_path / "task", {"workspace/solve.sh": at(7, 4).replace("echo", "X=0\necho")})
    summary = waggle.json("run", task, "--agent-kind", "pruner", *ALONE)
    assert (summary["champion"]["score"], summary["sandbox"], summary["cost_usd"]) == (0, "offline", 0)
    assert "Drop line 3 of solve.sh" in waggle("board", "run").stdout


def test_a_new_kind_of_agent_is_untrusted_and_so_is_refused_where_tuners_may_run(waggle, source, tmp_path):
    registry = source / "tasks/sandbox/registry.py"
    registry.write_text(re.sub(r'^    "tasks.*\n', "", registry.read_text(), flags=re.M))
    task = make_task(tmp_path / "task")
    assert "offers no sandbox" in waggle.refuses("run", task, "--agent-kind", "pruner", *ALONE)
    assert waggle.json("run", task, "--max-evaluations", 1, *ALONE)["sandbox"] == "none"


def test_a_new_provider_works_on_a_new_measure(waggle, source, model, tmp_path):
    task = make_task(tmp_path / "task", metric={"source": "peak_memory", "goal": "minimize"})
    model.script = lambda request: use("write", path="solve.sh", content=at(2, 2), then="evaluate")
    flags = ("--model", "local:toy", "--base-url", f"{model.origin}/v1", "--price", "1,1", "--max-evaluations", 1)
    summary = waggle.json("run", task, *flags, *ALONE)
    assert summary["requests"] == len(model.requests) > 0
    assert summary["baseline"]["score"] > 100_000
