"""Relates a workspace's paths to the folder in which its commands start, and finds that folder's project."""

import posixpath
import re
from pathlib import PurePosixPath

from tasks.fs.folders import Files
from tasks.fs.kinds import is_a_test, is_the_product

_MANIFESTS = ("pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "package.json", "pom.xml")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_IN_EVERY_FOLDER = ("CMakeLists.txt", "meson.build")
"""Of these build files, only the one that declares the project can be built alone."""
_DECLARES_A_PROJECT = re.compile(rb"(?im)^\s*project\s*\(")


def from_top(folder: str, path: str) -> str:
    """Return the workspace's name for a path that is written from this folder. The top itself is ""."""
    name = posixpath.normpath(posixpath.join(folder, path))
    return "" if name == "." else name


def from_folder(folder: str, name: str) -> str:
    """Return the path that leads from this folder to one of the workspace's files."""
    return posixpath.relpath(f"/{name}", f"/{folder}") if folder else name or "."


def within(folder: str, files: Files) -> Files:
    """Return the files under this folder, by their paths from it."""
    if not folder:
        return files
    return {name.removeprefix(f"{folder}/"): file for name, file in files.items() if name.startswith(f"{folder}/")}


def project_folder(folder: str, workspace: Files) -> str:
    """Return the nearest folder, at or above this one, that is built and tested as a whole."""
    if not folder:
        return ""
    for each in (from_top("", str(path)) for path in (PurePosixPath(folder), *PurePosixPath(folder).parents)):
        files = within(each, workspace)
        declares = any(_DECLARES_A_PROJECT.search(files[name][0]) for name in _IN_EVERY_FOLDER if name in files)
        if declares or any(name in files for name in (*_MANIFESTS, *_MAKEFILES)):
            return each
        if each == folder and _has_code(folder, files) and any(map(is_a_test, files)):
            return folder
    return folder if _has_code(folder, within(folder, workspace)) else ""


def _has_code(folder: str, files: Files) -> bool:
    return any(is_the_product(f"{folder}/{name}", folder) for name in files)
