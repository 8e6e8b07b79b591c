"""A revision is whatever git takes, checked out as the user's own files were."""

import os
import time

import pytest

from tests.support.repository import git, repository
from tests.support.toy import write
from waggle.errors import BadInput
from waggle.prove.revisions import read_revisions


def commit(root, files, message):
    write(root, files)
    git(root, "add", ".")
    git(root, "commit", "-m", message)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    root = repository(tmp_path_factory.mktemp("history"), {"n": "1"})
    git(root, "tag", "-a", "v1", "-m", "a release")
    commit(root, {"n": "2"}, "wait... for it")
    commit(root, {"n": "3"}, "third")
    return write(root, {"n": "4"})


@pytest.mark.parametrize(
    ("written", "sides"),
    [
        ("", "34"),
        (":/first", "14"),
        (":/wait... for", "24"),
        ("@{1}", "24"),
        ("v1", "14"),
        ("v1..", "13"),
        ("v1...HEAD~", "12"),
        ("HEAD...v1", "11"),
        ("HEAD^!", "23"),
        ("HEAD~^-", "12"),
    ],
)
def test_any_revision_that_git_takes_is_read(history, written, sides):
    assert "".join(side.files["n"][0].decode() for side in read_revisions(written, history)) == sides


@pytest.mark.parametrize("written", ["nowhere", "v1^!", "HEAD:n", "--all", "^HEAD", "v1..nowhere", "n"])
def test_what_names_no_two_sides_is_refused(history, written):
    with pytest.raises(BadInput, match="is no commit"):
        read_revisions(written, history)


@pytest.mark.parametrize("flags", [["--cone", "kept"], ["--sparse-index", "kept"], ["--no-cone", "/*", "!/other"]])
def test_the_base_is_as_sparse_as_the_users_files(tmp_path, flags):
    root = repository(tmp_path / "project", {"a": "", "kept/b": "", "other/c": ""})
    git(root, "sparse-checkout", "set", *flags)
    base, head = read_revisions("HEAD", root)
    assert base.files.keys() == head.files.keys() == {"a", "kept/b"}


def test_the_base_has_the_line_ends_that_the_users_files_were_checked_out_with(tmp_path):
    origin = repository(tmp_path / "origin", {"data": b"a\n", "code": b"old\n"})
    git(tmp_path, "-c", "core.autocrlf=true", "clone", origin, "clone")
    root = tmp_path / "clone"
    os.utime(root / ".git/index", (time.time() + 5,) * 2)  # Git reads any file again that is as new as its index.
    base, head = read_revisions("HEAD", write(root, {"code": b"newer\r\n"}))
    assert base.files["data"] == head.files["data"] == (b"a\r\n", False) and base.files["code"][0] == b"old\r\n"


def test_of_a_folder_that_stands_alone_only_its_own_files_are_read(tmp_path, monkeypatch):
    root = repository(tmp_path / "project", {"a/b": "", "c": ""})
    monkeypatch.setenv("HOME", str(root))
    assert [list(side.files) for side in read_revisions("HEAD", root / "a")] == [["b"], ["b"]]


def test_line_ends_that_the_user_has_changed_are_a_part_of_the_change(tmp_path):
    root = write(repository(tmp_path / "project", {"data": b"a\n"}), {"data": b"a\r\n"})
    assert read_revisions("HEAD", root)[0].files["data"][0] == b"a\n"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")
def test_gits_own_advice_is_passed_on(tmp_path, monkeypatch):
    root = repository(tmp_path / "project", {"a/b": ""})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    os.chown(root, 12345, 12345)
    with pytest.raises(BadInput, match=r"git config --global --add safe\.directory"):
        read_revisions("HEAD", root / "a")
