"""Pushes a branch and opens its pull request with `gh`, from a fork too."""

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from waggle.errors import BadInput
from waggle.git import ask, complaint, configuration_in_the_work_tree, environment, git

_BASES = ("upstream", "github", "origin")
"""Unless `gh repo set-default` has chosen a remote, gh opens a pull request in the first of these that exists."""
_OWNER = re.compile(r"(?:\w+://[^/]+/|[^/:]+:/?)([^/]+)/[^/]+/?")


class Destination(NamedTuple):
    remote: str
    """The branch is pushed there."""
    owner: str
    """Whose repository that is, if it is a fork of the one that gets the pull request."""
    base: str
    """The branch to merge into. Without one, it is the repository's default."""


def find_destination(top: Path, start: str) -> Destination:
    """Refuse now whatever would stop the pull request of a branch that starts at this commit."""
    if not shutil.which("gh"):
        raise BadInput("--pull-request needs GitHub's `gh`; install it, or push the branch yourself.")
    if file := configuration_in_the_work_tree(top):
        raise BadInput(f"{file} configures git, and could make a push run anything; push the branch yourself.")
    remotes, current = ask("remote", cwd=top).split(), ask("branch", "--show-current", cwd=top)
    remote = _remote_to_push_to(top, remotes, current)
    chosen = [name for name in remotes if ask("config", f"remote.{name}.gh-resolved", cwd=top)]
    target = next(name for name in (*chosen, *_BASES, *remotes) if name in remotes)
    theirs = _owner_in(top, f"remote.{target}.url")
    ours = _owner_in(top, f"remote.{remote}.pushurl") or _owner_in(top, f"remote.{remote}.url")
    is_a_fork = ours and theirs and ours.lower() != theirs.lower()
    # Of a remote that was never fetched, only the fork can tell what it has.
    base = _base(top, target if _branches(top, target) else remote, start, current)
    return Destination(remote, ours if is_a_fork else "", base)


def open_pull_request(top: Path, name: str, destination: Destination, title: str, body: str) -> str:
    """Push the branch, and return the address of its new pull request."""
    ref, head = f"refs/heads/{name}", f"{destination.owner}:{name}" if destination.owner else name
    base = [f"--base={destination.base}"] if destination.base else []
    try:
        # The empty lease keeps a branch of that name on the remote from being moved.
        git("push", "--set-upstream", f"--force-with-lease={ref}:", destination.remote, f"{ref}:{ref}", cwd=top)
        command = ["gh", "pr", "create", f"--head={head}", *base, f"--title={title}", "--body-file=-"]
        done = subprocess.run(
            command, cwd=top, env=environment(top), input=body.encode(), capture_output=True, check=True
        )
        return done.stdout.decode()
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"the branch {name} is made, but `{problem.cmd[0]}` failed: {complaint(problem)}") from None


def _remote_to_push_to(top: Path, remotes: list[str], current: str) -> str:
    chosen = (ask("config", key, cwd=top) for key in (f"branch.{current}.pushRemote", "remote.pushDefault"))
    only = remotes if len(remotes) == 1 else []
    if not (remote := next((name for name in (*chosen, "origin", *only) if name in remotes), "")):
        raise BadInput("--pull-request needs one remote to push to; add `origin`, or set remote.pushDefault.")
    return remote


def _owner_in(top: Path, key: str) -> str:
    found = _OWNER.fullmatch(ask("config", key, cwd=top))
    return found[1] if found else ""


def _base(top: Path, remote: str, start: str, current: str) -> str:
    """Return a branch that holds the start, or the pull request would hold commits that are not the run's."""
    if not (bases := _branches(top, remote, f"--contains={start}")):
        raise BadInput(
            f"the branch would start at a commit that {remote} lacks; push that first, or `git fetch {remote}` if it "
            "is there by now. Or leave out --pull-request."
        )
    if current in bases:
        return current
    return "" if "HEAD" in bases else next((name for name in ("main", "master") if name in bases), bases[0])


def _branches(top: Path, remote: str, *filters: str) -> list[str]:
    prefix = f"refs/remotes/{remote}/"
    names = ask("for-each-ref", "--format=%(refname)", *filters, prefix, cwd=top).split()
    return [name.removeprefix(prefix) for name in names]
