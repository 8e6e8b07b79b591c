"""A timed Python process does only what it must, and skips nothing that could show a wrong result."""

import os
from dataclasses import replace

import anyio
import pytest

from tests.support.repository import FEW_PLUGINS, repository
from tests.support.toy import snapshot
from verifier.api import open_task
from verifier.execution.build import build
from verifier.execution.commands import fresh_workspace
from verifier.scoring.score import built_baseline
from waggle.config.project_flags import ProjectOptions
from waggle.scaffold.project import draft_project
from waggle.scaffold.trial import TrialFailed, trial

LIB = {"lib/__init__.py": "def answer(): return 1\n"}
SUITE = """
import lib, pytest
@pytest.fixture
def resource():
    yield
    {teardown}
def test_it(benchmark, resource):
    result = benchmark(lib.answer)
    {after}
"""


def drafted(tmp_path, sandbox, files, **options):
    root = repository(tmp_path / "project", LIB | FEW_PLUGINS | files)
    return draft_project(root, tmp_path / "task", ProjectOptions(edit=("lib/*.py",), check="", **options), sandbox)


def test_no_module_of_the_project_or_its_benchmark_is_compiled_in_a_timed_run(tmp_path, sandbox):
    main = "import sys\nsys.addaudithook(lambda event, given: event == 'compile' and print(given[1]))\n"
    files = {"benchmarks/main.py": main + "import lib, fixed, helper", "benchmarks/helper.py": "", "fixed.py": ""}
    assert trial(drafted(tmp_path, sandbox, files, command="python benchmarks/main.py"), sandbox).printed == ""


def test_an_edit_of_the_same_size_at_once_after_the_setup_gets_new_bytecode(tmp_path, sandbox):
    task = drafted(tmp_path, sandbox, {"bench.py": "import lib"}, command="python bench.py").task

    async def date_and_bytecode(context, built):
        async with fresh_workspace(context, built) as workspace:
            (compiled,) = workspace.path.glob("lib/__pycache__/*")
            return os.stat(workspace.path / "lib/__init__.py").st_mtime, compiled.read_bytes()

    async def both():
        async with open_task(task, b"", sandbox) as context:
            old = await built_baseline(context)
            new = await build(context, snapshot({"lib/__init__.py": "def answer(): return 2\n"}))
            return await date_and_bytecode(context, old), await date_and_bytecode(context, new)

    (old_date, old_code), (new_date, new_code) = anyio.run(both)
    assert new_date - old_date > 1 and new_code != old_code


def test_a_benchmark_imports_no_other_file_of_its_suite_and_still_fails_after_its_call(tmp_path, sandbox):
    files = {
        "test_a.py": SUITE.format(teardown="pass", after="assert result == 1"),
        "test_b.py": "import os\nassert 'WAGGLE_BENCHMARK' not in os.environ\n",
    }
    draft = drafted(tmp_path, sandbox, files, suite="pytest")
    assert trial(draft, sandbox).written
    for teardown, after in ("pass", "assert result == 2"), ("assert False", "pass"):
        failing = snapshot({"test_a.py": SUITE.format(teardown=teardown, after=after)})
        with pytest.raises(TrialFailed, match="AssertionError"):
            trial(replace(draft, workspace={**draft.workspace, **failing}), sandbox)
