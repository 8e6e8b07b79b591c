"""Bad input exits 2 with the cause and the cure, before anything is spent or overwritten."""

import errno
import subprocess
import sys

import pytest

from tasks.sandbox.launcher import kernel, seccomp
from tests.support.toy import make_task, write
from waggle.commands.allow import allow
from waggle.config.settings import read_settings
from waggle.errors import BadInput

LOCAL = ("--model", "openai:local", "--base-url", "http://127.0.0.1:9/v1")


@pytest.mark.parametrize(
    ("files", "keys", "flags", "message"),
    [
        ({}, {"run": {"timout": "1s"}}, (), 'did you mean "timeout"?'),
        ({}, {"editable": ["*.py"]}, (), "editable matches no file"),
        ({"workspace/solve.sh": "echo 1"}, {}, (), "no knobs and the run has no model"),
        (
            {},
            {"run": {"command": "echo oops; exit 4"}},
            (),
            "the baseline is invalid: [run] command exited with status 4",
        ),
        ({"judge/score.sh": "echo oops"}, {}, (), "not a JSON object"),
        ({}, {"run": {"command": "echo 1 1 > $WAGGLE_OUTPUT/answer"}}, (), "an edit would never run"),
        ({}, {"run": {"readable": "."}}, (), "could read the judge"),
        ({}, {"run": {"python": "no/python"}}, (), "does not run"),
        ({}, {}, ("--model", "anthropic:claude-sonnet-4-5"), "set ANTHROPIC_API_KEY"),
        ({}, {}, ("--model", "antropic:x"), 'did you mean "anthropic"?\n'),
        ({}, {}, ("--agent-kind", "tunner"), 'did you mean "tuner"?\n'),
        ({}, {}, (*LOCAL, "--budget", 1), "add --price"),
        ({}, {}, (*LOCAL, "--budget", 0.01, "--price", "3,15"), "raise --budget"),
        ({}, {}, (*LOCAL, "--price", "1,1", "--reducer-model", "openai:small"), "add --price openai:small="),
        ({}, {}, (*LOCAL, "--price", "openai:locl=1,1"), 'did you mean "openai:local"?'),
        ({}, {}, (*LOCAL, "--harness", "efficient"), 'did you mean "efficiency"?'),
        ({}, {}, ("--time", "soon"), '--time is "soon"; write a duration'),
        ({}, {}, ("--groups", 0), '--groups is "0"'),
    ],
)
def test_a_run_that_cannot_work_is_refused_and_leaves_nothing(waggle, tmp_path, files, keys, flags, message):
    assert message in waggle.refuses(
        "run", make_task(tmp_path / "task", files, **keys), *flags, "--out", "run", "--json"
    )
    assert not (tmp_path / "run").exists()


def test_a_missing_task_run_or_server_program_is_named(waggle):
    assert 'no bundled task called "nowhere"' in waggle.refuses("run", "nowhere")
    assert "there is no run" in waggle.refuses("status")
    assert "not a run's folder" in waggle.refuses("audit", "nowhere")
    assert "apt install nats-server" in waggle.refuses("run", "circles", env={"WAGGLE_NATS_SERVER": "/bin/true"})


def test_a_folder_that_holds_a_run_or_anything_else_is_left_alone(waggle, tmp_path):
    task = make_task(tmp_path / "task")
    waggle("run", task, "--max-evaluations", 1, "--out", "run")
    before = waggle.events("run")
    assert "already holds a run" in waggle.refuses("run", task, "--out", "run")
    assert "not an empty folder" in waggle.refuses("run", task, "--out", "task")
    assert waggle.events("run") == before


def without(*calls):
    """A function that makes these system calls fail in a new process, as on a kernel that lacks or forbids them."""

    def hide():
        kernel.prctl(kernel.PR_SET_NO_NEW_PRIVS, 1)
        seccomp.install(seccomp.assemble(iter([seccomp.Rule(calls, 0x00050000 | errno.ENOSYS)])))

    return hide


@pytest.mark.slow
def test_each_half_of_the_sandbox_serves_without_the_other_and_what_is_missing_is_named(waggle, tmp_path, namespaces):
    pool = "python -c 'import multiprocessing; multiprocessing.Lock()' 2>said || ! grep -v ^Trace said"
    task = make_task(tmp_path / "task", run={"check": pool})
    assert waggle.json("verify", task, preexec_fn=without("landlock_create_ruleset"))["sandbox"] == "namespaces"
    found = waggle.json("doctor", preexec_fn=without("mount"))
    assert found["sandbox"]["ok"] and not found["namespaces"]["ok"]
    assert "namespaces are not allowed here; " in found["namespaces"]["detail"]
    assert "namespaces are not allowed here; " in waggle.refuses("verify", task, preexec_fn=without("mount"))
    assert "leave out --sandbox landlock" in waggle.refuses("verify", task, "--sandbox", "landlock")
    flags = "--sandbox", "landlock", "--max-evaluations", 1, "--out", "run"
    assert waggle.json("run", make_task(tmp_path / "plain"), *flags)["sandbox"] == "landlock"


def test_without_a_sandbox_a_model_is_refused_and_tuners_are_warned(waggle, tmp_path, sandbox):
    task, hide_both = make_task(tmp_path / "task"), without("landlock_create_ruleset", "mount")
    assert "--sandbox none" in waggle.refuses("run", task, *LOCAL, preexec_fn=hide_both)
    candidate = "verify", task, "--candidate", task / "workspace"
    assert "--sandbox none" in waggle.refuses(*candidate, preexec_fn=hide_both)
    assert waggle.json(*candidate, "--sandbox", "none", preexec_fn=hide_both)["sandbox"] == "none"
    assert waggle.json("doctor", preexec_fn=hide_both)["sandbox"]["ok"] is False
    assert "offers no sandbox" in waggle("run", task, "--target", -30, "--out", "run", preexec_fn=hide_both).stderr
    assert {event["sandbox"] for event in waggle.events("run", "verified")} == {"none"}


def test_flags_beat_variables_which_beat_the_file_and_a_cases_seed_is_no_setting(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"waggle.toml": 'groups = 2\ngroup-size = 2\ntime = "1h"\nbudget = "$5"'}))
    allow()
    for name, value in {"WAGGLE_GROUPS": "3", "WAGGLE_GROUP_SIZE": "3", "WAGGLE_SEED": "7"}.items():
        monkeypatch.setenv(name, value)
    settings = read_settings(groups="4", time=None)
    assert (settings.groups, settings.group_size, settings.time, settings.budget, settings.seed) == (
        4,
        3,
        3600,
        5,
        None,
    )
    monkeypatch.setenv("WAGGLE_RUN_SEED", "x")
    with pytest.raises(BadInput, match='WAGGLE_RUN_SEED is "x"'):
        read_settings()
    write(tmp_path, {"waggle.toml": "grops = 2"})
    with pytest.raises(BadInput, match='grops is not a known key; did you mean "groups"'):
        read_settings(seed="1")


def test_help_imports_nothing_heavy():
    traced = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "waggle", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in traced.stderr.splitlines()}
    assert "verify" in traced.stdout and "typer" in imported
    assert not imported & {"pydantic", "nats", "anyio", "optuna", "pydantic_ai", "msgspec"}
