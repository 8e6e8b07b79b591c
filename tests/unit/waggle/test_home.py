"""What a stranger put under .waggle/ is neither written through nor run, and no file of the user's is replaced."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from evidence_board.disk.run_folder import RunFolder
from waggle.cli import app
from waggle.errors import BadInput
from waggle.export.patch import write_new
from waggle.runs.create import claim, require_free
from waggle.runs.home import HOME, claim_name, stamp
from waggle.runs.locate import RUNS, find_folder, find_folder_to_run

EXECUTING = [["resume"], ["confirm"], ["audit", "--rerun"]]


@pytest.fixture(autouse=True)
def outside(tmp_path, monkeypatch):
    for name in ("outside", "project"):
        (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "outside"


def link(name, target):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).symlink_to(target)


def make_run(path):
    (folder := RunFolder(path)).private.mkdir(parents=True)
    stamp(folder)
    folder.log_file.touch()
    return path


def refusal(*words):
    problem = CliRunner().invoke(app, list(words)).exception
    assert isinstance(problem, BadInput)
    return str(problem)


@pytest.mark.parametrize("name", [".waggle", ".waggle/runs"])
def test_no_run_is_made_through_a_link(outside, name):
    link(name, outside)
    for attempt in (lambda: require_free(RUNS / "new"), lambda: claim_name(HOME, "p")):
        with pytest.raises(BadInput, match=f"^{name} is a link"):
            attempt()
    assert not list(outside.iterdir())


def test_the_logs_of_a_failed_run_are_not_moved_through_a_link(outside):
    link(".waggle/failed", outside)
    with claim(RUNS / "new", "new") as folder:
        (folder.private / "worker.log").touch()
    assert not list(outside.iterdir()) and (folder.private / "worker.log").exists()


def test_a_name_is_passed_over_if_anything_has_it(outside):
    for name in (".gitignore", "p.patch", "p-2.md", "runs/p-3", "tasks/p-4"):
        link(HOME / name, outside / "new")
    assert claim_name(HOME, "p") == "p-5" and not list(outside.iterdir())


def test_commands_at_once_get_names_of_their_own():
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(claim_name, [HOME] * 40, ["p"] * 40))) == 40


@pytest.mark.parametrize("command", [*EXECUTING, ["report"], ["review"]])
def test_a_run_that_holds_a_link_is_not_changed(outside, command):
    link(make_run(RUNS / "r") / "objects/ab", outside)
    assert "objects/ab is a link" in refusal(*command, "r")


@pytest.mark.parametrize("command", EXECUTING)
def test_a_run_that_was_made_elsewhere_is_run_only_by_name(outside, command):
    made = make_run(outside / "r")
    (made / "private/stamp").write_text(str((made / "private/.gitignore").stat().st_ctime_ns - 10**10))
    shutil.copytree(made, RUNS / "r")
    assert "may be a stranger's" in refusal(*command)
    assert find_folder(None).path == find_folder_to_run("r").path == RUNS / "r"


def test_a_run_in_which_a_checkout_has_written_is_not_taken_as_the_latest():
    subprocess.run(["git", "init", "-q"], check=True)
    run = make_run(RUNS / "r")
    assert find_folder_to_run(None).path == run
    subprocess.run(["git", "add", "-f", run / "events.jsonl"], check=True)
    with pytest.raises(BadInput, match="is in git"):
        find_folder(None)


def test_a_patch_replaces_nothing(outside):
    Path("empty").touch()
    for name in ("new", "new", "empty"):
        write_new(Path(name), b"diff --git a")
        assert Path(name).read_bytes() == b"diff --git a"
    link("link", outside / "target")
    for name in ("new", "link"):
        with pytest.raises(BadInput, match="is not replaced"):
            write_new(Path(name), b"diff --git b")
    assert Path("new").read_bytes() == b"diff --git a" and not list(outside.iterdir())
