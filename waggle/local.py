"""The processes of a run on one machine: a private NATS server, a host, a verifier and the dashboard."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from evidence_board.folder import RunFolder
from tasks.sandbox import kernel
from tasks.sandbox.client import tail
from waggle.errors import BadInput
from waggle.web.listening import TOKEN_VARIABLE, Port

_START_WITHIN = 20
_STOP_WITHIN = 10


@dataclass(frozen=True)
class Child:
    name: str
    process: subprocess.Popen[bytes]
    output: Path

    def obituary(self) -> str | None:
        status = self.process.poll()
        if status is None:
            return None
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"the {self.name} {how}; its output is in {self.output}"


@contextmanager
def _child(
    name: str, command: Sequence[str | Path], folder: Path, env: Mapping[str, str], pass_fds: Sequence[int] = ()
) -> Iterator[Child]:
    """Call it from the main thread, before any other exists: the kernel ties the child to the thread that forks."""
    parent = os.getpid()

    def end_with_parent() -> None:
        kernel.prctl(kernel.PR_SET_PDEATHSIG, signal.SIGTERM)
        if os.getppid() != parent:
            os._exit(1)

    output = folder / f"{name}.log"
    with open(output, "ab") as file:
        # In a session of its own, Ctrl-C does not reach it: the coordinator needs it to finish the run.
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            env=env,
            pass_fds=pass_fds,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
    try:
        yield Child(name, process, output)
    finally:
        process.terminate()
        try:
            process.wait(_STOP_WITHIN)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def private_server(program: Path, folder: Path) -> Iterator[tuple[str, Child]]:
    """A server on a free loopback port, with a fresh password. Yields its URL."""
    folder.mkdir(mode=0o700, parents=True)
    password = secrets.token_hex(24)
    config = {
        "listen": "127.0.0.1:-1",
        "authorization": {"user": "waggle", "password": password},
        "jetstream": {"enabled": True},
    }
    (folder / "server.conf").write_text(json.dumps(config))
    command: list[str | Path] = [
        program,
        "--config",
        folder / "server.conf",
        "--store_dir",
        folder,
        "--ports_file_dir",
        folder,
    ]
    with _child("nats-server", command, folder, {}) as server:
        deadline = time.monotonic() + _START_WITHIN
        while not (address := _address(folder)):
            if server.process.poll() is not None or time.monotonic() > deadline:
                raise BadInput(
                    f"{program} did not start; try another with WAGGLE_NATS_SERVER. {tail(server.output, 600)}"
                )
            time.sleep(0.01)
        yield address.replace("://", f"://waggle:{password}@"), server


def _address(folder: Path) -> str | None:
    try:
        return next((str(json.loads(file.read_text())["nats"][0]) for file in folder.glob("*.ports")), None)
    except ValueError:
        return None  # Not yet written whole.


@contextmanager
def local_swarm(program: Path, folder: Path) -> Iterator[tuple[str, list[Child]]]:
    with ExitStack() as held:
        url, server = held.enter_context(private_server(program, folder / "nats"))
        # The URL holds the password, so it goes in the environment, which other users cannot read.
        env = {**os.environ, "WAGGLE_NATS": url}
        roles = [
            held.enter_context(
                _child(role, [sys.executable, "-P", "-m", "waggle", "serve", role, "--no-web"], folder, env)
            )
            for role in ("verifier", "worker")
        ]
        yield url, [server, *roles]


@contextmanager
def local_dashboard(folder: RunFolder, port: Port) -> Iterator[Child]:
    inherited = port.socket.fileno()
    command = [sys.executable, "-P", "-m", "waggle.web", str(folder.path.absolute()), str(inherited)]
    with _child("dashboard", command, folder.private, {**os.environ, TOKEN_VARIABLE: port.token}, [inherited]) as child:
        port.socket.close()
        yield child
