"""Lets a command find, in the sandbox, the scripts that the user names by a path on this machine."""

import os
import re
import shlex
from dataclasses import replace
from functools import partial
from pathlib import Path

from tasks.fs.places import from_folder
from tasks.sandbox.environment import is_system_path
from waggle.config.project_flags import ProjectOptions
from waggle.scaffold.place import locate

COMMANDS = ("command", "suite", "check", "setup", "build")
_WORD = re.compile(r"""(?<![^\s;&|(])(?:"[^"]*"|'[^']*'|[^\s;&|()<>"']+)(?![^\s;&|)])""")
_SCRIPT = re.compile(r"(?:~|\$HOME|\.\.)?/[^$*?`]*\.(?:py|[cm]?[jt]s|sh|bash|rb|pl)")


def with_outside_scripts(options: ProjectOptions, root: Path) -> ProjectOptions:
    """A script of the repository becomes the workspace's copy. Any other becomes readable, but nothing beside it."""
    place, readable = locate(root), list(options.readable)
    tops = place.top.resolve(), os.path.abspath(root / from_folder(place.folder, ""))

    def found(key: str, match: re.Match[str]) -> str:
        if not _SCRIPT.fullmatch(word := match[0].strip("\"'")):
            return match[0]
        written = os.path.expanduser(re.sub(r"^\$HOME", "~", word))
        path = Path(os.path.abspath(root.resolve() / written))
        if top := next((top for top in tops if path.is_relative_to(top)), None):
            inside = from_folder(place.folder, str(path.relative_to(top)))
            return shlex.quote(f"./{inside}") if os.path.isabs(written) else match[0]
        if not path.is_file() or is_system_path(str(path)):
            return match[0]
        if key in options.remembered:
            raise options.refusal_of(key)
        readable.append(str(path))
        return shlex.quote(str(path))

    given = ((key, getattr(options, key)) for key in COMMANDS)
    command, suite, check, setup, build = (each and _WORD.sub(partial(found, key), each) for key, each in given)
    return replace(
        options,
        command=command,
        suite=suite,
        check=check,
        setup=setup,
        build=build,
        readable=tuple(dict.fromkeys(readable)),
    )
