"""Reads a project's own files: those that git does not ignore."""

import os
import subprocess
from pathlib import Path

from tasks.errors import RefusedFile
from tasks.fs.folders import NOT_SOURCE, Files, read_regular, scratch
from tasks.spec.load import MAX_FOLDER_SIZE
from tasks.units import show_size
from waggle.git import git

# Packaging tools write these at installation. Git ignores them, and the package cannot be imported without.
_GENERATED = ("_version.py", "version.py")


def read_sources(root: Path, but: Path, notes: list[str]) -> Files:
    """Read the project's files, except the folder `but`, virtual environments, .env files and links that lead out."""
    names = _list(root)
    root, but = root.resolve(), but.resolve()
    packages = [Path(name).parent for name in names if Path(name).name == "__init__.py"]
    names += [str(package / name) for package in packages for name in _GENERATED if (root / package / name).is_file()]
    environments = [root / Path(name).parent for name in names if Path(name).name == "pyvenv.cfg"]
    files = {}
    passed_over = []
    room = MAX_FOLDER_SIZE
    for name in sorted(set(names)):
        path, target = root / name, Path(os.path.realpath(root / name))
        if NOT_SOURCE & set(Path(name).parts) or any(map(path.is_relative_to, [but, *environments])):
            continue
        if path.name == ".env" or not (target.is_relative_to(root) and target.is_file()):
            if os.path.lexists(path):
                passed_over.append(name)
            continue
        if (room := room - target.stat().st_size) < 0:
            raise RefusedFile(f"the files add up to more than {show_size(MAX_FOLDER_SIZE)}")
        files[name] = read_regular(target, name, MAX_FOLDER_SIZE)
    if passed_over:
        notes.append(f"Left out, as a .env file or a link to no file of the project: {some_of(passed_over)}.")
    return files


def place_in_repository(root: Path) -> str:
    """Return the folder's path within its git repository.

    It is empty at the top, outside any repository, and in a folder that the repository ignores.
    """
    try:
        if not git("ls-files", "-z", "--", ".", cwd=root):
            return ""
        return os.fsdecode(git("rev-parse", "--show-prefix", cwd=root)).rstrip("/\n")
    except subprocess.CalledProcessError:
        return ""


def some_of(names: list[str]) -> str:
    """List the first five names, and count the rest."""
    listed = ", ".join(names[:5])
    return f"{listed} and {len(names) - 5} more" if len(names) > 5 else listed


def _list(root: Path) -> list[str]:
    arguments = "ls-files", "-z", "--cached", "--others", "--exclude-standard"
    if (root / ".git").exists() or place_in_repository(root):
        listed = git(*arguments, cwd=root)
    else:
        with scratch() as repository:
            git("init", "--bare", cwd=repository)
            listed = git(f"--git-dir={repository}", "--work-tree=.", *arguments, cwd=root)
    names = []
    for name in map(os.fsdecode, filter(None, listed.split(b"\0"))):
        is_submodule = (root / name).is_dir() and not (root / name).is_symlink()
        if not is_submodule:
            names.append(name)
        elif (root / name / ".git").exists():
            names += [os.path.join(name, inner) for inner in _list(root / name)]
    return names
