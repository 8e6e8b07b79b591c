"""Implements `waggle doctor`, which reports what this machine offers and how to get what it lacks."""

import os
import platform
import shutil
import sys
from typing import NamedTuple

import anyio

from tasks.sandbox.environment import SYSTEM_PATH
from tasks.sandbox.registry import find_sandbox
from waggle import __version__
from waggle.config.settings import Settings
from waggle.console import show, show_json
from waggle.errors import BadInput
from waggle.launch import nats_binary
from worker.llm.providers.registry import PROVIDERS, find_provider


class Finding(NamedTuple):
    ok: bool
    detail: str


def doctor(settings: Settings, json: bool) -> int:
    """Print the findings. Return the exit status, which is 2 only if no run could start."""
    sandbox, compiler = anyio.run(find_sandbox), shutil.which("cc", path=SYSTEM_PATH)
    keys = [
        variable for name in PROVIDERS for variable in find_provider(name).key_variables if os.environ.get(variable)
    ]
    findings = {
        "python": Finding(True, f"{platform.python_version()} at {sys.executable}, with Waggle {__version__}"),
        "nats-server": _server(settings),
        "sandbox": Finding(True, sandbox.detail)
        if sandbox.confines
        else Finding(False, f"none: {sandbox.detail}. Tuners run unconfined, and models need --sandbox none"),
        "namespaces": Finding(True, "each command has its own /tmp, /dev/shm, /proc and loopback network")
        if sandbox.is_a_machine
        else Finding(False, f"no /tmp, /dev/shm, /proc or sockets: {sandbox.shortfall or 'there is no sandbox'}"),
        "compiler": Finding(bool(compiler), compiler or "no cc; install a C compiler for the matmul task"),
        "keys": Finding(bool(keys), ", ".join(keys) or "none in the environment; tuners and local models need none"),
    }
    if json:
        show_json({name: finding._asdict() for name, finding in findings.items()})
    else:
        show("\n".join(f"{'ok' if ok else '--':<4}{name:<13}{detail}" for name, (ok, detail) in findings.items()))
    return 0 if findings["nats-server"].ok else 2


def _server(settings: Settings) -> Finding:
    try:
        program = nats_binary.find_or_fetch(settings.nats_server)
    except BadInput as problem:
        return Finding(False, str(problem))
    return Finding(True, f"{'.'.join(map(str, nats_binary.version_of(program)))} at {program}")
