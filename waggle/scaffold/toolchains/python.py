"""Knows Python projects: with uv, Poetry or a plain environment, and with extensions in C or Cython."""

import re
import shlex
from pathlib import Path, PurePosixPath

from tasks.fs.kinds import is_the_product
from tasks.fs.places import from_folder, from_top, within
from tasks.sandbox.interpreter import interpreter, virtual_environment
from waggle.errors import BadInput
from waggle.git import ask
from waggle.scaffold.toolchains.base import C_FAMILY, Project, Recipe
from waggle.scaffold.toolchains.editable_installs import installed_in_place
from waggle.scaffold.toolchains.python_tests import command_for_tests

_VERSIONED_BY_GIT = re.compile(r"setuptools[_-]scm|use_scm_version|hatch-vcs")
_RUNNER = re.compile(r"\b(?:uv|poetry|pdm|pipenv) run (?=[\w./])(?![\w./-]+\.py\b)")


def recipe(project: Project) -> Recipe | None:
    has_extension = bool(re.search(r"Extension\w*\(|cythonize|ext_modules", project.text("setup.py")))
    edits_extension = has_extension and project.edits(*C_FAMILY, ".pyx", ".pxd", ".pxi")
    runs_python = not project.timed or bool(re.search(r"python|pytest|\.py\b", project.timed))
    edits_extension &= runs_python
    is_a_package = runs_python and "pyproject.toml" in project.workspace
    runs_uv = bool(re.search(r"\buv run\b", project.commands))
    if not (project.edits(".py") or edits_extension or runs_uv or is_a_package):
        return None
    environment = virtual_environment(interpreter(project.python).program) if project.python else None
    if runs_uv and not environment:
        raise BadInput(f"`uv run` cannot install packages in the sandbox; run `uv sync` in {project.root} first.")
    # Without a build, every timed run would compile the modules, and cutting docstrings would count as a gain.
    tops = _to_compile(project) if project.edits(".py") or edits_extension else []
    build = f"python -I -m compileall -qq {shlex.join(tops)} || true" if tops else None
    configure, cannot_build = None, ""
    if has_extension and "setuptools" not in project.installed:
        cannot_build = "its extensions cannot be built, because its environment has no setuptools; install that there"
    elif edits_extension:
        build = f"python -m waggle_build_ext && ({build})" if build else "python -m waggle_build_ext"
    elif has_extension:
        configure = "python -m waggle_build_ext"
    env = {"PYTHONPATH": ":".join(roots)} if (roots := _import_roots(project, environment)) else {}
    if any(_VERSIONED_BY_GIT.search(project.text(name)) for name in ("pyproject.toml", "setup.py", "setup.cfg")):
        env["SETUPTOOLS_SCM_PRETEND_VERSION"] = _version(project.root)
    if runs_uv:
        env |= {"UV_PROJECT_ENVIRONMENT": str(environment), "UV_NO_SYNC": "1", "UV_OFFLINE": "1"}
    return Recipe(
        "Python",
        builds_the_edits=edits_extension
        or ((project.edits(".py") or runs_uv) and not project.edits(*C_FAMILY, ".rs", ".go", ".java")),
        configure=configure,
        build=build,
        check=command_for_tests(project.workspace, list(project.installed)),
        env=env,
        cannot_build=cannot_build,
    )


def _version(root: Path) -> str:
    """The workspace has no history to take a version from, so every revision gets that of the latest tag."""
    tag = ask("describe", "--tags", "--abbrev=0", "--match=*[0-9]*", cwd=root) if root.is_dir() else ""
    found = re.search(r"(?:^|[-_/v])(\d+(?:\.\d+)*(?:(?:a|b|rc)\d+)?)(?!\w)", tag, re.ASCII)
    return found[1] if found else "0.0.0"


def without_runner(command: str) -> str:
    """Drop `uv run` and its like. The environment that they would choose is the task's already."""
    return _RUNNER.sub("", command)


def _to_compile(project: Project) -> list[str]:
    """Return the top folders and files that hold the project's own modules, or those of its benchmark."""
    modules = [name for name in project.workspace if name.endswith(".py")]
    named = tuple(f"{word}/" for word in re.findall(r"[\w-]+", project.timed))
    chosen = [name for name in modules if is_the_product(name) or name.startswith(named)]
    return sorted({_top_of(name) for name in (*chosen, *project.editable) if name.endswith(".py")})


def _top_of(path: str) -> str:
    """Return `./a` for `a/b.py`, and `./../a` for `../a/b.py`."""
    parts = path.split("/")
    return "/".join([".", *parts[: parts.count("..") + 1]])


def _import_roots(project: Project, environment: Path | None) -> list[str]:
    """Return the folders to import the repository's packages from, except the two that are always on the path."""
    files, roots = project.repository or project.workspace, set[str]()
    modules = [name for name in project.editable if project.is_chosen or not name.startswith("../")]
    for folder in {PurePosixPath(from_top(project.folder, name)).parent for name in modules if name.endswith(".py")}:
        root = folder
        while root.name and str(root / "__init__.py") in files:
            root = root.parent
        is_in_a_package = any(str(above / "__init__.py") in files for above in root.parents)
        if project.is_chosen or (root != folder and not is_in_a_package):
            roots.add(str(root))
    roots |= {from_top(project.folder, each) for each in (".", "src")}
    prefixes = [environment] if environment else interpreter(project.python).prefixes
    others = [root for root in installed_in_place(prefixes, project.top) if root not in roots and within(root, files)]
    paths = (from_folder(project.start, root) for root in (*sorted(roots), *others))
    return [path for path in dict.fromkeys(paths) if path not in (".", "src")]
