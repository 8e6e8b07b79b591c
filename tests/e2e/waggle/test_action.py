"""The GitHub action: its script, as a runner would start it, and its files under the linters."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.command import PROGRAM
from tests.support.repository import git, repository
from tests.support.toy import write

ROOT = Path(__file__).parents[3]
LIBRARY = "import time\ntime.sleep({})\nANSWER = {!r}\n"


@pytest.fixture
def runner(waggle, tmp_path):
    """Checks out the merge of a pull request with these files, and runs the script."""
    venv.create(tmp_path / "env", symlinks=True)
    write(next(tmp_path.glob("env/lib/*/site-packages")), {"installed.py": ""})
    files = {"lib.py": LIBRARY.format(0.05, 1), "bench.py": "import installed, lib\nprint(lib.ANSWER)\n"}
    origin, place = repository(tmp_path / "origin", files), write(tmp_path / "runner", {"summary": "", "output": ""})

    def run(changes, event="pull_request", depth=2, program=PROGRAM, earlier_step="", **variables):
        git(origin, "switch", "-c", "fork")
        git(write(origin, {name: text or "" for name, text in changes.items()}), "add", ".")
        for name in (name for name, text in changes.items() if text is None):
            git(origin, "rm", "-f", name)
        git(origin, "commit", "-m", "change")
        git(origin, "switch", "main")
        git(origin, "merge", "--no-ff", "fork", "-m", "merge")
        git(tmp_path, "clone", f"--depth={depth}", origin.as_uri(), "checkout")
        subprocess.run(earlier_step, shell=True, cwd=tmp_path / "checkout", check=True)
        env = waggle.env | {
            "GITHUB_EVENT_NAME": event,
            "GITHUB_WORKSPACE": str(tmp_path / "checkout"),
            "GITHUB_SHA": git(origin, "rev-parse", "HEAD").strip(),
            "GITHUB_STEP_SUMMARY": str(place / "summary"),
            "GITHUB_OUTPUT": str(place / "output"),
            "PATH": f"{tmp_path}/env/bin:{waggle.env['PATH']}",
            "RUNNER_TEMP": str(place),
            "INPUT_COMMAND": "python bench.py",
            "INPUT_MAX_SLOWDOWN": "2%",
            "INPUT_BENCHMARK": "bench.py\n",
        }
        done = subprocess.run(
            [ROOT / "action/prove.sh", program], env=env | variables, capture_output=True, text=True, timeout=300
        )
        os.chown(tmp_path / "checkout", os.getuid(), -1)
        assert git(tmp_path / "checkout", "rev-parse", "HEAD") == git(origin, "rev-parse", "HEAD")
        return done, (place / "summary").read_text(), (place / "output").read_text()

    return run


def test_a_slower_pull_request_fails_the_job_and_its_settings_do_not_lift_the_sandbox(runner, tmp_path):
    escape = f"import os\nos.system('touch {tmp_path}/decoy 2>/dev/null')\n"
    done, summary, output = runner({"lib.py": escape + LIBRARY.format(0.2, 1), "waggle.toml": 'sandbox = "none"\n'})
    assert done.returncode == 1 and "proved slower" in summary and output.startswith("outcome=slower\njson=")
    assert not (tmp_path / "decoy").exists()


def test_on_a_schedule_the_projects_own_benchmark_is_gated_against_the_latest_tag(runner, tmp_path):
    origin = write(tmp_path / "origin", {"waggle.toml": '[benchmarks.load]\ncommand = "python bench.py"\n'})
    for step in (("add", "."), ("commit", "-m", "remember"), ("tag", "v1")):
        git(origin, *step)
    inputs = {"INPUT_AGAINST": "latest-tag", "INPUT_COMMAND": "", "INPUT_MAX_SLOWDOWN": "auto"}
    done, summary, _ = runner({"lib.py": LIBRARY.format(0.3, 1)}, "schedule", depth=9, **inputs)
    assert done.returncode == 1 and "proved over 2% slower: load" in summary


def test_what_a_fork_prints_is_no_command_to_the_runner(runner):
    done, _, output = runner({"lib.py": "exit('\\n::error::forged')\n"})
    first, *between, last = done.stdout.splitlines()
    assert first == f"::stop-commands::{last.strip(':')}" and "::error::forged" in "".join(between)
    assert not done.stderr and output.startswith("outcome=invalid\n")


@pytest.mark.parametrize(
    ("how", "cure"),
    [
        ({"event": "pull_request_target"}, "only on the event pull_request"),
        ({"event": "pull_request_target", "INPUT_AGAINST": "HEAD^"}, "only on the event pull_request"),
        ({"event": "schedule"}, "with against on schedule"),
        ({"event": "schedule", "INPUT_AGAINST": "latest-tag"}, "fetch-depth: 0"),
        ({"depth": 1}, "depth: 2"),
        ({"INPUT_FLAGS": "--env 'A=b"}, "quote that is not closed"),
        ({"GITHUB_SHA": "0" * 40}, "no ref"),
    ],
)
def test_a_workflow_that_is_unsafe_or_lacks_the_base_is_refused(runner, how, cure):
    done, summary, _ = runner({"lib.py": ""}, **how)
    assert (done.returncode, summary) == (2, "") and cure in done.stdout


def script(path, text):
    write(path.parent, {path.name: f"#!/bin/sh\n{text}\n"})
    path.chmod(0o755)
    return path


def test_each_line_of_accept_becomes_a_flag(runner, tmp_path):
    done, _, _ = runner(
        {"lib.py": ""}, program=script(tmp_path / "echo", 'echo "$@" >&2'), INPUT_ACCEPT="lib.a\n\nlib.b/result\n"
    )
    assert "--benchmark=bench.py --accept=lib.a --accept=lib.b/result\n" in done.stdout


@pytest.mark.parametrize(("allowed", "status"), [("", 3), ("true", 0)])
def test_an_undecided_gate_fails_the_job_unless_it_is_allowed(runner, tmp_path, allowed, status):
    write(tmp_path, {"undecided": """#!/bin/sh\necho '{"outcome": "cannot_tell", "gate": "undecided"}'; exit 3\n"""})
    (tmp_path / "undecided").chmod(0o755)
    done, _, output = runner({"lib.py": ""}, program=tmp_path / "undecided", INPUT_ALLOW_UNDECIDED=allowed)
    assert done.returncode == status and output.endswith("gate=undecided\n")


def test_flags_are_split_into_words_and_nothing_in_them_is_run(runner, tmp_path):
    flags = f"--check '' --env 'A=b c'\n--env \"B=$(touch {tmp_path}/decoy)\" --ignore-lines *;`id`"
    done, _, _ = runner({"lib.py": ""}, program=script(tmp_path / "echo", 'printf "<%s>" "$@" >&2'), INPUT_FLAGS=flags)
    words = "--benchmark=bench.py", "--check", "", "--env", "A=b c", "--env", f"B=$(touch {tmp_path}/decoy)"
    assert "".join(f"<{word}>" for word in (*words, "--ignore-lines", "*;`id`")) in done.stdout
    assert not (tmp_path / "decoy").exists()


def test_waggle_sees_the_base_and_later_steps_see_what_earlier_ones_left(runner, tmp_path):
    checkout = tmp_path / "checkout"
    step = "echo staged > lib.py; git add lib.py; echo edited > lib.py; echo again > bench.py; rm new; echo ours > made"
    hook = script(tmp_path / "hook", f"touch {tmp_path}/decoy")
    step += "".join(f"; cp {hook} .git/hooks/{name}" for name in ("post-checkout", "reference-transaction"))
    look = script(tmp_path / "look", f"cd {checkout}; (git status --short; cat lib.py; ls) >&2")
    done, _, _ = runner({"lib.py": "", "new": "", "bench.py": None}, program=look, earlier_step=step)
    assert done.returncode == 0 and f"\n?? made\n{LIBRARY.format(0.05, 1)}bench.py\nlib.py\nmade\n" in done.stdout
    assert [(checkout / name).read_text() for name in ("lib.py", "bench.py")] == ["edited\n", "again\n"]
    assert git(checkout, "status", "--short").splitlines() == ["MM lib.py", " D new", "?? bench.py", "?? made"]
    assert not (tmp_path / "decoy").exists()


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder away")
def test_a_checkout_of_another_user_is_read_as_in_a_container(runner):
    done, _, output = runner({"README.md": "Words."}, earlier_step="chown 1001 .")
    assert done.returncode == 0 and output.startswith("outcome=same\n"), done.stdout


@pytest.mark.parametrize(
    ("on_path", "spare", "used"),
    [("python3.12", "", "python3.12"), ("", "spare", "spare"), ("", "moved", "moved"), ("", "", "")],
)
def test_a_python3_that_is_too_old_is_passed_over(tmp_path, on_path, spare, used):
    programs = tmp_path / "bin"
    script(programs / "python3", "exit 1")
    pip = script(tmp_path / "pip", "echo installed")
    for name in filter(None, [on_path, spare]):
        starts = '[ "$LD_LIBRARY_PATH" ] || exit 127\n' if name == "moved" else ""
        makes = f"/bin/mkdir -p waggle-venv/bin; /bin/cp {pip} waggle-venv/bin; echo {name}"
        script(programs / name, f'{starts}[ "$2" = -m ] || exec {sys.executable} "$@"\n{makes}')
    for name in ("bash", "dirname"):
        (programs / name).symlink_to(shutil.which(name))
    env = {"PATH": programs, "RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "output", "GITHUB_ACTION_PATH": ROOT}
    subprocess.run([ROOT / "action/install.sh", "look"], env=env, check=True)
    env["SPARE_PYTHON"] = spare and programs / spare
    done = subprocess.run([ROOT / "action/install.sh"], env=env, capture_output=True, text=True)
    libraries = [f"libraries={programs}/../lib"] if spare == "moved" else []
    assert (tmp_path / "output").read_text().splitlines() == [f"python={on_path}", *libraries]
    assert done.stdout == f"{used}\ninstalled\n" if used else done.returncode == 2 and "3.11 or later" in done.stdout
