"""Decides what a task's commands can see: their variables, their interpreter and the files that they may read."""

import glob
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tasks.errors import TaskError
from tasks.sandbox.base import Allowed, Sandbox
from tasks.sandbox.devices import device_number
from tasks.sandbox.interpreter import interpreter
from tasks.sandbox.launcher.messages import Launch
from tasks.spec.task_toml import Run

# /usr/src is left out because container images keep their application there, and /proc because it shows every
# process's command line. Of /etc, only what compilers and runtimes need.
_SYSTEM = """
    /bin /sbin /lib /lib32 /lib64 /usr/bin /usr/sbin /usr/lib* /usr/include /usr/share /usr/*-linux-* /nix/store
    /usr/local/bin /usr/local/sbin /usr/local/lib* /usr/local/include /usr/local/share /usr/local/go
    /etc/ld.so.* /etc/alternatives /etc/passwd /etc/group /etc/nsswitch.conf /etc/localtime /etc/locale.alias
    /etc/os-release /etc/mime.types /etc/python3* /etc/perl /etc/java* /etc/fonts /etc/ssl/openssl.cnf
    /etc/services /etc/protocols /etc/maven /etc/timezone /etc/debian_version /etc/gitconfig
    /proc/cpuinfo /proc/meminfo /sys/devices/system/cpu /sys/devices/system/node /sys/kernel/mm/transparent_hugepage
    /dev/random /dev/urandom
"""
DEVICES = ["/dev/null", "/dev/zero", "/dev/full"]
FIXED_WORKSPACE, FIXED_HOME = "/waggle/workspace", "/waggle/home"
_PLAIN_SCRIPT = re.compile(r"python +[\w./][\w./-]*\.py(?: +[\w./=:,-]+)*")
_READ_AT_START = ("PATH", "PYTHON", "LD_", "LANG", "LC_", "TZ", "MALLOC_")
DRIVERS = Path(__file__).resolve().parents[1] / "drivers"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


def readable_paths(run: Run) -> list[str]:
    return sorted(set(map(os.path.realpath, _named_paths(run))))


def is_system_path(path: str) -> bool:
    """Return whether every command may read this path."""
    return any(map(Path(os.path.realpath(path)).is_relative_to, map(os.path.realpath, system_paths())))


def system_paths() -> list[str]:
    return [path for pattern in _SYSTEM.split() for path in glob.glob(pattern)]


def _named_paths(run: Run) -> list[str]:
    python = interpreter(run.python)
    return [*system_paths(), *python.folders, str(DRIVERS), str(python.program), *run.readable]


def _channels(folders: Sequence[str]) -> list[str]:
    """Return the sockets and FIFOs among these paths, and under them."""
    search = ["find", *map(os.path.realpath, folders), "(", "-type", "s", "-o", "-type", "p", ")", "-print0"]
    found = subprocess.run(search, capture_output=True).stdout if folders else b""
    return [os.fsdecode(path) for path in found.split(b"\0") if path]


def refuse_exposure(run: Run, secrets: Mapping[str, Path]) -> None:
    """Refuse a task whose commands could read one of these folders, or those of other jobs and agents."""
    for name in run.readable:
        if not os.path.exists(name):
            raise TaskError(f"[run] readable names {name}, which does not exist; correct or remove it.")
    for device in run.devices:
        device_number(device)
    named = {os.path.realpath(name) for name in run.readable}
    for path in readable_paths(run):
        cure = "name something narrower in [run] readable" if path in named else "move that folder elsewhere"
        refuse_paths([Path(path)], secrets, "candidates", cure)


def refuse_paths(paths: Iterable[Path], secrets: Mapping[str, Path], who: str, cure: str) -> None:
    """Raise `TaskError` if one of the paths exposes a secret, or contains the temporary folder."""
    temporary = "the folder of other jobs and agents"
    for path in map(Path.resolve, paths):
        for what, secret in {**secrets, temporary: Path(tempfile.gettempdir())}.items():
            if secret.resolve().is_relative_to(path) or (what != temporary and path.is_relative_to(secret.resolve())):
                raise TaskError(f"{who} could read {what} ({secret}) through {path}; {cure}.")


def _search_path(program: Path, folder: Path) -> str:
    """Return a PATH on which `python` and the program's own name both start it. Links for that go in the folder."""
    path = SYSTEM_PATH if str(program.parent) in SYSTEM_PATH.split(":") else f"{program.parent}:{SYSTEM_PATH}"
    found = {name: shutil.which(name, path=path) for name in ("python", program.name)}
    if not (wrong := [name for name, other in found.items() if not (other and program.samefile(other))]):
        return path
    links = Path(tempfile.mkdtemp(dir=folder))
    for name in wrong:
        (links / name).symlink_to(program)
    return f"{links}:{path}"


class Environment:
    """An environment gives each command a fresh home, and the variables and paths that the task names."""

    def __init__(self, run: Run, python: str | None, folder: Path, sandbox: Sandbox) -> None:
        self.sandbox, self._folder = sandbox, run.folder
        self._readable = _named_paths(run)
        self._channels = _channels(run.readable) if sandbox.is_a_machine else []
        path = _search_path(interpreter(python).program, folder)
        passed = {name: os.environ[name] for name in run.pass_env if name in os.environ}
        self._variables = {"PATH": path, "LANG": "C.UTF-8", **passed, **run.env}
        self._variables["PATH"] = re.sub(r"\$PATH\b|\$\{PATH\}", lambda _: path, self._variables["PATH"])
        self._is_our_python = python is None and not any(name.startswith(_READ_AT_START) for name in passed | run.env)

    def as_script(self, command: str) -> list[str] | None:
        """Return the script and its arguments, if the command only starts Waggle's own Python on a script."""
        return command.split()[1:] if self._is_our_python and _PLAIN_SCRIPT.fullmatch(command) else None

    def variables(self, cwd: Path, home: Path, **folders: Path) -> dict[str, str]:
        more = filter(None, self._variables.get("PYTHONPATH", "").split(":"))
        imports = [*(os.path.normpath(cwd / self._folder / each) for each in (".", "src", *more)), str(DRIVERS)]
        own = {name: str(path) for name, path in {"WAGGLE_DRIVERS": DRIVERS, **folders}.items()}
        named = {name: value.replace("$WORKSPACE", str(cwd)) for name, value in self._variables.items()}
        return {"HOME": str(home), "TMPDIR": str(home), **named, "PYTHONPATH": ":".join(imports), **own}

    def confine(
        self, launch: Launch, writable: Iterable[Path], readable: Sequence[Path] = (), network: bool = False
    ) -> Launch:
        """Put the launch in the sandbox, where it has these paths beside the system's and the task's."""
        paths = [*self._readable, *map(str, readable)], [*DEVICES, *map(str, writable)]
        fixed = {path: FIXED_HOME for path in paths[1] if path == launch.env.get("HOME")}
        fixed[launch.cwd] = FIXED_WORKSPACE
        return self.sandbox.confine(launch, Allowed(*paths, network, fixed, self._channels))

    def workspace_as_seen(self, workspace: Path) -> Path:
        """Return the path at which a command finds this workspace."""
        return Path(FIXED_WORKSPACE) if self.sandbox.is_a_machine else workspace
