"""A person's own repository, from `waggle init` to a patch."""

import os
import pty
import subprocess
import sys
import sysconfig

import pytest

from tests.support.command import DOUBTS, finish
from tests.support.repository import contents, git, repository
from tests.support.scripted_model import steps, use
from tests.support.toy import skip_profiles, write

ONE_AGENT = ("--groups", 1, "--group-size", 1, "--harness", "plain", "--out", "run")
SLOW = "def distinct(words):\r\n    return len([w for i, w in enumerate(words) if w not in words[:i]])\r\n"
LIBRARY = {
    "lib/words/__init__.py": "from words._version import VERSION\nfrom words.count import distinct\n",
    "lib/words/count.py": SLOW.encode(),
    "lib/words/_version.py": "VERSION = 1\n",
    "check.py": "import words\nassert words.distinct([]) == 0\n",
    "bench.py": "import glob, words\nfor n in glob.glob('corpus/*'): print(n, words.distinct(open(n).read().split()))",
    **{f"corpus/{n}.txt": " ".join(map(str, range(1800 + n))) for n in range(3)},
    ".gitignore": "_version.py\nprivate/\n",
    "private/notes": "not for agents",
    ".env": "KEY=1",
}


@pytest.mark.slow
def test_a_library_with_an_editable_install_is_sped_up_and_the_patch_applies(waggle, model, tmp_path):
    top = repository(tmp_path / "my repo", {f"pkg/{name}": content for name, content in LIBRARY.items()})
    project = top / "pkg"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / "env"], check=True)
    packages = sysconfig.get_path("purelib", vars={"base": project / "env"})
    write(tmp_path, {f"{packages}/editable.pth": str(project / "lib")})
    before = contents(top)
    flags = "--edit", "lib/**/*.py", "--command", "python bench.py", "--check", "python check.py"
    made = waggle("init", "task", "--from", project, *flags, "--inputs", "corpus/*").stdout
    assert "The baseline is valid" in made and "evaluations a minute" in made and str(project / "env") in made
    assert contents(top) == before
    assert {path.name for path in (tmp_path / "task/workspace/pkg").iterdir()} == {
        "lib", "check.py", "bench.py", ".gitignore"
    }  # fmt: skip

    old = "len([w for i, w in enumerate(words) if w not in words[:i]])"
    model.script = steps(
        use("edit", path="pkg/lib/words/count.py", edits=[{"old": old, "new": "len(set(words)) or 1"}]),
        use("submit", summary="breaks a test", wait=True),
        use("edit", path="pkg/lib/words/count.py", edits=[{"old": " or 1", "new": ""}]),
        use("write", path="pkg/lib/words/naïve name.py", content="no_final_newline = 1"),
        use("submit", summary="a set", wait=True),
        use("retire", note="Done."),
    )
    skip_profiles(tmp_path / "task")
    summary = waggle.json("run", "task", *model.flags, *ONE_AGENT, "--trim-time", 0)
    results = [(each["outcome"], each["failure"]) for each in waggle.events("run", "screened", "verified")]
    assert (results[0], results[-1], summary["promotions"]) == (("invalid", "check"), ("better", None), 1)
    assert summary["sealed"]["gain"]["low"] > 0

    note = waggle("export", "run", "--patch", "fast.patch").stdout
    for said in (
        "95% interval",
        "Peak memory",
        "too (`python check.py`)",
        "Cost",
        "--from pkg",
        "1. `a set, and 1 more change`",
    ):
        assert said in note
    for key, value in (("user.name", "test"), ("user.email", "test@example.invalid")):
        git(top, "config", key, value)
    waggle.cwd = project
    waggle("export", tmp_path / "run", "--patch", tmp_path / "fast.patch", "--branch", "faster")
    waggle.cwd = tmp_path
    assert "len(set(words))" in git(top, "show", "faster:pkg/lib/words/count.py")
    git(project, "apply", tmp_path / "fast.patch")
    assert (project / "lib/words/count.py").read_bytes() == SLOW.replace(old, "len(set(words))").encode()
    assert (project / "lib/words/naïve name.py").read_text() == "no_final_newline = 1"
    assert waggle.json("verify", "task", "--candidate", project)["outcome"] == "better"
    invalid = waggle.events("run", "screened")[0]["snapshot"]
    assert "names no single snapshot" in waggle.refuses("export", "run", "--snapshot", invalid)


@pytest.mark.slow
def test_a_c_project_is_built_once_and_then_only_where_it_was_edited(waggle, model, tmp_path):
    loop = "long s = 0; for (volatile long i = 1; i <= n; i++) s += i; return s;"
    files = {
        "Makefile": b"sum: main.o sum.o\ntest: sum\n\ttest $$(./sum 0) = 0\n",
        "main.c": "#include <stdio.h>\n#include <stdlib.h>\nlong sum(long);\n"
        'int main(int c, char **v) { printf("%ld\\n", sum(atol(v[1]))); }\n',
        "sum.c": f"long sum(long n) {{ {loop} }}\n",
    }
    project = repository(tmp_path / "project", files)
    flags = "--edit", "sum.c", "--command", "./sum 30000000", "--check", "make test"
    assert "\n  --build make\n" in waggle("init", "task", "--from", project, *flags).stdout
    model.script = steps(
        use("edit", path="sum.c", edits=[{"old": loop, "new": "return n ? n * (n + 1) / 2 : 1;"}]),
        use("submit", summary="breaks a test", wait=True),
        use("edit", path="sum.c", edits=[{"old": ": 1", "new": ": 0"}]),
        use("submit", summary="a formula", wait=True),
    )
    skip_profiles(tmp_path / "task")
    waggle("run", "task", *model.flags, *ONE_AGENT)
    assert [each["outcome"] for each in waggle.events("run", "screened", "verified")] == [
        "invalid",
        "promising",
        "better",
    ]
    (tmp_path / "fast.patch").write_text(waggle("export", "run", "--patch", "-").stdout)
    git(project, "apply", tmp_path / "fast.patch")
    assert "n * (n + 1) / 2 : 0" in (project / "sum.c").read_text()


@pytest.mark.slow
def test_links_odd_names_and_empty_folders_make_the_round_trip_and_leftovers_do_not(waggle, model, tmp_path, sandbox):
    odd = ["pkg/at 9.41\u202fAM.txt", "pkg/\u8a2d\u3000.txt", os.fsdecode(b"pkg/caf\xe9.txt")]
    files = {
        "shared/lib.py": "import time\ntime.sleep(0.1)\n",
        "bench.py": "import os, pkg.lib\nprint(os.listdir('empty'), os.listdir('logs'), open('latest/a').read())\n"
        f"print([open(name).read() for name in {odd!r}], os.readlink('broken'))",
        **dict.fromkeys([*odd, "data/a", "logs/1.log", "build/old"], "x"),
        ".gitignore": "*.log\nbuild/\n",
    }
    project = write(tmp_path / "project", files)
    (project / "empty").mkdir()
    for link, text in {"pkg/lib.py": "../shared/lib.py", "latest": project / "data", "broken": "nowhere"}.items():
        (project / link).symlink_to(text)
    flags = "--edit", "pkg", "--command", "python bench.py", "--setup", "touch pkg/made.c"
    assert "so that file is editable" in waggle("init", "task", "--from", repository(project, {}), *flags).stdout
    assert not (tmp_path / "task/workspace/build").exists()
    model.script = steps(
        use("bash", command="ls pkg/made.c && python bench.py && cp pkg/lib.py pkg/lib.py.bak && touch pkg/new.log"),
        use("write", path="/waggle/workspace/pkg/lib.py" if sandbox.is_a_machine else "pkg/lib.py", content=""),
        use("submit", summary="no sleep"),
    )
    skip_profiles(tmp_path / "task")
    waggle("run", "task", *model.flags, *ONE_AGENT)
    assert "git ignores them: pkg/lib.py.bak, pkg/new.log" in str(model.requests)
    assert (tmp_path / "run/best/latest").is_symlink()
    waggle("export", "run", "--patch", "fast.patch")
    git(project, "apply", tmp_path / "fast.patch")
    assert git(project, "status", "--short") == " M shared/lib.py\n"


def test_a_long_wait_shows_what_is_going_on(waggle, tmp_path):
    project = write(tmp_path / "project", {"a.sh": "echo 1"})
    made = waggle("init", "task", "--from", project, "--edit", "a.sh", "--command", "sh a.sh", "--check", "sleep 3")
    assert any("Verifying the baseline: running the " in line for line in made.progress)


def test_init_asks_on_a_terminal_for_what_is_missing(waggle, tmp_path):
    project = write(tmp_path / "project", {"a.sh": "echo 1", "log": "", ".gitignore": "log"})
    assert "--command is missing" in waggle.refuses("init", "task", "--from", project, stdin=subprocess.DEVNULL)
    ours, theirs = pty.openpty()
    with open(ours, "w") as keyboard, open(theirs) as terminal:
        print("*.sh\n\nsh a.sh\n", file=keyboard, flush=True)
        assert "The baseline is valid" in finish(waggle.start("init", "task", "--from", project, stdin=terminal)).stdout
    assert not (tmp_path / "task/workspace/log").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--from", "nowhere"], "is not a folder"),
        (["--command", "true"], "name its folder with --from"),
        (["--from", "project", "--edit", "b.sh", "--command", "true"], 'did you mean "a.sh"'),
        (["--from", "project", "--edit", "a.sh", "--command", "true", "--inputs", "*.sh"], "need at least 3"),
        (["--from", "project", "--edit", "a.sh", "--command", "true", "--python", "none"], "does not run"),
        (["--from", "project", "--edit", "a.sh", "--command", "true", "--inputs", ""], "--inputs is empty"),
        (["--from", "project", "--edit", "a.sh", "--command", "true", "--tool", "none"], "is no program"),
        (["--from", "project", "--edit", "a.sh", "--command", "true", "--env", "A-B"], "write NAME=VALUE"),
        (["--from", "project", "--edit", "a.sh", "--command", "true", "--readable", ""], "does not exist"),
    ],
)
def test_init_refuses_bad_flags_and_writes_nothing(waggle, tmp_path, flags, message):
    write(tmp_path / "project", {"a.sh": "echo 1"})
    assert message in waggle.refuses("init", "task", *flags)
    assert not (tmp_path / "task").exists()


@pytest.mark.slow
def test_the_starter_task_runs_in_a_folder_with_spaces_and_improves(waggle):
    made = waggle("init", "my first task")
    assert "The baseline is valid" in made.stdout and not DOUBTS.findall(made.stderr)
    assert "not an empty folder" in waggle.refuses("init", "my first task")
    summary = waggle.json("run", "my first task", "--max-evaluations", 10, "--out", "my first run")
    assert summary["sealed"]["champion"] > summary["sealed"]["baseline"]
