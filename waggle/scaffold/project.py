"""Turns a project into a task whose goal is the same output in less time."""

import glob
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tasks.fs.editable import is_editable, matches
from tasks.fs.folders import Files
from tasks.sandbox.base import Sandbox
from tasks.spec.toml_errors import nearest
from waggle.errors import BadInput
from waggle.scaffold import inputs
from waggle.scaffold.calls import time_calls
from waggle.scaffold.draft import Draft
from waggle.scaffold.sources import place_in_repository, read_sources, some_of
from waggle.scaffold.suites.registry import time_suite
from waggle.scaffold.trial import spec_of

_COMPILED = (".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".cu", ".rs", ".s", ".f90")


@dataclass(frozen=True)
class ProjectOptions:
    """These are the flags of `waggle init` that describe a project."""

    edit: tuple[str, ...] = ()
    command: str | None = None
    call: str | None = None
    make_input: str | None = None
    suite: str | None = None
    allow_losses: bool = False
    check: str | None = None
    inputs: str | None = None
    tolerance: float | None = None
    absolute_tolerance: float | None = None
    ignore_lines: tuple[str, ...] = ()
    setup: str | None = None
    build: str | None = None
    python: str | None = None


def draft_project(root: Path, task: Path, options: ProjectOptions, sandbox: Sandbox) -> Draft:
    draft = _timing_a_command(root, task, options)
    spec_of(draft)
    if options.make_input:
        return time_calls(draft, root, options.call, options.make_input, sandbox)
    if options.suite:
        return time_suite(draft, options.suite, options.allow_losses, sandbox)
    return draft


def _timing_a_command(root: Path, task: Path, options: ProjectOptions) -> Draft:
    notes: list[str] = []
    judge: Files = {}
    workspace, command = dict(read_sources(root, task, notes)), options.command or options.call or options.suite or ""
    if options.inputs:
        judge, command = _take_inputs(root, options.inputs, workspace, command, notes)
    edit = [_inside(root, pattern) for pattern in options.edit]
    for pattern in edit:
        if not any(is_editable(name, [pattern]) for name in workspace):
            cure = nearest(pattern, list(workspace)[:20]) if workspace else "it has none."
            raise BadInput(f"--edit {pattern} matches no file of {root} that git keeps; {cure}")
    editable = [name for name in workspace if is_editable(name, edit)]
    if tests := [name for name in editable if (options.check or options.suite) and _is_a_test(name)]:
        notes.append(f"Agents could change these tests, and so pass them; narrow `editable`: {some_of(tests)}.")
    builds_itself = (options.suite or "").startswith(("go ", "cargo "))
    build = options.build or (None if builds_itself else _usual_build(workspace, editable, notes))
    readable, env = _cargo() if "Cargo.toml" in workspace else ([], {})
    if roots := _import_roots(workspace, editable):
        env["PYTHONPATH"] = ":".join(roots)
    run = {
        "command": command,
        "setup": options.setup or build,
        "build": build,
        "check": options.check,
        "python": options.python or find_python(root, notes),
        "readable": readable,
        "env": env,
    }
    same = "what" if options.tolerance or options.absolute_tolerance or options.ignore_lines else "exactly what"
    spec = {
        "name": task.resolve().name[:100],
        "description": f"Make `{options.command}` faster. It must print and write {same} it does now, "
        "and the code must stay correct for every input, and fit to merge.",
        "editable": edit,
        "patch_prefix": place_in_repository(root),
        "metric": {"name": "seconds", "goal": "minimize", "source": "wall_time"},
        "run": run,
        "judge": {
            "same_output": True,
            "tolerance": options.tolerance,
            "absolute_tolerance": options.absolute_tolerance,
            "ignore_lines": options.ignore_lines,
            "inputs": inputs.GLOB if judge else None,
        },
    }
    return Draft(spec, workspace, judge, notes)


def find_python(root: Path, notes: list[str]) -> str | None:
    """Return the interpreter of the project's own virtual environment, or else that of the active one."""
    found = [file.parent for file in sorted(root.glob("*/pyvenv.cfg"), key=lambda file: file.parent.name != ".venv")]
    found += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    for folder in found:
        if (folder / "bin/python").exists() and folder.resolve() != Path(sys.prefix).resolve():
            notes.append(f"`python` is that of {folder}; --python names another.")
            return os.path.abspath(folder / "bin/python")
    return None


def _inside(root: Path, pattern: str) -> str:
    """Make a glob relative to the project. It may be written from the current folder, as the shell completes it."""
    if not glob.glob(pattern, root_dir=root, recursive=True) or os.path.isabs(pattern):
        whole = Path(os.path.abspath(os.path.expanduser(pattern)))
        if whole.is_relative_to(os.path.abspath(root)) and whole != Path(os.path.abspath(root)):
            return str(whole.relative_to(os.path.abspath(root)))
    return str(PurePosixPath(pattern))


def _take_inputs(
    root: Path, written: str, workspace: dict[str, tuple[bytes, bool]], command: str, notes: list[str]
) -> tuple[Files, str]:
    """Move the inputs from the workspace to the judge. Return the judge's files, and a command that finds its case."""
    pattern = os.path.expanduser(_inside(root, written))
    base = root if glob.glob(pattern, root_dir=root, recursive=True) else Path()
    found = inputs.find_inputs(pattern, base)
    judge = inputs.read_inputs(found)
    inside = base == root and not os.path.isabs(pattern) and not pattern.startswith("..")
    for name in [name for name in workspace if inside and matches(pattern, name)]:
        del workspace[name]
    if "WAGGLE_INPUT" in command or any(b"WAGGLE_INPUT" in content for content, _ in workspace.values()):
        return judge, command
    homes = {os.path.relpath(path.parent, base) for path in found}
    if not inside or len(homes) > 1 or len({path.is_dir() for path in found}) > 1:
        raise BadInput("--command must read its case from the folder $WAGGLE_INPUT, as in 'bench \"$WAGGLE_INPUT\"/*'.")
    home = shlex.quote(homes.pop())
    link = f'ln -s "$WAGGLE_INPUT" {home}/case' if found[0].is_dir() else f'ln -s "$WAGGLE_INPUT"/* {home}'
    notes.append(f"The {len(found)} inputs are held out: on each run, {home}/ holds one of them.")
    return judge, f"mkdir -p {home} && {link} && {command}"


def _is_a_test(name: str) -> bool:
    path = PurePosixPath(name)
    return (
        bool({"test", "tests", "benches", "benchmarks"} & set(path.parts[:-1]))
        or path.stem.startswith("test_")
        or path.stem.endswith("_test")
    )


def _usual_build(workspace: Files, editable: list[str], notes: list[str]) -> str | None:
    if not any(name.lower().endswith(_COMPILED) for name in editable):
        # Without a build, every timed run would compile the modules, and cutting docstrings would count as a gain.
        tops = sorted({f"./{name.partition('/')[0]}" for name in editable if name.endswith(".py")})
        return f"python -I -m compileall -qq {shlex.join(tops)} || true" if tops else None
    builds = {"Cargo.toml": "cargo build --release", **dict.fromkeys(["Makefile", "makefile", "GNUmakefile"], "make")}
    build = next((command for file, command in builds.items() if file in workspace), None)
    if build:
        notes.append(f"It is built with `{build}`; --build names another way.")
    return build


def _cargo() -> tuple[list[str], dict[str, str]]:
    """Return the readable paths and the variables that Cargo needs.

    Only parts of Cargo's home are readable, because the token for publishing is there.
    """
    homes = {
        f"{name.upper()}_HOME": os.environ.get(f"{name.upper()}_HOME") or os.path.expanduser(f"~/.{name}")
        for name in ("cargo", "rustup")
    }
    parts = [f"{homes['CARGO_HOME']}/{part}" for part in ("bin", "registry", "git", "config.toml")]
    env = {name: home for name, home in homes.items() if os.path.isdir(home)} | {"CARGO_NET_OFFLINE": "true"}
    if program := shutil.which("cargo"):
        env["PATH"] = f"{os.path.dirname(program)}:$PATH"
    return [path for path in (*parts, homes["RUSTUP_HOME"]) if os.path.exists(path)], env


def _import_roots(workspace: Files, editable: list[str]) -> list[str]:
    """Return the folders to import the editable packages from, except the two that are always on the path."""
    roots = set()
    for folder in {PurePosixPath(name).parent for name in editable if name.endswith(".py")}:
        while folder.name and str(folder / "__init__.py") in workspace:
            folder = folder.parent
        roots.add(str(folder))
    return sorted(roots - {".", "src"})
