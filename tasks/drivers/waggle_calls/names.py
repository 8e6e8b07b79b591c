"""Finds the function that a user names as `package.module:function` or `file.py:function`."""

from __future__ import annotations

import os
import sys
from importlib import import_module
from typing import Any


def find(name: str) -> Any:
    place, _, path = name.rpartition(":")
    if place.endswith(".py"):
        folder, file = os.path.split(place)
        while folder and os.path.exists(os.path.join(folder, "__init__.py")):
            folder, package = os.path.split(folder)
            file = f"{package}.{file}"
        sys.path.insert(0, os.path.abspath(folder))
        place = file.removesuffix(".py")
    try:
        found: Any = import_module(place)
    except ModuleNotFoundError as problem:
        if not f"{place}.".startswith(f"{problem.name}."):
            raise
        sys.exit(f"{name}: there is no module {place}; name it as it is imported, or by its file: src/lib.py:{path}")
    for part in path.split("."):
        if not hasattr(found, part):
            import difflib

            close = difflib.get_close_matches(part, dir(found), n=1)
            cure = f"did you mean {close[0]}?" if close else "name a function that it defines"
            sys.exit(f"{name}: {place} has no {part}; {cure}")
        found = getattr(found, part)
    if not callable(found):
        sys.exit(f"{name} cannot be called; name a function")
    return found


def nothing(argument: Any) -> None:
    """`waggle init` times this too, to see whether doing nothing would pass for the user's function."""
