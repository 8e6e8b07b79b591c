"""Fixtures that all tiers share."""

import os
import re
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import anyio
import pytest
from hypothesis import HealthCheck, settings

from evidence_board.audit.folder_audit import audit
from evidence_board.disk.run_folder import RunFolder
from tasks.sandbox.registry import find_sandbox
from tests.support.command import PROGRAM, Waggle, require, slow
from tests.support.scripted_model import ScriptedModel
from waggle.launch import nats_binary
from waggle.launch.local_swarm import local_swarm, private_server

# Where this is set, each of the suite's many hundred processes would compile Waggle's source anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# Waggle gives a project the shell's Python, and the tests' projects need the packages of this one.
os.environ["PATH"] = f"{PROGRAM.parent}:{os.environ['PATH']}"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs in `make test-slow`, as it needs a tool or takes long")


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def own_temporary_folder(tmp_path_factory, monkeypatch):
    """Whatever a test's cheat can find in the temporary folder is that test's own, and so is the timing lock."""
    folder = tmp_path_factory.mktemp("tmp")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("WAGGLE_LOCKS", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture(scope="session")
def sandbox():
    found = anyio.run(find_sandbox)
    require(found.confines, f"no sandbox: {found.detail}")
    return found


@pytest.fixture(scope="session")
def namespaces(sandbox):
    require(sandbox.is_a_machine, sandbox.shortfall)
    return sandbox


@pytest.fixture(scope="session", params=["landlock+namespaces", *slow("namespaces", "landlock")])
def each_sandbox(request):
    found = anyio.run(find_sandbox, request.param)
    require(found.confines, f"no sandbox {request.param}: {found.detail}")
    return found


@pytest.fixture(scope="session")
def nats_server():
    return nats_binary.find_or_fetch(os.environ.get("WAGGLE_NATS_SERVER"))


@pytest.fixture
def server(nats_server, tmp_path_factory):
    with private_server(nats_server, tmp_path_factory.mktemp("server") / "nats") as started:
        yield started


@pytest.fixture
def waggle(tmp_path: Path, nats_server):
    """The command, in an empty folder. Every run that it made is audited afterwards."""
    command = Waggle(tmp_path, nats_server)
    yield command
    command.end_all()
    for log in tmp_path.rglob("events.jsonl"):
        audit(RunFolder(log.parent))


@pytest.fixture
def installed(waggle):
    """Has each call start the installed program in a new interpreter, and so too the processes of its run."""
    waggle.program = [PROGRAM]


@pytest.fixture(scope="session")
def running_swarm(nats_server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("swarm")
    env = {
        **Waggle(folder, nats_server).env,
        "OPENAI_API_KEY": "decoy-key",
        **dict.fromkeys(("TMPDIR", "WAGGLE_LOCKS"), str(tmp_path_factory.mktemp("tmp"))),
    }
    with ExitStack() as held:
        with mock.patch.dict(os.environ, env, clear=True):
            access, processes = held.enter_context(local_swarm(nats_server, folder))
        yield access, processes


@pytest.fixture
def shared_swarm(waggle, running_swarm):
    """Spares each run the start of a server, a host and a verifier, which takes longer than most runs do.

    The host's OPENAI_API_KEY is `decoy-key`. A call with `env` starts its own swarm, which gets those variables.
    """
    access, processes = running_swarm
    waggle.swarm_env = {"WAGGLE_NATS": access.url, "WAGGLE_NATS_CREDS": access.creds, "WAGGLE_NO_WEB": "1"}
    before = [len(each.output.read_text()) for each in processes]
    yield
    for each, start in zip(processes, before, strict=True):
        assert each.describe_exit() is None
        assert not re.search("Traceback|crashed", each.output.read_text()[start:]), each.output


@pytest.fixture
def model(sandbox):
    with ScriptedModel() as server:
        yield server
