"""Finds what must be readable for a program that is installed outside the system's folders."""

import os
from pathlib import Path

# A prefix may hold more, such as a token for publishing.
_PARTS = ("bin", "lib", "lib64", "libexec", "share", "include", "boot", "conf", "release", "pyvenv.cfg", "*-linux-*")


def installation(program: str) -> list[str]:
    """Return the program's parts of the prefix that it is installed under, or else just the program."""
    real = Path(os.path.realpath(program))
    if modules := next((folder for folder in reversed(real.parents) if folder.name == "node_modules"), None):
        return [str(modules)]
    prefix, home = real.parent.parent, Path.home().resolve()
    if real.parent.name != "bin" or home.is_relative_to(prefix) or prefix == home / ".local":
        return [str(real)]
    return [str(path) for part in _PARTS for path in sorted(prefix.glob(part))]
