"""A branch is made as the user's git would make it, and whatever would stop it is found beforehand."""

import os
import subprocess

import pytest

from tasks.spec.task_toml import Spec
from waggle.errors import BadInput
from waggle.export.branch import check_branch, check_task, find_start, write_branch
from waggle.export.forge import Destination, find_destination

SPEC = Spec.model_validate(
    {
        "name": "t",
        "description": "Score more.",
        "editable": ["**/*.py"],
        "metric": {"name": "m", "goal": "maximize"},
        "run": {"command": "true"},
        "judge": {"command": "true"},
    }
)
SIGNING = "git config gpg.format ssh && git config commit.gpgSign true && git config user.signingKey $PWD/../key"
SUBMODULE = """git init -qb main ../inner && cd ../inner && echo 1 > b.py && git add . && git commit -qm one
cd ../project && git -c protocol.file.allow=always submodule add -q ../inner sub && git commit -qm two"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "config").write_text("[user]\nname = u\nemail = u@example.com\nuseConfigOnly = true\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    (project := tmp_path / "project").mkdir()
    shell(project, "git init -qb main && echo 1 > a.py && echo 1 > notes && git add . && git commit -qm one")
    return project


def shell(folder, line):
    return subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout


def on_disk(project):
    paths = project.glob("**/*.py")
    return {str(path.relative_to(project)): (path.read_bytes(), os.access(path, os.X_OK)) for path in paths}


def branch(project, *changes):
    baseline = files = on_disk(project)
    commits = [(files := {**files, **each}, f"Step {number}\n") for number, each in enumerate(changes)]
    check_task(check_branch(project, "faster"), "faster", SPEC, baseline)
    start = find_start(project, "faster", SPEC, baseline, [each for each, _ in commits])
    write_branch(start, "faster", SPEC, baseline, commits)


@pytest.mark.parametrize(
    ("setup", "words"),
    [
        ("git branch faster", "the branch faster exists"),
        ("git branch faster/parser", "cannot make the branch"),
        ("touch .git/refs/heads/faster.lock", "cannot make the branch"),
        ("git config --global --unset user.email", "does not know who you are"),
        (SIGNING, "cannot sign a commit"),
        ("echo 2 > a.py", r"differs .*\(a\.py\)"),
        ("echo 2 > a.py && git add a.py", r"differs .*\(a\.py\)"),
        ("echo 2 > new.py", r"differs .*\(new\.py\)"),
        ("git rm -q a.py", r"differs .*\(a\.py\)"),
        (f"{SUBMODULE} && echo 2 > sub/b.py", r"differs .*\(sub/b\.py\)"),
        (f"{SUBMODULE} && cd sub && echo 2 > b.py && git commit -qam two", r"differs .*\(sub/b\.py\)"),
        (f"{SUBMODULE} && git -C sub branch faster", "the branch faster exists in .*sub"),
    ],
)
def test_what_would_stop_the_branch_is_found_without_a_result(project, setup, words):
    shell(project, setup)
    with pytest.raises(BadInput, match=words):
        check_task(check_branch(project, "faster"), "faster", SPEC, on_disk(project))


def test_uncommitted_work_on_other_files_stops_nothing(project):
    shell(project, f"{SUBMODULE} && echo 2 > notes && echo 2 > sub/notes")
    branch(project, {"a.py": (b"2\n", False)})
    assert shell(project, "git diff --name-only main faster") == "a.py\n"


def test_every_commit_is_signed_if_the_user_signs(project):
    shell(project, f"ssh-keygen -q -t ed25519 -N '' -f ../key && {SIGNING}")
    branch(project, {"a.py": (b"2\n", False)}, {"a.py": (b"3\n", False)})
    assert all("gpgsig" in shell(project, f"git cat-file commit {name}") for name in ("faster", "faster~"))


@pytest.mark.parametrize(
    ("setup", "is_executable", "modes"),
    [
        ("git config core.fileMode false && chmod +x a.py", True, ["100644", "100644"]),
        (
            "chmod +x a.py && git commit -qam x && git config core.fileMode false; chmod -x a.py",
            False,
            ["100755", "100644"],
        ),
        ("chmod +x a.py", True, ["100644", "100755"]),
        (":", True, ["100755", "100755"]),
    ],
)
def test_a_mode_changes_only_if_the_run_changed_it_and_git_minds_modes(project, setup, is_executable, modes):
    shell(project, setup)
    branch(project, dict.fromkeys(["a.py", "new.py"], (b"2\n", is_executable)))
    assert [line.split()[0] for line in shell(project, "git ls-tree faster a.py new.py").splitlines()] == modes


@pytest.mark.parametrize(("committed", "expected"), [(r"1\n", b"2\n"), (r"1\r\n", b"2\r\n")])
def test_line_ends_stay_as_they_were_committed(project, committed, expected):
    shell(project, f"printf '{committed}' > a.py && git commit -qam x --allow-empty && git config core.autocrlf true")
    (project / "a.py").write_bytes(b"1\r\n")
    branch(project, {"a.py": (b"2\r\n", False)})
    assert subprocess.check_output(["git", "cat-file", "blob", "faster:a.py"], cwd=project) == expected


def test_a_submodule_gets_its_own_commits_and_the_repository_points_at_them(project):
    shell(project, SUBMODULE)
    branch(project, {"a.py": (b"2\n", False)}, {"sub/b.py": (b"2\n", False)})
    assert shell(project / "sub", "git log --format=%s main..faster; git show faster:b.py") == "Step 1\n2\n"
    assert shell(project, "git rev-parse faster:sub faster~:sub") == shell(project / "sub", "git rev-parse faster main")
    assert not shell(project, "git status --porcelain")


def remote(name, url):
    return f"git remote add {name} {url} && git update-ref refs/remotes/{name}/main HEAD"


MINE, THEIRS = "git@host.invalid:me/r.git", "https://host.invalid/them/r"


@pytest.mark.parametrize(
    ("setup", "pushed_to", "owner"),
    [
        ([remote("origin", THEIRS)], "origin", ""),
        ([remote("origin", MINE), remote("upstream", THEIRS)], "origin", "me"),
        ([remote("origin", MINE), f"git remote add upstream {THEIRS}"], "origin", "me"),
        ([remote("origin", THEIRS), remote("fork", MINE), "git config remote.pushDefault fork"], "fork", "me"),
        ([remote("origin", THEIRS), remote("fork", MINE), "git config branch.main.pushRemote fork"], "fork", "me"),
        ([remote("origin", THEIRS), f"git remote set-url --push origin {MINE}"], "origin", "me"),
        (
            [remote("origin", MINE), remote("upstream", THEIRS), "git config remote.origin.gh-resolved base"],
            "origin",
            "",
        ),
    ],
)
def test_a_pull_request_from_a_fork_names_its_owner(project, monkeypatch, setup, pushed_to, owner):
    monkeypatch.setattr("shutil.which", lambda _: "gh")
    shell(project, " && ".join(setup))
    assert find_destination(project, "HEAD") == Destination(pushed_to, owner, "main")


def test_a_pull_request_is_refused_if_it_would_hold_the_forks_own_commits(project, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda _: "gh")
    shell(project, f"{remote('upstream', THEIRS)} && git commit -qm mine --allow-empty && {remote('origin', MINE)}")
    with pytest.raises(BadInput, match="a commit that upstream lacks"):
        find_destination(project, "HEAD")
