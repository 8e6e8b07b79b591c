"""Finds the folders that a Python interpreter is installed in, from their layout alone.

The interpreter is never asked: it may be a stranger's program, and its answer would say what the sandbox shows.
"""

import functools
import os
import re
import sys
from pathlib import Path
from typing import NamedTuple

from tasks.errors import TaskError

_LANDMARK = "lib*/py*3.*/os.py"
"""Python finds its own prefix by this file."""
_PARTS = ("lib*/python*", "lib*/libpython*", "include/python*")
_LONGEST_SETTINGS = 2**16


class Interpreter(NamedTuple):
    program: Path
    prefixes: tuple[Path, ...]

    @property
    def folders(self) -> tuple[str, ...]:
        """What it must read to run, beside the system's folders."""
        return tuple(str(folder) for prefix in self.prefixes for folder in _shown(prefix))


@functools.cache
def interpreter(named: str | None) -> Interpreter:
    """Return the named Python interpreter, or Waggle's own."""
    if named is None:
        program, prefixes = Path(sys.executable), [Path(sys.prefix), Path(sys.base_prefix)]
    elif os.path.isfile(named) and os.access(named, os.X_OK):
        program, prefixes = Path(named), _prefixes(Path(named))
    else:
        raise TaskError(f"python = {named} does not run; name an interpreter, such as .venv/bin/python.")
    return Interpreter(program, tuple(dict.fromkeys(prefixes)))


def virtual_environment(program: Path) -> Path | None:
    folder = program.parent.parent
    return folder if (folder / "pyvenv.cfg").is_file() else None


def _prefixes(program: Path) -> list[Path]:
    """A link or a pyvenv.cfg can name any folder, so only one that holds a standard library is believed."""
    programs, own = [program], []
    if environment := virtual_environment(program):
        own = [environment]
        with open(environment / "pyvenv.cfg", errors="replace") as settings:
            home = re.search(r"^home *= *(/[^\0\n]*?) *$", settings.read(_LONGEST_SETTINGS), re.MULTILINE)
        programs += [Path(home[1], "python3")] if home else []
    prefixes = [path.parent.parent for each in programs for path in (each, Path(os.path.realpath(each)))]
    return [*own, *(prefix for prefix in prefixes if any(prefix.glob(_LANDMARK)))]


def _shown(prefix: Path) -> list[Path]:
    real, home = Path(os.path.realpath(prefix)), Path.home().resolve()
    if str(real) in ("/", "/usr", "/usr/local"):
        return []
    if home.is_relative_to(real) or real == home / ".local":
        return [path for part in _PARTS for path in sorted(prefix.glob(part))]
    return [prefix]
