"""Works out what an outside agent's command may use on this machine, beyond what a candidate may."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from evidence_board.events import OutsideAgent
from tasks.errors import TaskError
from tasks.sandbox.environment import refuse_paths

MEMORY = 8 * 2**30
_SYSTEM_PATHS = """
    /etc/resolv.conf /etc/hosts /etc/host.conf /etc/gai.conf /etc/services /etc/protocols /etc/bash.bashrc
    /etc/ssl/certs /etc/ssl/cert.pem /etc/pki/tls/certs /etc/pki/ca-trust /etc/ca-certificates
"""


@dataclass(frozen=True)
class Permissions:
    """Lists the environment variables and the paths that an outside agent's command gets."""

    variables: dict[str, str]
    writable: list[Path]
    readable: list[Path]
    path: list[str]
    """Where the agent's program and its interpreter were found, to be added to PATH."""


def find_permissions(agent: OutsideAgent, secrets: Mapping[str, Path]) -> Permissions:
    """Return the agent's permissions. Raise TaskError if something is missing here, or would expose a secret."""
    for name in agent.env:
        if name.startswith("WAGGLE_") or name in ("HOME", "PATH", "TMPDIR"):
            raise TaskError(f"--agent-env {name} is not for an agent, which gets its own or none; leave it out.")
        if name not in os.environ:
            raise TaskError(f"--agent-env names {name}, which is not set where the agent runs; set it.")
    named = {"--agent-folder": agent.folders, "--agent-readable": agent.readable}
    paths = {flag: [Path(name).expanduser() for name in names] for flag, names in named.items()}
    for flag, path in ((flag, path) for flag, some in paths.items() for path in some):
        if not path.exists():
            raise TaskError(f"{flag} names {path}, which does not exist where the agent runs; correct it.")
        if Path.home().resolve().is_relative_to(path.resolve()):
            raise TaskError(f"{flag} {path} would give the agent your whole home; name something narrower.")
    programs = list(_programs(agent.command))
    readable = [*paths["--agent-readable"], *map(_installation, programs)]
    refuse_paths([*paths["--agent-folder"], *readable], secrets, "the agent", "name something narrower")
    ours = [Path(prefix) for prefix in (sys.prefix, sys.base_prefix) if prefix not in ("/", "/usr", "/usr/local")]
    return Permissions(
        {name: os.environ[name] for name in agent.env},
        paths["--agent-folder"],
        [*readable, *ours, *map(Path, _SYSTEM_PATHS.split())],
        [str(program.parent) for program in programs],
    )


def _programs(command: str) -> Iterator[Path]:
    """Yield the program that the command starts and, if that is a script, its interpreter."""
    try:
        word = next((word for word in shlex.split(command) if not re.match(r"\w+=", word)), "")
    except ValueError as problem:
        raise TaskError(f"--agent-command is not a shell line ({problem}); correct its quotes.") from None
    if found := shutil.which(os.path.expanduser(word)):
        yield Path(found).absolute()
        with open(found, "rb") as file:
            first = os.fsdecode(file.readline(200))
        shebang = first[2:].split() if first.startswith("#!") else []
        if shebang and (found := shutil.which(shebang[-1] if shebang[0].endswith("/env") else shebang[0])):
            yield Path(found)


def _installation(program: Path) -> Path:
    """Return what must be readable for the program to run.

    That is the program itself, or its whole `node_modules` folder or virtual environment if it lies in one.
    """
    real = program.resolve()
    for folder in (*reversed(real.parents), program.parent.parent):
        if folder.name == "node_modules" or (folder / "pyvenv.cfg").exists():
            return folder
    return real
