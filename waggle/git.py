"""Runs git, so that it runs nothing that a repository can bring.

A hook, a file monitor or a filter may be a script of the work tree, or a tool that takes its orders from there, and a
branch can change either. So all of them are off, whoever configured them.
"""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from waggle.errors import BadInput

_ABOUT_THE_USER = ("GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_SSH", "GIT_ASKPASS", "GIT_CONFIG_")
"""Git's other variables could point it at another repository."""
_ALWAYS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=",
    "safe.bareRepository=explicit",  # A clone can hold a folder that looks like a repository, with its configuration.
    "submodule.recurse=false",
    "push.recurseSubmodules=no",
)
_STORAGE_FILTER = re.compile(r'git-lfs (?:(?:clean|smudge) -- %f|filter-process)|"?git-crypt"? (?:clean|smudge)')
"""The commands that stay on, because without them a file would be only a pointer or ciphertext."""


class _Entry(NamedTuple):
    """One line of git's configuration."""

    origin: str
    key: str
    value: str


def git(
    *arguments: str,
    cwd: Path,
    plain: bool = False,
    statuses: tuple[int, ...] = (0,),
    given: bytes = b"",
    variables: Mapping[str, str] | None = None,
) -> bytes:
    """Run git with `given` as its input, and return its output.

    `plain` ignores the user's git configuration. A failing exit status that is not in `statuses` raises
    CalledProcessError.
    """
    done = _run(arguments, cwd, environment(cwd, plain) | dict(variables or {}), given)
    if done.returncode not in statuses:
        done.check_returncode()
    return done.stdout


def environment(cwd: Path, plain: bool = False) -> dict[str, str]:
    """Return the variables for git in this folder, or for a program that calls git there."""
    kept = () if plain else _ABOUT_THE_USER
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or name.startswith(kept)}
    if plain:
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.devnull}
    entries = _configuration(cwd, env)
    # This is how git itself hands on `-c`, which overrides every file.
    quoted = ("'{}'".format(each.replace("'", r"'\''")) for each in (*_ALWAYS, *_switched_off(entries)))
    env["GIT_CONFIG_PARAMETERS"] = " ".join([env.get("GIT_CONFIG_PARAMETERS", ""), *quoted]).strip()
    if _in_the_work_tree(entries, cwd):
        # Too many keys name a program for reaching a remote to switch off each. A partial clone fetches unasked.
        env["GIT_ALLOW_PROTOCOL"] = ""
    return env


def configuration_in_the_work_tree(cwd: Path) -> Path | None:
    """Return a file of the work tree that configures git, as through `include.path`. Git then reaches no remote."""
    return _in_the_work_tree(_configuration(cwd, environment(cwd)), cwd)


def _run(
    arguments: tuple[str, ...], cwd: Path, env: Mapping[str, str], given: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], cwd=cwd, env=env, input=given, capture_output=True)
    except FileNotFoundError:
        raise BadInput("this command needs git; install it.") from None


def _configuration(cwd: Path, env: Mapping[str, str]) -> list[_Entry]:
    fields = os.fsdecode(_run(("config", "--list", "--show-origin", "-z"), cwd, env).stdout).split("\0")
    pairs = zip(fields[::2], fields[1::2], strict=False)
    return [_Entry(origin, *setting.partition("\n")[::2]) for origin, setting in pairs]


def _switched_off(entries: list[_Entry]) -> Iterator[str]:
    """Yield the settings that switch off each filter, and each hook that is configured by name."""
    for entry in entries:
        name = entry.key.rpartition(".")[0]
        if re.fullmatch(r"filter\..*\.(?:clean|smudge|process)", entry.key):
            keys = [] if _STORAGE_FILTER.fullmatch(entry.value) else ["clean=", "smudge=", "process=", "required=false"]
        else:
            keys = ["enabled=false"] if re.fullmatch(r"hook\..*\.command", entry.key) else []
        if keys and "=" in name:
            raise BadInput(f"git's {name} cannot be switched off, as its name holds `=`; rename it.")
        yield from (f"{name}.{key}" for key in keys)


def _in_the_work_tree(entries: list[_Entry], cwd: Path) -> Path | None:
    here = cwd.resolve()
    top = next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)
    if top == Path(os.path.realpath(os.path.expanduser("~"))):
        return None
    origins = {entry.origin.removeprefix("file:") for entry in entries if entry.origin.startswith("file:")}
    files = sorted((top / origin).resolve() for origin in origins)
    return next(
        (file for file in files if file.is_relative_to(top) and ".git" not in file.relative_to(top).parts), None
    )


def ask(*arguments: str, cwd: Path) -> str:
    """Return git's answer as a line of text, which is empty if git has none."""
    try:
        return os.fsdecode(git(*arguments, cwd=cwd)).rstrip("\n")
    except subprocess.CalledProcessError:
        return ""


def find_commit(name: str, cwd: Path) -> str:
    """Return the hash of the commit with this name, or "" if there is none."""
    verify = "rev-parse", "--verify", "--quiet", "--end-of-options"
    # A suffix on the name itself would become a part of the text in `:/text`.
    found = ask(*verify, name, cwd=cwd)
    return ask(*verify, f"{found}^{{commit}}", cwd=cwd) if found.isalnum() else ""


def require_access(cwd: Path) -> None:
    """Pass on git's own advice if it refuses the repository that this folder is in, as when another user owns it."""
    try:
        git("rev-parse", "--git-dir", cwd=cwd, variables={"LC_ALL": "C"})
    except subprocess.CalledProcessError as problem:
        if not re.search("not a git repository|cannot use bare repository", said := complaint(problem)):
            raise BadInput(f"git refuses the repository of {cwd.absolute()}. It says:\n{said}") from None


def complaint(problem: subprocess.CalledProcessError) -> str:
    return str(problem.stderr.decode(errors="replace").strip())
