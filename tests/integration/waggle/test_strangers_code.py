"""A project's code stays in the sandbox, and its links lead the sandbox nowhere."""

import os

import pytest

from tasks.errors import TaskError
from tasks.spec.load import as_named, bundled, find_task, load_task
from tests.support.repository import git, repository
from tests.support.toy import make_task, write
from verifier.api import ERRORS, try_out
from waggle.commands.init import create
from waggle.config.project_flags import ProjectOptions
from waggle.config.settings import Settings
from waggle.errors import BadInput
from waggle.scaffold.project import draft_project
from waggle.scaffold.toolchains import cargo, node
from waggle.scaffold.toolchains.base import Project

CALL = ProjectOptions(call="lib:work", make_input="make.py:number", edit=("lib.py",))
LIBRARY = {"lib.py": "import time\ndef work(n):\n    time.sleep(0.02)\n    return n\n"}


def test_a_projects_generator_is_confined_and_gets_no_key(tmp_path, sandbox, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "decoy-key")
    generator = f"""
        import contextlib, os
        with contextlib.suppress(OSError):
            open("{tmp_path}/decoy", "w")
        assert "OPENAI_API_KEY" not in os.environ
        def number(seed):
            return seed
    """
    project = repository(tmp_path / "project", LIBRARY | {"make.py": generator})
    draft = draft_project(project, tmp_path / "task", CALL, sandbox)
    assert draft.judge.confine_cases and not (tmp_path / "decoy").exists()


def test_a_generator_that_is_a_link_out_of_the_project_is_not_copied_in(tmp_path, sandbox):
    project = repository(tmp_path / "project", LIBRARY)
    (project / "make.py").symlink_to(write(tmp_path, {"secret.py": "KEY = 1\n"}) / "secret.py")
    with pytest.raises(BadInput, match="leads out of the project"):
        draft_project(project, tmp_path / "task", CALL, sandbox)


@pytest.mark.anyio
async def test_a_confined_generator_reaches_neither_the_judge_nor_a_file_behind_a_link(tmp_path, sandbox):
    def task(name, cases):
        return load_task(make_task(tmp_path / name, judge={"cases": cases, "confine_cases": True}))

    assert (await try_out(task("edits", "echo 'exit 1' > score.sh"), sandbox)).score == -45
    secret = write(tmp_path, {"secret": "decoy"}) / "secret"
    with pytest.raises(ERRORS, match="symbolic link"):
        await try_out(task("links", f"ln -s {secret} $WAGGLE_INPUT/0"), sandbox)


def test_only_init_imports_an_evaluator(tmp_path, sandbox):
    files = {"initial_program.py": "", "evaluator.py": f"open('{tmp_path}/decoy', 'w')\n"}
    with pytest.raises(BadInput, match="waggle init TASK --from"):
        create(tmp_path / "task", repository(tmp_path / "project", files), ProjectOptions(), Settings())
    assert not (tmp_path / "decoy").exists()


def test_a_folder_does_not_pass_for_a_bundled_task(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = make_task(tmp_path / "circles").relative_to(tmp_path)
    with pytest.raises(TaskError, match=r"write \./circles"):
        find_task("circles")
    assert find_task(as_named(folder)) == folder
    monkeypatch.chdir(bundled()["circles"].parent)
    assert find_task("circles").samefile(bundled()["circles"])


def test_a_repositorys_links_make_nothing_readable(tmp_path):
    write(tmp_path, {"private/key": "decoy", "other/node_modules/a.js": ""})
    root = repository(tmp_path / "project", {"a.js": ""})
    files = {"package.json": (b"{}", False), "Cargo.toml": (b"", False)}
    project = Project(root, files, ["a.js"], "node a.js", "node a.js", None)
    (root / "Cargo.lock").symlink_to(tmp_path / "private/key")
    (root / "node_modules").symlink_to(tmp_path / "private")
    assert not cargo.recipe(project).files and not node.recipe(project).readable
    os.remove(root / "node_modules")
    (root / "node_modules").symlink_to(tmp_path / "other/node_modules")
    assert node.recipe(project).readable == [str(tmp_path / "other/node_modules")]
    git(root, "add", "node_modules")
    assert not node.recipe(project).readable
