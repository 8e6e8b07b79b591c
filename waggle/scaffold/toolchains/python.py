"""Knows Python projects: with uv, Poetry or a plain environment, and with extensions in C or Cython."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path, PurePosixPath

from tasks.sandbox.environment import interpreter
from waggle.errors import BadInput
from waggle.scaffold.toolchains.base import C_FAMILY, Project, Recipe
from waggle.scaffold.toolchains.python_tests import command_for_tests

_RUNNER = re.compile(r"\b(?:uv|poetry|pdm|pipenv) run (?=[\w./])(?![\w./-]+\.py\b)")
_ASK = "import importlib.util, sys; print(*filter(importlib.util.find_spec, sys.argv[1:]))"


def recipe(project: Project) -> Recipe | None:
    has_extension = bool(re.search(r"Extension\w*\(|cythonize|ext_modules", project.text("setup.py")))
    edits_extension = has_extension and project.edits(*C_FAMILY, ".pyx", ".pxd", ".pxi")
    runs_python = not project.timed or bool(re.search(r"python|pytest|\.py\b", project.timed))
    edits_extension &= runs_python
    is_a_package = runs_python and "pyproject.toml" in project.workspace
    runs_uv = bool(re.search(r"\buv run\b", project.commands))
    if not (project.edits(".py") or edits_extension or runs_uv or is_a_package):
        return None
    if runs_uv and not project.python:
        raise BadInput(f"`uv run` cannot install packages in the sandbox; run `uv sync` in {project.root} first.")
    installed = _installed(project, "setuptools", "pytest", "pytest_benchmark")
    # Without a build, every timed run would compile the modules, and cutting docstrings would count as a gain.
    tops = sorted({f"./{name.partition('/')[0]}" for name in project.editable if name.endswith(".py")})
    build, configure, notes = f"python -I -m compileall -qq {shlex.join(tops)} || true" if tops else None, None, []
    if has_extension and "setuptools" not in installed:
        notes.append("Its extensions are not built, because its environment has no setuptools; install that there.")
    elif edits_extension:
        build = f"python -m waggle_build_ext && ({build})" if build else "python -m waggle_build_ext"
    elif has_extension:
        configure = "python -m waggle_build_ext"
    env = {"PYTHONPATH": ":".join(roots)} if (roots := _import_roots(project)) else {}
    if runs_uv and project.python:
        env |= {"UV_PROJECT_ENVIRONMENT": interpreter(project.python).prefixes[0], "UV_NO_SYNC": "1", "UV_OFFLINE": "1"}
    return Recipe(
        "Python",
        builds_the_edits=edits_extension
        or ((project.edits(".py") or runs_uv) and not project.edits(*C_FAMILY, ".rs", ".go", ".java")),
        configure=configure,
        build=build,
        check=command_for_tests(project.workspace, installed),
        env=env,
        notes=notes,
    )


def without_runner(command: str) -> str:
    """Drop `uv run` and its like. The environment that they would choose is the task's already."""
    return _RUNNER.sub("", command)


def find_python(root: Path) -> str | None:
    """Return the interpreter of the project's own virtual environment, or else that of the active one."""
    found = [file.parent for file in sorted(root.glob("*/pyvenv.cfg"), key=lambda file: file.parent.name != ".venv")]
    if not found and (root / "poetry.lock").exists() and shutil.which("poetry"):
        answer = subprocess.run(["poetry", "env", "info", "--path"], cwd=root, capture_output=True, text=True)
        found += map(Path, answer.stdout.splitlines()[-1:])
    found += [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
    for folder in found:
        if (folder / "bin/python").exists() and folder.resolve() != Path(sys.prefix).resolve():
            return os.path.abspath(folder / "bin/python")
    return None


def _installed(project: Project, *modules: str) -> list[str]:
    command = [str(interpreter(project.python).program), "-I", "-c", _ASK, *modules]
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def _import_roots(project: Project) -> list[str]:
    """Return the folders to import the editable packages from, except the two that are always on the path."""
    roots = set()
    for folder in {PurePosixPath(name).parent for name in project.editable if name.endswith(".py")}:
        root = folder
        while root.name and str(root / "__init__.py") in project.workspace:
            root = root.parent
        is_in_a_package = any(str(above / "__init__.py") in project.workspace for above in root.parents)
        if project.is_chosen or (root != folder and not is_in_a_package):
            roots.add(str(root))
    return sorted(roots - {".", "src"})
