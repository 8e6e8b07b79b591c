"""Finds the path or program that a baseline needs and the sandbox hides."""

import os
import re
import shutil
from pathlib import Path

from tasks.sandbox.environment import DEVICES, readable_paths
from tasks.spec.task_toml import Run

_REFUSED = re.compile(r"permission denied|EACCES|not permitted|cannot open", re.IGNORECASE)
_PATH = re.compile(r"(?<![\w./$})*\"'])[\"']?(~?/[\w.@+/-]*\w)")
_NOT_FOUND = re.compile(r"([\w.+-]+)[\u2019'\"]?: (?:command )?(?:not found|No such file)|No such file.*: '([\w.+-]+)'")
_MODULE = re.compile(r"No module named '?([\w.]+)")
_CLOSED = ("/tmp", "/var/tmp", "/dev/shm", "/proc")


def named_and_hidden(run: Run) -> str | None:
    """Return an explanation if a command under [run] names a path that the sandbox hides.

    This is checked in advance, because a command that cannot see a path may not fail, and just do less.
    """
    for key in ("setup", "build", "command", "check"):
        for path in _PATH.findall(getattr(run, key) or ""):
            if path.startswith("~"):
                return f"[run] {key} names {path}, but ~ is a fresh, empty folder there; write the whole path."
            is_a_prefix = any(Path(each).is_relative_to(path) for each in readable_paths(run))
            if os.path.exists(path) and _is_hidden(run, path) and not is_a_prefix:
                return f"[run] {key} names {path}, which the sandbox hides; {_cure(path)}."
    return None


def explain_failure(run: Run, output: str, own: Path) -> str | None:
    """Return an explanation if a failed command's output shows that the sandbox hid something from it.

    `own` holds the folders of the jobs, and paths in it are not reported.
    """
    if "SemLock" in output or "sem_open" in output:
        return "the sandbox hides /dev/shm, which multiprocessing needs; use threads or subprocesses instead."
    for line in reversed(output.splitlines()):
        if _REFUSED.search(line):
            for path in _PATH.findall(line):
                if _is_hidden(run, path) and not Path(path).is_relative_to(own):
                    return f"the sandbox hides {path}; {_cure(path)}."
        for name in ("".join(groups) for groups in _NOT_FOUND.findall(line)):
            if (program := shutil.which(name)) and _is_hidden(run, program):
                folder = os.path.dirname(program)
                return (
                    f"the sandbox hides the program {program}; add its installation to [run] readable, and "
                    f'env = {{ PATH = "{folder}:$PATH" }}. For a virtual environment, set [run] python instead.'
                )
    return None


def hint(output: str) -> str:
    """Return advice if the output shows that a Python module is missing, and otherwise an empty string."""
    if module := _MODULE.search(output):
        return f" If {module[1]} is installed in a virtual environment, name its interpreter in [run] python."
    return ""


def _is_hidden(run: Run, path: str) -> bool:
    if path.startswith(("/dev/std", "/dev/fd", "/proc/self")):
        return False
    return not any(map(Path(os.path.realpath(path)).is_relative_to, [*readable_paths(run), *DEVICES, *run.devices]))


def _cure(path: str) -> str:
    if os.path.dirname(path) in _CLOSED or path in _CLOSED or path.startswith("/proc/"):
        return "keep temporary files in $TMPDIR, and what is only read in workspace/ or under [run] readable"
    return f"add it to [run] {'devices' if path.startswith('/dev/') else 'readable'}, or copy it into workspace/"
