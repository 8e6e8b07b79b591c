"""Writes commits to a new branch of the user's repository, and opens its pull request. No file of theirs is touched."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from evidence_board.disk.run_folder import Objects
from evidence_board.state.board import counted
from tasks.fs.folders import Files, scratch
from tasks.spec.task_toml import Spec
from waggle.console import warn
from waggle.errors import BadInput
from waggle.export.commits import Commit
from waggle.git import ask, complaint, configuration_in_the_work_tree, environment, find_commit, git, require_access
from waggle.scaffold.sources import some_of


def check_branch(place: Path, name: str, opens_a_request: bool) -> Path:
    """Return the top of the repository, and refuse now whatever would stop the branch from being made."""
    require_access(place)
    if not (top := ask("rev-parse", "--show-toplevel", cwd=place)) or not find_commit("HEAD", place):
        raise BadInput("--branch makes commits in the repository that you are in; run it in your project's.")
    if name.startswith("-") or ask("check-ref-format", "--branch", name, cwd=place) != name or not name:
        raise BadInput(f"--branch {name} is no name for a branch; write one such as faster-parser.")
    if find_commit(f"refs/heads/{name}", place):
        raise BadInput(f"the branch {name} exists; choose another name, or delete it first.")
    if not ask("var", "GIT_COMMITTER_IDENT", cwd=place):
        raise BadInput("git does not know who you are; set user.name and user.email with `git config`.")
    if opens_a_request and not shutil.which("gh"):
        raise BadInput("--pull-request needs GitHub's `gh`; install it, or push the branch yourself.")
    if opens_a_request and (file := configuration_in_the_work_tree(place)):
        raise BadInput(f"{file} configures git, and could make a push run anything; push the branch yourself.")
    if opens_a_request:
        _remote(place)
    return Path(top)


def write_branch(
    top: Path, name: str, spec: Spec, baseline: Files, commits: Sequence[Commit], objects: Objects
) -> None:
    steps = [baseline, *(objects.get_files(commit.snapshot) for commit in commits)]
    changed = sorted({path for files in steps for path in {*files, *baseline} if files.get(path) != baseline.get(path)})

    unconverted = set[str]()
    """Files that were committed as they are, though git would now convert them."""

    def place(path: str) -> str:
        return str(PurePosixPath(spec.patch_prefix, path))

    def blob(files: Files, path: str, *flags: str) -> str:
        """With the path, git converts line endings and the like as it does in `git add`."""
        arguments = "hash-object", *flags, "--stdin", "--no-filters" if path in unconverted else f"--path={place(path)}"
        return git(*arguments, cwd=top, given=files[path][0]).decode().strip() if path in files else ""

    def differing(commit: str) -> list[str]:
        stored = {path: ask("rev-parse", "--verify", "--quiet", f"{commit}:{place(path)}", cwd=top) for path in changed}
        unconverted.clear()
        unconverted.update([path for path in changed if stored[path] != blob(baseline, path)])
        return [place(path) for path in changed if stored[path] != blob(baseline, path)]

    try:
        head = find_commit("HEAD", top)
        starts = list(filter(None, [spec.commit and find_commit(spec.commit, top), head]))
        if not (start := next((each for each in starts if not differing(each)), "")):
            raise BadInput(
                f"the run began from files that this repository has not committed ({some_of(differing(starts[0]))}). "
                "Commit them as they were, or leave out --branch and apply the patch. A file that needs a git filter "
                "takes the patch too, since no filter is run."
            )
        with scratch() as folder:
            parent = start
            index = {"GIT_INDEX_FILE": str(folder / "index")}
            git("read-tree", parent, cwd=top, variables=index)
            for commit, before, files in zip(commits, steps, steps[1:], strict=False):
                entries = [
                    f"{_mode(files, path)} {blob(files, path, '-w') or '0' * len(head)}\t{place(path)}\0"
                    for path in changed
                    if files.get(path) != before.get(path)
                ]
                git("update-index", "-z", "--index-info", cwd=top, variables=index, given=os.fsencode("".join(entries)))
                tree = git("write-tree", cwd=top, variables=index).decode().strip()
                parent = git("commit-tree", tree, "-p", parent, cwd=top, given=commit.message.encode()).decode().strip()
        git("branch", "--no-track", name, parent, cwd=top)
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"git made no branch: {complaint(problem)}") from None
    if start != head:
        ahead = counted(int(ask("rev-list", "--count", f"{start}..{head}", cwd=top) or 0), "commit")
        warn(
            f"the repository has moved on by {ahead} since the run. The branch starts at {start[:12]}, which was "
            "measured; after a rebase, measure again with `waggle prove`"
        )


def _mode(files: Files, path: str) -> str:
    if path not in files:
        return "0"
    return "100755" if files[path][1] else "100644"


def _remote(place: Path) -> str:
    remotes = ask("remote", cwd=place).split()
    remote = ask("config", "remote.pushDefault", cwd=place)
    if not (remote or len(remotes) == 1 or "origin" in remotes):
        raise BadInput("--pull-request needs one remote to push to; add `origin`, or set remote.pushDefault.")
    return remote or ("origin" if "origin" in remotes else remotes[0])


def open_pull_request(top: Path, name: str, commits: int, title: str, body: str) -> str:
    """Push the branch, which has this many new commits, and return the address of its new pull request."""
    remote, ref = _remote(top), f"refs/heads/{name}"
    holding = "for-each-ref", "--format=%(refname:lstrip=3)", f"--contains={ref}~{commits}", f"refs/remotes/{remote}"
    if not (bases := ask(*holding, cwd=top).split()):
        raise BadInput(f"the branch {name} is made, but it starts at a commit that {remote} lacks; push that first.")
    current = ask("branch", "--show-current", cwd=top)
    base = [f"--base={current}"] if current in bases else []
    try:
        # The empty lease keeps a branch of that name on the remote from being moved.
        git("push", "--set-upstream", f"--force-with-lease={ref}:", remote, f"{ref}:{ref}", cwd=top)
        command = ["gh", "pr", "create", f"--head={name}", *base, f"--title={title}", "--body-file=-"]
        done = subprocess.run(
            command, cwd=top, env=environment(top), input=body.encode(), capture_output=True, check=True
        )
        return done.stdout.decode()
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"the branch {name} is made, but `{problem.cmd[0]}` failed: {complaint(problem)}") from None
