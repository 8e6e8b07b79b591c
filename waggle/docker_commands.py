"""Tells a user of macOS or Windows how to run a command in Docker, since only Linux can confine a candidate."""

import json
import os
import platform
import re
import shlex
import subprocess
from collections.abc import Sequence
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from waggle.errors import BadInput

_ANYWHERE = "allow audit board credentials export replay report savings say schema status stop tasks watch"
_PORT = 8377
_FOR_A_MODEL = re.compile(
    r".*_API_KEY|WAGGLE_.*_(HEADERS|QUERY)|AZURE_OPENAI_ENDPOINT|AWS_BEARER_TOKEN_BEDROCK|AWS_REGION"
)
_NAMESPACES = ("seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined")


def require_linux(command: str | None, arguments: Sequence[str]) -> None:
    """Raise `BadInput` with the Docker commands that do the job, unless the command only reads or steers a run."""
    only_reads = command in _ANYWHERE.split() and "--rerun" not in arguments
    if only_reads or {"-h", "--help"} & set(arguments):
        return
    run = ["docker", "run", "--rm", "--init", "-v", f"{Path.cwd()}:/work"]
    run += [word for option in _NAMESPACES for word in ("--security-opt", option)]
    run += [word for name in sorted(filter(_FOR_A_MODEL.fullmatch, os.environ)) for word in ("-e", name)]
    if command in ("run", "resume") and "--no-web" not in arguments:
        run += ["-p", f"127.0.0.1:{_PORT}:{_PORT}", "-e", "WAGGLE_BIND=0.0.0.0", "-e", f"WAGGLE_PORT={_PORT}"]
    join = subprocess.list2cmdline if platform.system() == "Windows" else shlex.join
    commands = [["docker", "build", "-t", "waggle", _clone()], [*run, "waggle", *map(_in_the_container, arguments)]]
    raise BadInput(
        f"`waggle {command}` needs Linux. These commands build its image, and run it there on the current folder:\n"
        + "\n".join(f"  {join(words)}" for words in commands)
        + "\nThe container sees nothing outside this folder. docs/guides/deploy.md says how to add your tools."
    )


def _clone() -> str:
    """Return the folder that Waggle was installed from."""
    origin = json.loads(distribution("waggle-swarm").read_text("direct_url.json") or "{}")
    return url2pathname(urlparse(origin["url"]).path) if "dir_info" in origin else "YOUR-CLONE-OF-WAGGLE"


def _in_the_container(argument: str) -> str:
    path = Path(argument)
    if not os.path.exists(argument) or not path.absolute().is_relative_to(Path.cwd()):
        return argument
    return path.absolute().relative_to(Path.cwd()).as_posix()
