"""Finds the Python that the user's shell would run in a project, and asks it, in the sandbox, what it has."""

import base64
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from tasks.fs.folders import scratch
from tasks.sandbox.base import Sandbox
from tasks.sandbox.environment import Environment
from tasks.sandbox.interpreter import interpreter, virtual_environment
from tasks.sandbox.launcher.messages import Launch
from tasks.sandbox.launcher_pool import describe_failure, open_launcher, tail
from tasks.spec.task_toml import Run
from waggle.errors import BadInput
from waggle.git import ask
from waggle.scaffold import shims
from waggle.scaffold.draft import changed
from waggle.scaffold.place import locate

_NAME = re.compile(r"(?<![\w./-])python(?:3(?:\.\d+)?)?(?![\w./-])")
_MODULES = ("setuptools", "pytest", "pytest_benchmark")
_QUESTION = (
    "import importlib.util, sys; "
    "print('%d.%d.%d' % sys.version_info[:3], *filter(importlib.util.find_spec, sys.argv[1:]))"
)
_PATIENCE = 60.0
_OLDEST = (3, 9)
"""Waggle's drivers and hooks run in the project's own Python, and need this much."""


@dataclass(frozen=True)
class Python:
    program: str | None
    """None for Waggle's own, which a task need not name, and which every machine of a swarm has."""
    note: str
    """Which one it is, for the user."""
    installed: tuple[str, ...] = ()
    """The modules that it has, of those that a build or a test command depends on."""
    readable: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    version: tuple[int, ...] = _OLDEST

    def require_a_recent_one(self) -> None:
        if self.version < _OLDEST:
            found, needed = (".".join(map(str, each)) for each in (self.version, _OLDEST))
            raise BadInput(
                f"{self.program} is Python {found}, and a project needs {needed} or later; name a newer one, which has "
                "the project's packages, with --python."
            )


def users_python(root: Path, given: Run, sandbox: Sandbox, is_used: bool = True) -> Python:
    """Return the interpreter that the user has `given`, or else that of the first `python` in the given command.

    A project in which none `is_used` gets only a virtual environment, for its programs, and nothing from the PATH.
    """
    root = Path(os.path.abspath(root))
    names = _NAME.findall(given.command)[:1] or ["python3", "python"]
    names += ["python3"] if names == ["python"] else []
    candidates = _named(Path(given.python), root) if given.python else _of_the_shell(root, names, is_used)
    program, origin = next(candidates, (Path(sys.executable), "Waggle's own, because the PATH has none"))
    is_ours = program.parent == Path(sys.executable).parent and program.samefile(sys.executable)
    path = None if is_ours else str(program)
    if path and not given.python:
        _refuse_the_repositorys(path, root)
    readable, env = _packages_of_the_user(program)
    question = shlex.join(["python", "-c", _QUESTION, *_MODULES])
    run = changed(given, command=question, python=path, readable=(*readable, *given.readable), env=env | given.env)
    version, *installed = anyio.run(_answer, run, sandbox)
    note = f"It runs on Python {version} ({program}): {origin}." if is_used else ""
    return Python(path, note, tuple(installed), readable, env, tuple(map(int, version.split("."))))


def _named(program: Path, root: Path) -> Iterator[tuple[Path, str]]:
    if shims.is_a_shim(program):
        yield from _on_the_path([program.parent, *_search_path()], program.name, root)
    yield program, "the one that --python names"


def _of_the_shell(root: Path, names: list[str], is_used: bool) -> Iterator[tuple[Path, str]]:
    for folder, origin in _environments(root):
        # Where there is a choice, `python` is the name that users know.
        for name in sorted(names):
            if shutil.which(folder / "bin" / name):
                yield folder / "bin" / name, origin
    for name in names if is_used else ():
        yield from _on_the_path(_search_path(), name, root)


def _search_path() -> list[Path]:
    """A relative entry is left out, since it would be looked up in the project."""
    return [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]


def _on_the_path(folders: list[Path], name: str, root: Path) -> Iterator[tuple[Path, str]]:
    for program in (folder / name for folder in folders if shutil.which(folder / name)):
        if found := shims.behind(program, root) if shims.is_a_shim(program) else program:
            yield found, f"what `{name}` starts in the project's folder"


def _refuse_the_repositorys(program: str, root: Path) -> None:
    cure = "name the Python to use with --python"
    if _is_tracked(virtual_environment(Path(program)) or Path(program), root):
        raise BadInput(f"your shell would run {program}, but git tracks it or its environment; {cure}.")
    for folder in interpreter(program).folders:
        if root.resolve().is_relative_to(os.path.realpath(folder)):
            raise BadInput(f"{program} is installed in {folder}, so all of the project's files would show; {cure}.")


def _environments(root: Path) -> Iterator[tuple[Path, str]]:
    above = root.resolve().parents[: len(Path(locate(root).folder).parts)]
    yield from _virtual_environments(root)
    yield from _active("VIRTUAL_ENV")
    for folder in (root, *above):
        yield from _virtual_environments(folder) if folder != root else ()
        yield from ((each, "the project's Poetry environment") for each in _made_by_poetry(folder))
    yield from _active("CONDA_PREFIX")


def _virtual_environments(folder: Path) -> Iterator[tuple[Path, str]]:
    for file in sorted(folder.glob("*/pyvenv.cfg"), key=lambda file: (file.parent.name != ".venv", file)):
        if not _is_tracked(file.parent, folder):
            yield file.parent, "the project's virtual environment"


def _active(variable: str) -> Iterator[tuple[Path, str]]:
    if folder := os.environ.get(variable):
        yield Path(os.path.abspath(folder)), "the active environment"


def _is_tracked(path: Path, root: Path) -> bool:
    """Return whether the project's repository brought this path, or anything in it."""
    return bool(ask("--literal-pathspecs", "ls-files", "--", str(path), cwd=root))


def _made_by_poetry(root: Path) -> list[Path]:
    """Poetry is asked far from the project, whose plugins it would load. It names an environment by a path's hash."""
    if not ((root / "poetry.lock").exists() and shutil.which("poetry")):
        return []
    answer = subprocess.run(["poetry", "config", "virtualenvs.path"], cwd="/", capture_output=True, text=True)
    if not os.path.isabs(home := answer.stdout.strip().rpartition("\n")[2]):
        return []
    mark = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(root.resolve())).digest()).decode()[:8]
    chosen = []
    with suppress(OSError, ValueError):
        in_use = tomllib.loads(Path(home, "envs.toml").read_text())
        chosen = [f"{name}-py{table.get('minor')}" for name, table in in_use.items()]
    return sorted(Path(home).glob(f"*-{mark}-py*"), key=lambda folder: (folder.name not in chosen, folder))


def _packages_of_the_user(program: Path) -> tuple[tuple[str, ...], dict[str, str]]:
    """Return what lets the interpreter find the packages of `pip install --user`, although its home is another."""
    base = Path(os.path.abspath(os.environ.get("PYTHONUSERBASE") or Path.home() / ".local"))
    packages = base / "lib" / program.resolve().name / "site-packages"
    if virtual_environment(program) or not packages.is_dir():
        return (), {}
    return (str(packages),), {"PYTHONUSERBASE": str(base)}


async def _answer(run: Run, sandbox: Sandbox) -> list[str]:
    with scratch() as folder:
        environment, work = Environment(run, run.python, folder, sandbox), folder / "work"
        work.mkdir()
        variables = environment.variables(work, work)
        launch = Launch(run.command, str(work), variables, str(folder / "out"), str(folder / "err"), _PATIENCE)
        async with open_launcher() as launcher:
            problem = describe_failure(launch, await launcher.run(environment.confine(launch, [work])))
        answer = re.fullmatch(r"3\.\d+\.\d+( \w+)*", tail(launch.stdout).rpartition("\n")[2], re.ASCII)
        if problem or not answer:
            said = tail(launch.stderr, 300).rpartition("\n")[2] or problem or "it gave no version"
            raise BadInput(
                f"{interpreter(run.python).program} does not run as Python 3 in the sandbox ({said!r}); name the "
                "interpreter itself, and not a script that starts it, with --python."
            )
        return answer[0].split()
