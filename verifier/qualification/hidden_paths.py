"""Finds the path or program that a baseline needs and the sandbox hides."""

import json
import os
import re
import shutil
from pathlib import Path

from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import DEVICES, readable_paths
from tasks.sandbox.programs import installation
from tasks.spec.task_toml import Run
from verifier.execution.prepared_task import PreparedTask

_REFUSED = re.compile(r"permission denied|EACCES|not permitted|cannot open|no such file|read-only", re.IGNORECASE)
_PATH = re.compile(r"(?<![\w./$})*\"'])[\"']?(~?/[\w.@+/-]*\w)")
_NOT_FOUND = re.compile(r"([\w.+-]+)[\u2019'\"]?: (?:command )?(?:not found|No such file)|No such file.*: '([\w.+-]+)'")
_SHELL_CANNOT_FIND = re.compile(r"^(?:/bin/)?(?:ba)?sh: .*?([\w.+-]+): (?:command )?not found$", re.MULTILINE)
_MODULE = re.compile(r"No module named '?([\w.]+)")
_NEEDS_A_MACHINE = re.compile(
    r"SemLock|sem_open|openpty|pty devices|socket.*\n.*\n?PermissionError|CMakeCache.txt directory"
    r"|(listen|connect|dial|socket).*(EACCES|permission denied)",
    re.IGNORECASE,
)
_OWN = ("/tmp", "/var/tmp", "/dev/shm", "/dev/pts", "/dev/ptmx", "/dev/tty", "/proc")
"""In namespaces a command has these to itself. Otherwise they are closed."""
_TOOLCHAINS = {
    "cargo": "Rust", "rustc": "Rust", "go": "Go", "node": "Node.js", "npm": "Node.js", "mvn": "Maven", "java": "a JDK",
    "javac": "a JDK", "cmake": "CMake", "meson": "Meson", "ninja": "Ninja", "cc": "a C compiler", "make": "make",
}  # fmt: skip


def named_and_hidden(run: Run, sandbox: Sandbox) -> str | None:
    """Return an explanation if a command under [run] names a path that the sandbox hides.

    This is checked in advance, because a command that cannot see a path may not fail, and just do less.
    """
    for key in ("setup", "build", "command", "check"):
        command = getattr(run, key) or ""
        for path in _PATH.findall(command):
            if path.startswith("~"):
                return f"[run] {key} names {path}, but ~ is a fresh, empty folder there; write the whole path."
            is_a_prefix = any(Path(each).is_relative_to(path) for each in readable_paths(run))
            # The user has probably tried the command, and left its output behind.
            is_written = sandbox.is_a_machine and re.search(rf"(>|-o) *['\"]?{re.escape(path)}", command)
            if os.path.exists(path) and _is_hidden(run, sandbox, path) and not (is_a_prefix or is_written):
                return f"[run] {key} names {path}, which the sandbox hides; {_cure(path, sandbox)}."
    return None


def explain_failure(prepared: PreparedTask, output: str) -> str | None:
    """Return an explanation if a failed command's output shows that the sandbox hid something from it."""
    run, sandbox = prepared.spec.run, prepared.sandbox
    if not sandbox.is_a_machine and _NEEDS_A_MACHINE.search(output):
        return f"{_without_namespaces(sandbox)}."
    if sandbox.is_a_machine and "cross-device link" in output:
        return "in the sandbox each folder is a file system of its own; copy the file, or use --sandbox landlock."
    for line in reversed(output.splitlines()):
        for path in _PATH.findall(line) if _REFUSED.search(line) else ():
            is_there = os.path.exists(path) or "such file" not in line.lower()
            if is_there and _is_hidden(run, sandbox, path) and not Path(path).is_relative_to(prepared.folder):
                return f"the sandbox hides {path}; {_cure(path, sandbox)}."
        for name in ("".join(groups) for groups in _NOT_FOUND.findall(line)):
            if (program := shutil.which(name)) and _is_hidden(run, sandbox, program):
                return f"the sandbox hides the program {program}; {_cure_for_program(program)}."
    return None


def hint(output: str) -> str:
    """Return advice if the output shows that a Python module or a program is missing, and otherwise nothing."""
    if module := _MODULE.search(output):
        return f" If {module[1]} is installed in a virtual environment, name its interpreter in [run] python."
    if (program := _SHELL_CANNOT_FIND.search(output)) and program[1] in _TOOLCHAINS and not shutil.which(program[1]):
        return f" There is no `{program[1]}` on this machine; install {_TOOLCHAINS[program[1]]}."
    return ""


def _is_hidden(run: Run, sandbox: Sandbox, path: str) -> bool:
    if path.startswith(("/dev/std", "/dev/fd", "/proc/self")):
        return False
    if sandbox.is_a_machine and (path in _OWN or path.startswith(("/proc/", "/waggle/"))):
        return False
    return not any(map(Path(os.path.realpath(path)).is_relative_to, [*readable_paths(run), *DEVICES, *run.devices]))


def _cure(path: str, sandbox: Sandbox) -> str:
    if not sandbox.is_a_machine and (os.path.dirname(path) in _OWN or path in _OWN or path.startswith("/proc/")):
        return f"keep temporary files in $TMPDIR, since {_without_namespaces(sandbox)}"
    return f"add it to [run] {'devices' if path.startswith('/dev/') else 'readable'}, or copy it into workspace/"


def _cure_for_program(program: str) -> str:
    folder, name = os.path.split(program)
    if (Path(folder).parent / "pyvenv.cfg").exists():
        return f'set [run] python = "{folder}/python"'
    return (
        f"give `waggle init` --tool {name}, or put under [run] readable = {json.dumps(installation(program))} "
        f'and env = {{ PATH = "{folder}:$PATH" }}'
    )


def _without_namespaces(sandbox: Sandbox) -> str:
    cure = sandbox.shortfall or "leave out --sandbox landlock"
    return f"this sandbox has no /tmp, /dev/shm, /proc, terminals, sockets or fixed path for the workspace: {cure}"
