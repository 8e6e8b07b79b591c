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
from waggle.config.flags import flag_name
from waggle.config.models import choose_one_model
from waggle.config.settings import Settings
from waggle.console import show, show_json
from waggle.errors import BadInput
from waggle.launch import nats_binary
from worker.llm.providers.registry import PROVIDERS, find_provider


class Finding(NamedTuple):
    ok: bool
    detail: str


def doctor(settings: Settings, flags: set[str], json: bool) -> int:
    """Print the findings. Return the exit status, which is 2 only if no run could start.

    Trying a model costs money, so only the `flags` can ask for that, and no file or variable.
    """
    if flags and "model" not in flags:
        raise BadInput(f"{flag_name(min(flags))} is for trying a model; add --model PROVIDER:NAME.")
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
        "profilers": _profilers(sandbox.is_a_machine or not sandbox.confines),
        "keys": Finding(bool(keys), ", ".join(keys) or "none in the environment; tuners and local models need none"),
    }
    works = findings["nats-server"].ok
    if "model" in flags:
        from worker.llm.probe import ESSENTIAL, USUAL_BUDGET, probe

        model = choose_one_model(settings)
        found = anyio.run(probe, model, settings.budget if settings.budget and "budget" in flags else USUAL_BUDGET)
        findings |= {name: Finding(*finding) for name, finding in found.items()}
        works = works and all(name in findings and findings[name].ok for name in ESSENTIAL)
    if json:
        show_json({name: finding._asdict() for name, finding in findings.items()})
    else:
        show("\n".join(f"{'ok' if ok else '--':<4}{name:<13}{detail}" for name, (ok, detail) in findings.items()))
    return 0 if works else 2


def _profilers(may_trace: bool) -> Finding:
    if not may_trace:
        return Finding(False, "only Python's timer and V8's; the others need the sandbox's namespaces")
    found = [name for name in ("perf", "valgrind") if shutil.which(name, path=SYSTEM_PATH)]
    advice = "; for compiled code, install perf (linux-perf) or valgrind"
    return Finding(bool(found), ", ".join(["py-spy", *found]) + ("" if found else advice))


def _server(settings: Settings) -> Finding:
    try:
        program = nats_binary.find_or_fetch(settings.nats_server)
    except BadInput as problem:
        return Finding(False, str(problem))
    version = nats_binary.version_of(program)
    found = f"{'.'.join(map(str, version))} at {program}"
    if not nats_binary.may_face_a_network(version):
        found += f". It will do for `waggle run`, but is too old to face a network; for that, get {nats_binary.RELEASE}"
    return Finding(True, found)
