"""Agents whose loop is not ours: a command on a host, and a guest over MCP."""

import json
import signal
import socket
import subprocess

import anyio
import pytest
from mcp import Client, StdioServerParameters

from tests.support.command import PROGRAM, command_line, descendants, eventually, finish
from tests.support.toy import ENDLESS, at, make_task, write

pytestmark = pytest.mark.usefixtures("sandbox")

MCP_AGENT = """\
import anyio, json, os
from mcp import Client, StdioServerParameters
async def main():
    server = json.load(open(os.environ["WAGGLE_MCP_CONFIG"]))["mcpServers"]["waggle"]
    async with Client(StdioServerParameters(**server)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools][:3] == ["board", "evaluate", "submit"]
        assert (await client.call_tool("submit", {})).is_error
        open("solve.sh", "w").write("echo 7 4 > $WAGGLE_OUTPUT/answer")
        await client.call_tool("submit", {"summary": "over MCP"})
anyio.run(main)
"""


def test_a_command_works_through_shell_commands_and_its_cost_is_unknown(waggle, tmp_path):
    script = f"""#!/bin/sh
        case $WAGGLE_PROMPT in *"Climb the hill"*"waggle submit"*) ;; *) exit 1;; esac
        printf '{at(7, 4).encode("unicode_escape").decode()}' > solve.sh
        waggle post note "$(waggle evaluate)" && waggle submit "the top" && waggle checkout baseline
        waggle post note "back at $(head -c 3 solve.sh); $(waggle board | grep -c promotion) promotion"
    """
    program = write(tmp_path / "programs", {"agent": script.encode()}) / "agent"
    program.chmod(0o755)
    result = waggle("run", make_task(tmp_path / "task"), "--agent-command", program, "--out", "run")
    assert "Cost      unknown" in result.stdout
    summary = waggle.json("status", "run")
    assert [summary[key] for key in ("agents", "promotions", "cost_usd", "stopped_by")] == [1, 1, None, "exhausted"]
    posts = [post["text"] for post in waggle.events("run", "posted")]
    assert "dev score 0" in posts[0] and posts[1] == "back at X=1; 1 promotion"


def test_a_command_reaches_the_swarm_with_the_official_mcp_client(waggle, tmp_path):
    task = make_task(tmp_path / "task", {"workspace/agent.py": MCP_AGENT})
    assert waggle.json("run", task, "--agent-command", "python agent.py", "--target", 0)["champion"]["score"] == 0


def test_a_command_gets_what_is_named_and_its_candidates_get_none_of_it(waggle, tmp_path):
    home = write(tmp_path / "home", {".login/token": "logged-in", "diary": "decoy"})
    probe = f"""
        import os, socket
        def can(do):
            try: return bool(do() or 1)
            except (OSError, KeyError): return False
        print(*(name for name, do in {{
            "variable": lambda: os.environ["AGENT_KEY"], "other": lambda: os.environ["OTHER_KEY"],
            "login": lambda: open(os.path.expanduser("~/.login/token"), "a"),
            "login-path": lambda: open("{home}/.login/token"), "diary": lambda: open("{home}/diary"),
            "network": lambda: socket.create_connection(("127.0.0.1", PORT)),
            "unix": lambda: socket.socket(socket.AF_UNIX).connect("{tmp_path}/s"),
            "credentials": lambda: open("{tmp_path}/run/private/nats/worker.creds"),
        }}.items() if can(do)))
    """
    with socket.create_server(("127.0.0.1", 0)) as decoy, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(str(tmp_path / "s"))
        unix.listen()
        files = {"workspace/probe.py": probe.replace("PORT", str(decoy.getsockname()[1]))}
        command = """waggle post note "$(python probe.py)"
            echo 'echo "[$(python probe.py)]"; exit 1' > solve.sh; waggle evaluate; echo $AGENT_KEY; exit 3"""
        flags = "--agent-command", command, "--agent-env", "AGENT_KEY", "--agent-folder", "~/.login"
        env = {"HOME": str(home), "AGENT_KEY": "decoy-key", "OTHER_KEY": "x"}
        summary = waggle.json("run", make_task(tmp_path / "task", files), *flags, "--out", "run", env=env)
    assert waggle.events("run", "posted")[0]["text"] == "variable login login-path network"
    assert waggle.events("run", "evaluated")[0]["reason"].endswith("[]")
    assert "exited with status 3" in summary["warnings"][0]
    assert "decoy-key" not in (tmp_path / "run/events.jsonl").read_text()


def test_a_caller_without_the_token_is_turned_away(waggle, tmp_path):
    caller = """
        import os, socket
        port = open(os.path.dirname(os.environ["WAGGLE_MCP_CONFIG"]) + "/line").read().split(":")[0]
        for greeting in (b'["wrong", "post", {"kind": "note", "text": "forged"}]', b"[1, 2, 3]", b"not JSON"):
            with socket.create_connection(("127.0.0.1", int(port))) as line:
                line.sendall(greeting + b"\\n")
                assert line.recv(100) == b""
    """
    command = "python caller.py && waggle post note sound && waggle evaluate"
    waggle(
        "run", make_task(tmp_path / "task", {"workspace/caller.py": caller}), "--agent-command", command, "--out", "run"
    )
    assert {post["text"] for post in waggle.events("run", "posted")} == {"sound"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--budget", "$5"], "--budget cannot cover"),
        (["--model", "openai:x"], "give only one"),
        (["--agent-env", "NOT_SET_ANYWHERE"], "which is not set"),
        (["--agent-env", "WAGGLE_NATS"], "is not for an agent"),
        (["--agent-folder", "task"], "could read the judge"),
        (["--agent-folder", "~"], "your whole home"),
        (["--agent-readable", "nowhere"], "does not exist"),
    ],
)
def test_what_a_command_cannot_be_given_is_refused(waggle, tmp_path, flags, message):
    assert message in waggle.refuses("run", make_task(tmp_path / "task"), "--agent-command", "true", *flags)


@pytest.mark.slow
def test_a_command_is_ended_while_the_coordinator_is_gone(waggle, tmp_path):
    command = "waggle post note begun; exec sleep 299"
    run = waggle.start("run", make_task(tmp_path / "task"), "--agent-command", command, "--out", "run")

    def is_running():
        return any(command_line(pid).startswith("sleep 299") for pid in descendants(run.pid))

    eventually(is_running)
    run.send_signal(signal.SIGSTOP)
    eventually(lambda: not is_running())
    run.send_signal(signal.SIGCONT)
    eventually(lambda: len(waggle.events("run", "posted")) == 2)
    waggle("stop", "run")
    finish(run)


def test_a_command_that_fails_at_once_fails_the_run_with_its_words(waggle, tmp_path):
    summary = waggle.json("run", make_task(tmp_path / "task"), "--agent-command", "no-such-agent", status=1)
    assert "its command exited with status 127" in summary["error"] and "no-such-agent: not found" in summary["error"]
    assert "crashed" not in summary["error"]


@pytest.mark.slow
@pytest.mark.parametrize("tuners", [0, 1])
def test_the_official_mcp_client_joins_a_live_run_and_gets_a_promotion(waggle, tmp_path, tuners):
    run = waggle.start(
        "run", make_task(tmp_path / "task", ENDLESS), "--groups", 1, "--group-size", tuners, "--out", "run"
    )
    eventually(lambda: waggle.events("run", "opened"))

    async def visit():
        server = StdioServerParameters(command=str(PROGRAM), args=["join", "run"], env=waggle.env, cwd=tmp_path)
        async with Client(server) as client:

            async def call(name, **arguments):
                return (await client.call_tool(name, arguments)).content[0].text

            assert "Climb the hill" in await call("task")
            for _ in range(20):  # A tuner may get a change to the same file promoted first.
                await call("write", path="solve.sh", content="echo 7 4 10 > $WAGGLE_OUTPUT/answer")
                assert "dev score 10" in await call("evaluate")
                if "conflict with champion" not in (outcome := await call("submit", summary="past the knobs")):
                    break
            assert "and promoted" in outcome
            waggle("say", "run", "well done")
            assert "well done" in await call("board")
            evaluated = len(waggle.events("run", "evaluated"))
            eventually(lambda: not tuners or len(waggle.events("run", "evaluated")) > evaluated + 5)

    anyio.run(visit)
    eventually(lambda: waggle.events("run", "agent_stopped"))
    summary = waggle.json("stop", "run")
    finish(run)
    assert summary["champion"]["agent"].startswith("guest-") and summary["cost_usd"] is None
    assert summary["agents"] == tuners + 1
    assert not [each for each in summary["warnings"] if "stopped before it was trimmed" not in each]
    assert "Name a live run" in waggle.refuses("join", "run")


@pytest.mark.slow
def test_a_guest_is_greeted_before_the_baseline_is_done_and_is_missed_when_killed(waggle, tmp_path):
    judge = {"command": f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; sh score.sh"}
    run = waggle.start("run", make_task(tmp_path / "task", judge=judge), "--group-size", 0, "--out", "run")
    eventually(lambda: waggle.events("run", "job_started"))
    guest = waggle.start("join", "run", stdin=subprocess.PIPE)
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    print(
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}), file=guest.stdin, flush=True
    )
    assert "Call `task` first" in guest.stdout.readline() and not waggle.events("run", "baselined")

    (tmp_path / "go").touch()
    eventually(lambda: waggle.events("run", "joined"))
    guest.send_signal(signal.SIGSTOP)
    eventually(lambda: waggle.events("run", "guest_lost"))
    guest.send_signal(signal.SIGCONT)
    eventually(lambda: waggle.events("run", "agent_started"))
    guest.kill()
    guest.communicate()
    eventually(lambda: len(waggle.events("run", "guest_lost")) == 2)
    waggle("stop", "run")
    assert "has fallen silent" in finish(run).stderr
