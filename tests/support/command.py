"""Runs the `waggle` command as a user does."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.support.forks import MODULE, Fork

PROGRAM = Path(sys.executable).with_name("waggle")

PROGRESS = re.compile(r"^\[\d+s\] .*\n", re.MULTILINE)
DOUBTS = re.compile(r"^(?:Caution|Warning|waggle): .*", re.MULTILINE | re.IGNORECASE)


class Waggle:
    def __init__(self, cwd, nats_server):
        self.cwd = cwd
        inherited = {
            k: v
            for k, v in os.environ.items()
            if (k == "WAGGLE_LOCKS" or not k.startswith("WAGGLE_")) and not k.endswith(("_API_KEY", "_BASE_URL"))
        }
        self.env = {**inherited, "WAGGLE_NATS_SERVER": str(nats_server), "NO_PROXY": "127.0.0.1"}
        self._started = []
        self.program = [*MODULE, "waggle"]
        """A fork of the test's process. The `installed` fixture puts the installed program here."""
        self.swarm_env = {}
        """The `shared_swarm` fixture sets these variables, which send a run to a swarm that is already up."""

    def start(self, *arguments, env=None, **options):
        if env is None and arguments[:1] in (("run",), ("resume",), ("compare",)) and "--nats" not in arguments:
            env = self.swarm_env
        process = Fork(
            [*self.program, *map(str, arguments)],
            cwd=self.cwd,
            env={**self.env, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self._started.append(process)
        return process

    def __call__(self, *arguments, status=0, **options):
        return finish(self.start(*arguments, **options), status)

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)

    def refuses(self, *arguments, **options):
        """The message of a call that exits 2."""
        result = self(*arguments, status=2, **options)
        assert result.stdout == ""
        return result.stderr

    def events(self, folder="run", *types):
        return read_events(self.cwd / folder, *types)

    def end_all(self):
        for process in self._started:
            if process.poll() is None:
                process.kill()
                process.communicate()


def read_events(folder, *types):
    log = folder / "events.jsonl"
    lines = log.read_text().split("\n")[:-1] if log.exists() else []
    return [event for event in map(json.loads, lines) if not types or event["type"] in types]


def finish(process, status=0):
    stdout, stderr = process.communicate(timeout=400)
    assert process.returncode == status, stdout + stderr
    assert "Traceback" not in stderr, stderr
    # Whether a line of progress is shown depends on how busy the machine is.
    result = subprocess.CompletedProcess(process.args, status, stdout, PROGRESS.sub("", stderr))
    result.progress = PROGRESS.findall(stderr)
    return result


def as_role(server, role):
    """The flags with which a role reaches the server."""
    return "--nats", server.url, "--nats-creds", server.access(role).creds


def announced(process, label):
    """The URL that a running command prints after this label."""
    line = next(line for line in process.stderr if line.startswith(f"{label}: "))
    return line.split()[1]


def fetch(url):
    """The status and the text of a page on loopback."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(url, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as refusal:
        with refusal:
            return refusal.code, refusal.read().decode()


def require(there, otherwise):
    """The tests can do without it, except in CI."""
    if not there:
        assert not os.environ.get("CI"), otherwise
        pytest.skip(otherwise)


def slow(*values):
    """Those values of a parameter that only `make test-slow` tries."""
    rows = (value if isinstance(value, tuple) else (value,) for value in values)
    return [pytest.param(*row, marks=pytest.mark.slow) for row in rows]


def tool(*names):
    path = f"{PROGRAM.parent}:{os.environ['PATH']}:/usr/sbin"
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    require(found, f"{names[0]} is not installed")
    return found


def eventually(condition, within=60):
    deadline = time.monotonic() + within
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def descendants(pid):
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
    found = [pid]
    for parent in found:
        found += [child for child, its_parent in parents.items() if its_parent == parent]
    return found[1:]


def command_line(pid):
    """Empty once the process has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""
