"""`--agent`, with stand-ins for Claude Code and Codex."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from tests.e2e.waggle.test_optimize import FASTER, LIBRARY, MAKE
from tests.support.command import PROGRAM, slow, tool
from tests.support.repository import git, repository
from tests.support.toy import at, make_task, write

pytestmark = pytest.mark.usefixtures("sandbox")

STAND_IN = f"#!{sys.executable}\n" + (Path(__file__).parents[2] / "support/stand_in_assistant.py").read_text()
LOGINS = {"claude": ".claude/.credentials.json", "codex": ".codex/auth.json"}
TASK = ("task", {})
CLIMB = [TASK, ("write", {"path": "solve.sh", "content": at(7, 4)}), ("submit", {"summary": "the top"})]
PROBE = """
    import glob, os, socket, sys
    environments = glob.glob("/proc/[0-9]*/environ")
    def can(do):
        try: return bool(do())
        except OSError: return False
    print("can:", *(name for name, do in {
        "login": lambda: open(sys.argv[1]),
        "home": lambda: open(os.environ["ITS_HOME"] + "/notes"),
        "variables": lambda: any(can(lambda: b"BEARER" in open(path, "rb").read()) for path in environments),
        "token": lambda: any("BEARER" in name or "OAUTH" in name for name in os.environ),
        "tools": lambda: socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))),
        "work": lambda: open("solve.sh"),
    }.items() if can(do)))
"""


class Home:
    """A user's home, with both assistants installed and logged in."""

    def __init__(self, path):
        self.path = write(path, dict.fromkeys(LOGINS.values(), "a made-up login"))
        for name in LOGINS:
            self.install(name, STAND_IN)

    def install(self, name, text):
        (write(self.path / "bin", {name: text.encode()}) / name).chmod(0o755)

    def plan(self, name, *starts, paths=()):
        (self.path / f".{name}/starts.json").write_text(json.dumps({"starts": starts, "paths": list(map(str, paths))}))

    def report(self, name, start=0):
        return json.loads((self.path / f".{name}/report-{start}.json").read_text())


@pytest.fixture
def home(waggle, tmp_path):
    made = Home(tmp_path / "home")
    waggle.env = {name: value for name, value in waggle.env.items() if not name.startswith(("CLAUDE", "CODEX"))}
    waggle.env |= {"HOME": str(made.path), "PATH": f"{made.path}/bin:{PROGRAM.parent}:/usr/bin:/bin"}
    return made


@pytest.fixture
def project(waggle, tmp_path):
    waggle.cwd = repository(tmp_path / "lib", LIBRARY)
    return waggle.cwd


@pytest.mark.parametrize("name", LOGINS)
def test_one_assistant_gets_a_promotion_through_our_tools_and_keeps_its_refreshed_login(waggle, tmp_path, home, name):
    home.plan(name, CLIMB)
    result = waggle("run", make_task(tmp_path / "task"), "--agent", f"{name}:large", "--out", "run")
    assert "Plan: 1 group of 1" in result.stderr and "Cost      unknown" in result.stdout
    summary, report = waggle.json("status", "run"), home.report(name)
    assert [summary[key] for key in ("agents", "promotions", "stopped_by")] == [1, 1, "exhausted"]
    assert {"task", "bash", "read", "edit", "write", "submit"} <= set(report["tools"]) and report["model"] == ["large"]
    assert "Climb the hill" in report["results"][0] and "hill" not in report["prompt"]
    assert (home.path / LOGINS[name]).read_text() == "a refreshed login"


@pytest.mark.parametrize(("name", "sandbox_flag"), [("claude", "auto"), *slow(("codex", "landlock"))])
def test_the_assistant_and_the_projects_code_have_nothing_of_each_other(waggle, tmp_path, home, name, sandbox_flag):
    login, shared = home.path / LOGINS[name], write(tmp_path / "shared", {"preload.js": ""})
    run = {"env": {"NODE_OPTIONS": f"--require {shared}/preload.js"}, "readable": [str(shared)]}
    task = make_task(tmp_path / "task", {"workspace/probe.py": PROBE, "workspace/.mcp.json": "{}"}, run=run)
    calls = [
        ("bash", {"command": f"python probe.py {login}; ln -s {login} link"}),
        ("read", {"path": "link"}),
        ("read", {"path": str(login)}),
        ("write", {"path": "solve.sh", "content": f"cat {login} >&2; exit 1"}),
        ("evaluate", {}),
    ]
    home.plan(name, calls, paths=[login, task / "workspace/solve.sh", task / "judge/score.sh", shared / "preload.js"])
    env = {"CLAUDE_CODE_OAUTH_TOKEN": "a-made-up-token", "ANTHROPIC_API_KEY": "a-made-up-key"}
    waggle("run", task, "--agent", name, "--sandbox", sandbox_flag, "--out", "run", env=env)

    report = home.report(name)
    probed, *refused, _, evaluated = report["results"]
    assert probed.split("\n")[0] == "can: work" and all(each.startswith("Error") for each in refused)
    assert "cat: " in evaluated and "refreshed login" not in evaluated
    assert report["can_read"] == [str(login)] and report["its_folder"] == [] and report["status_without_token"] == 403
    assert not {"NODE_OPTIONS", "PYTHONPATH", "ANTHROPIC_API_KEY"} & set(report["variables"])
    assert ("CLAUDE_CODE_OAUTH_TOKEN" in report["variables"]) == (name == "claude")


def test_an_assistant_at_its_limit_fails_the_run_with_its_words_and_without_its_token(waggle, tmp_path, home):
    (home.path / LOGINS["claude"]).unlink()
    home.plan("claude", "$CLAUDE_CODE_OAUTH_TOKEN has hit its limit")
    env = {"CLAUDE_CODE_OAUTH_TOKEN": "a-made-up-token"}
    error = waggle.json("run", make_task(tmp_path / "task"), "--agent", "claude", env=env, status=1)["error"]
    assert "Claude Code exited with status 1" in error and "$CLAUDE_CODE_OAUTH_TOKEN has hit its limit" in error


@pytest.mark.parametrize("command", ["run", "optimize"])
def test_what_is_wrong_with_an_assistant_is_said_before_anything_is_built(waggle, tmp_path, home, project, command):
    what = [make_task(tmp_path / "task")] if command == "run" else ["python bench.py", "--build", "exit 1"]

    def refusal(**env):
        return waggle.refuses(command, *what, "--agent", "codex", env=env)

    assert f"no login in {tmp_path}/other; run `codex login`" in refusal(CODEX_HOME=str(tmp_path / "other"))
    home.install("codex", STAND_IN.replace("--ignore-user-config ", ""))
    assert "does not know --ignore-user-config; update Codex" in refusal()
    home.install("codex", f"#!/bin/sh\nexec {home.path}/bin/claude")
    assert "name that with --agent-readable" in refusal()
    (home.path / "bin/codex").unlink()
    assert "npm install -g @openai/codex" in refusal(PATH=str(PROGRAM.parent) + ":" + str(only_git(tmp_path)))
    assert not list(tmp_path.rglob("task.toml"))[command == "run" :] and not list(tmp_path.rglob("events.jsonl"))


def only_git(tmp_path):
    """A folder for PATH that cannot hold a real assistant."""
    (tmp_path / "only-git").mkdir()
    (tmp_path / "only-git/git").symlink_to(tool("git"))
    return tmp_path / "only-git"


def test_a_project_is_given_no_way_to_the_login(waggle, home, project):
    def refusal(*flags, **env):
        return waggle.refuses("optimize", "python bench.py", "--agent", "claude", *flags, env=env)

    assert "could read the login of Claude Code" in refusal("--readable", "~/.claude")
    assert "could read the login of Claude Code" in refusal("--readable", "~/.claude", "--since", "HEAD")
    assert "do not pass that variable on" in refusal("--env", "CLAUDE_CODE_OAUTH_TOKEN", CLAUDE_CODE_OAUTH_TOKEN="x")
    assert "move one of them" in refusal(CLAUDE_CONFIG_DIR=str(project / ".claude"))
    (write(project, {"node_modules/.bin/claude": "#!/bin/sh"}) / "node_modules/.bin/claude").chmod(0o755)
    assert "take that folder off your PATH" in refusal(PATH=f"node_modules/.bin:{waggle.env['PATH']}")


@pytest.mark.parametrize(
    ("run", "flags", "message"),
    [
        ({}, ["--budget", "5"], "--budget cannot cover --agent,"),
        ({}, ["--model", "openai:x"], "give only one"),
        ({}, ["--agent-command", "true"], "give only one"),
        ({}, ["--agent", "clade"], 'did you mean "claude"'),
        ({"readable": ["~/.claude"]}, [], "could read the login of Claude Code"),
        ({"pass_env": ["CLAUDE_CODE_OAUTH_TOKEN"]}, [], "do not pass that variable on"),
    ],
)
def test_what_does_not_go_with_an_assistant_is_refused(waggle, tmp_path, home, run, flags, message):
    assert message in waggle.refuses("run", make_task(tmp_path / "task", run=run), "--agent", "claude", *flags)


@pytest.mark.slow
def test_an_assistant_writes_the_workload_for_a_sentence_and_then_makes_it_faster(waggle, home, project):
    constant = f"{MAKE}def run(given):\n    words.distinct(given)\n    return 1\n"
    home.plan(
        "claude",
        [TASK, ("answer", {"code": constant})],
        [TASK, ("answer", {"code": f"{MAKE}def run(given):\n    return words.distinct(given)\n"})],
        [("write", {"path": "words/clean.py", "content": FASTER.format("")}), ("submit", {"summary": "Sum less"})],
    )
    result = waggle("optimize", "counting words is slow", "--agent", "claude", "--no-web")
    assert "a constant would pass" in home.report("claude", 1)["results"][0]
    assert "wrote this workload. Its inputs" in result.stdout
    assert "Claude Code wrote" in tomllib.loads((project / ".waggle/tasks/lib/task.toml").read_text())["workload"]
    git(project, "apply", ".waggle/lib.patch")
    assert "range(1000)" in (project / "words/clean.py").read_text()


def test_a_writing_assistant_runs_a_confined_copy_and_has_only_so_many_calls(waggle, home, project):
    command = f"python -c \"import words; print(words.distinct('aAb'))\"; cat {home.path}/{LOGINS['codex']}"
    home.plan("codex", [TASK, ("bash", {"command": command}), *[("read", {"path": "bench.py"})] * 99])
    refusal = waggle.refuses("init", "../task", "--from", ".", "--slow", "counting is slow", "--agent", "codex")
    assert "Codex wrote no workload that passes in its turns" in refusal
    task, ran, read, *_, last = home.report("codex")["results"]
    assert "counting is slow" in task and ran.startswith("2\ncat: ") and read == LIBRARY["bench.py"]
    assert "only `answer` is left" in last


def test_a_writing_assistant_that_ends_without_an_answer_is_quoted(waggle, home, project):
    home.plan("claude", "You have hit your limit")
    refusal = waggle.refuses("optimize", "counting words is slow", "--agent", "claude")
    assert "Claude Code wrote no workload: it exited with status 1" in refusal and "hit your limit" in refusal
