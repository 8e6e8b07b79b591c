"""The GitHub action: its script, as a runner would start it, and its files under the linters."""

import subprocess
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

    def run(changes, event="pull_request", depth=2, program=PROGRAM, **variables):
        git(origin, "switch", "-c", "fork")
        git(write(origin, changes), "add", ".")
        git(origin, "commit", "-m", "change")
        git(origin, "switch", "main")
        git(origin, "merge", "--no-ff", "fork", "-m", "merge")
        git(tmp_path, "clone", f"--depth={depth}", origin.as_uri(), "checkout")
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
        assert git(tmp_path / "checkout", "rev-parse", "HEAD") == git(origin, "rev-parse", "HEAD")
        return done, (place / "summary").read_text(), (place / "output").read_text()

    return run


def test_a_slower_pull_request_fails_the_job_and_its_settings_do_not_lift_the_sandbox(runner, tmp_path):
    escape = f"import os\nos.system('touch {tmp_path}/decoy 2>/dev/null')\n"
    done, summary, output = runner({"lib.py": escape + LIBRARY.format(0.2, 1), "waggle.toml": 'sandbox = "none"\n'})
    assert done.returncode == 1 and "proved slower" in summary and output.startswith("outcome=slower\njson=")
    assert not (tmp_path / "decoy").exists()


def test_what_a_fork_prints_is_no_command_to_the_runner(runner):
    done, _, output = runner({"lib.py": "exit('\\n::error::forged')\n"})
    first, *between, last = done.stdout.splitlines()
    assert first == f"::stop-commands::{last.strip(':')}" and "::error::forged" in "".join(between)
    assert not done.stderr and output.startswith("outcome=invalid\n")


@pytest.mark.parametrize(
    ("how", "cure"),
    [
        ({"event": "pull_request_target"}, "only on the event pull_request"),
        ({"depth": 1}, "depth: 2"),
        ({"GITHUB_SHA": "0" * 40}, "no ref"),
    ],
)
def test_a_workflow_that_is_unsafe_or_lacks_the_base_is_refused(runner, how, cure):
    done, summary, _ = runner({"lib.py": ""}, **how)
    assert (done.returncode, summary) == (2, "") and cure in done.stdout


def test_each_line_of_accept_becomes_a_flag(runner, tmp_path):
    write(tmp_path, {"echo": '#!/bin/sh\necho "$@" >&2\n'})
    (tmp_path / "echo").chmod(0o755)
    done, _, _ = runner({"lib.py": ""}, program=tmp_path / "echo", INPUT_ACCEPT="lib.a\n\nlib.b/result\n")
    assert "--benchmark=bench.py --accept=lib.a --accept=lib.b/result\n" in done.stdout


@pytest.mark.parametrize(("allowed", "status"), [("", 3), ("true", 0)])
def test_an_undecided_gate_fails_the_job_unless_it_is_allowed(runner, tmp_path, allowed, status):
    write(tmp_path, {"undecided": """#!/bin/sh\necho '{"outcome": "cannot_tell", "gate": "undecided"}'; exit 3\n"""})
    (tmp_path / "undecided").chmod(0o755)
    done, _, output = runner({"lib.py": ""}, program=tmp_path / "undecided", INPUT_ALLOW_UNDECIDED=allowed)
    assert done.returncode == status and output.endswith("gate=undecided\n")
