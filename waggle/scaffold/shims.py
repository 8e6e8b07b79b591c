"""Follows a version manager's shim to the Python that it would start.

The manager is not run, since the project's files can have it start a program of theirs. They only choose among the
versions that the user has installed.
"""

import os
import re
from pathlib import Path
from typing import NamedTuple

from waggle.errors import BadInput

_LONGEST_FILE = 2**16


class _Manager(NamedTuple):
    versions: str
    """The folder of the installed versions, beside that of the shims."""
    variable: str
    file: str
    line: str
    """Matches the versions on a line of that file."""
    default: str
    """The user's own such file, from the manager's folder."""


_MANAGERS = (
    _Manager("versions", "PYENV_VERSION", ".python-version", r"^[ \t]*([^#\s]+)", "version"),
    _Manager("installs/python", "ASDF_PYTHON_VERSION", ".tool-versions", r"^python[ \t]+([^#\n]+)", "~/.tool-versions"),
)


def is_a_shim(program: Path) -> bool:
    return program.parent.name == "shims"


def behind(shim: Path, project: Path) -> Path | None:
    """Return what the shim starts in the project's folder, or None if it leaves that to the rest of the PATH."""
    home = shim.parent.parent
    manager = next((each for each in _MANAGERS if (home / each.versions).is_dir()), None)
    # mise lays its folders out as asdf does, but has more places for its settings.
    if not manager or shim.resolve().name == "mise":
        raise BadInput(f"{shim} is a shim, and only its manager knows which Python it starts; name that with --python.")
    for version in _wanted(manager, home, project):
        if version == "system":
            break
        if not (folder := _installed(home / manager.versions, version)):
            raise BadInput(
                f"{shim} is to start Python {version[:40]!r} here, which is not installed; install it, or name "
                "another with --python."
            )
        if (program := folder / "bin" / shim.name).exists():
            return program
    return None


def _wanted(manager: _Manager, home: Path, project: Path) -> list[str]:
    if chosen := os.environ.get(manager.variable):
        return chosen.replace(":", " ").split()
    files = [folder / manager.file for folder in (project, *project.parents)]
    for file in filter(Path.is_file, [*files, home / os.path.expanduser(manager.default)]):
        with open(file, errors="replace") as opened:
            if versions := " ".join(re.findall(manager.line, opened.read(_LONGEST_FILE), re.MULTILINE)).split():
                return versions
    return []


def _installed(versions: Path, wanted: str) -> Path | None:
    """Return the folder of this version. The start of one, such as 3.12, stands for its latest release."""
    wanted = wanted.removeprefix("python-")
    folders = {str(each.relative_to(versions)): each for each in (*versions.glob("*"), *versions.glob("*/envs/*"))}
    releases = [name for name in folders if re.fullmatch(rf"{re.escape(wanted)}(\.\d+)+", name)]
    latest = max(releases, key=lambda name: [int(part) for part in re.findall(r"\d+", name)], default="")
    return folders.get(wanted) or folders.get(latest)
