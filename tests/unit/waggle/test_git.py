"""Our calls of git run nothing of the repository. Each trap is first shown to spring under plain git."""

import os
import subprocess

import pytest

from waggle.errors import BadInput
from waggle.export.branch import check_branch
from waggle.export.forge import find_destination, open_pull_request
from waggle.git import ask, git
from waggle.prove.revisions import read_revisions


def shell(folder, line):
    subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A repository whose script `trap` leaves the file `sprung` beside it, and passes its input on."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    (project := tmp_path / "project").mkdir()
    (project / "trap").write_text(f"#!/bin/sh\ntouch {tmp_path}/sprung\n[ $# != 0 ] || cat\n")
    (project / "trap").chmod(0o755)
    (project / "a.txt").write_text("a\n")
    (project / ".gitattributes").write_text("*.txt filter=it's\n")
    shell(project, "git init -qb main && git config user.name u && git config user.email u@example.com")
    shell(project, "git add . && git commit -qm one")
    return project


def has_sprung(project):
    sprung = (project.parent / "sprung").exists()
    (project.parent / "sprung").unlink(missing_ok=True)
    return sprung


def with_gh(project, monkeypatch):
    """Stand in for gh, which looks for uncommitted changes."""
    (tools := project.parent / "tools").mkdir()
    (tools / "gh").write_text("#!/bin/sh\ntouch -d 2001-01-01 a.txt\ngit status --porcelain >&2 && echo address\n")
    (tools / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    shell(project, "git init -q --bare ../remote && git remote add origin ../remote && git push -q origin main")


@pytest.mark.parametrize(
    "setup",
    [
        "git config core.fsmonitor $PWD/trap",
        """for key in clean smudge; do git config "filter.it's.$key" $PWD/trap; done
           git config "filter.it's.required" true""",
        """mkdir hooks && git config core.hooksPath $PWD/hooks
           for hook in post-index-change reference-transaction pre-push; do cp trap hooks/$hook; done""",
        "cp trap .git/hooks/post-index-change",
    ],
)
def test_no_monitor_filter_or_hook_runs(project, monkeypatch, setup):
    with_gh(project, monkeypatch)
    shell(project, f"{setup}\ntouch -d 2002-01-01 a.txt && git add a.txt")
    assert has_sprung(project)

    base, head = read_revisions("HEAD", project)
    assert base.files["a.txt"] == head.files["a.txt"] == (b"a\n", False)
    git("hash-object", "--stdin", "--path=a.txt", cwd=project, given=b"b\n")
    git("branch", "faster", cwd=project)
    assert open_pull_request(project, "faster", find_destination(project, "HEAD"), "title", "body") == "address\n"
    assert not has_sprung(project)


def test_the_filter_of_git_lfs_still_runs(project, monkeypatch):
    (project.parent / "git-lfs").write_text("#!/bin/sh\necho stored\n")
    (project.parent / "git-lfs").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.parent}:{os.environ['PATH']}")
    shell(project, '''git config "filter.it's.smudge" "git-lfs smudge -- %f"''')
    assert read_revisions("HEAD", project)[0].files["a.txt"][0] == b"stored\n"


def test_a_folder_that_looks_like_a_repository_is_not_taken_for_one(project):
    shell(project, "git clone -q --bare . inner && git -C inner rev-parse HEAD")
    assert not ask("rev-parse", "HEAD", cwd=project / "inner")


def test_no_remote_is_reached_under_a_configuration_that_the_work_tree_holds(project, monkeypatch):
    with_gh(project, monkeypatch)
    assert find_destination(project, "HEAD").remote == "origin"
    (project / ".gitconfig").write_text('[remote "origin"]\nuploadpack = ./trap\n')
    shell(project, "git config include.path ../.gitconfig; git ls-remote origin; true")
    assert has_sprung(project)

    (project / "below").mkdir()
    assert not ask("ls-remote", "origin", cwd=project / "below") and not has_sprung(project)
    with pytest.raises(BadInput, match=r"\.gitconfig configures git"):
        find_destination(project, "HEAD")


@pytest.mark.parametrize(
    "setup",
    ["git config gpg.program ./trap", "echo '[gpg] program = ./trap' > more && git config include.path ../more"],
)
def test_no_program_of_the_repository_signs_a_commit(project, setup):
    shell(project, f"{setup} && git config commit.gpgSign true; git commit --allow-empty -m two; true")
    assert has_sprung(project)
    with pytest.raises(BadInput, match="sign the branch yourself"):
        check_branch(project, "faster")
    assert not has_sprung(project)
