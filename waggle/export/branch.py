"""Writes commits to a new branch of the user's repository. No file of theirs is touched.

A submodule whose files change gets a branch of the same name, at whose commits the repository's own then point.
"""

import os
import shlex
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from evidence_board.state.board import counted
from tasks.fs.editable import is_editable
from tasks.fs.folders import Files, scratch, write_files
from tasks.spec.task_toml import Spec
from waggle.console import warn
from waggle.errors import BadInput
from waggle.git import ask, complaint, configuration_in_the_work_tree, find_commit, git, require_access
from waggle.scaffold.sources import some_of

_SUBMODULE = "160000"
_PLAIN, _EXECUTABLE = "100644", "100755"


class _Entry(NamedTuple):
    """A file or a submodule in a commit."""

    mode: str
    hash: str


class Start:
    """The commit at which a branch is to start, with the files of the baseline that may change.

    Paths are from the top of this repository.
    """

    def __init__(self, top: Path, commit: str, baseline: Files, paths: Collection[str]) -> None:
        self.top, self.commit = top, commit
        self._entries, self._baseline = _entries_of(top, commit), baseline
        self.submodules = {
            folder: Start(top / folder, entry.hash, _within(folder, baseline), inside)
            for folder, entry in self._entries.items()
            if entry.mode == _SUBMODULE and (inside := _names_within(folder, paths))
        }
        self._paths = [path for path in paths if not any(path.startswith(f"{each}/") for each in self.submodules)]
        self._verbatim = self._committed_as_they_are()

    def not_committed(self) -> list[str]:
        """Return the paths at which the commit differs from the baseline."""
        others = (path for path in self._paths if path not in self._verbatim)
        own = [path for path in others if self._stored(path) != self._blob(self._baseline, path)]
        inner = [f"{folder}/{path}" for folder, start in self.submodules.items() for path in start.not_committed()]
        return sorted([*own, *inner])

    def repositories(self) -> list["Start"]:
        """Return this one last, after the submodules that it will point at."""
        return [*(inner for each in self.submodules.values() for inner in each.repositories()), self]

    def add_commit(self, before: Files, after: Files, message: str) -> None:
        """Commit what has changed, if anything has. `commit` is then the new one."""
        changed = {
            path: self._entry(path, before, after) for path in self._paths if before.get(path) != after.get(path)
        }
        for folder, submodule in self.submodules.items():
            submodule.add_commit(_within(folder, before), _within(folder, after), message)
            changed[folder] = _Entry(_SUBMODULE, submodule.commit)
        if not (changed := {path: entry for path, entry in changed.items() if entry != self._entries.get(path)}):
            return
        gone = _Entry("0", "0" * len(self.commit))
        lines = "".join(f"{' '.join(entry or gone)}\t{path}\0" for path, entry in changed.items())
        with scratch() as folder_of_the_index:
            index = {"GIT_INDEX_FILE": str(folder_of_the_index / "index")}
            git("read-tree", self.commit, cwd=self.top, variables=index)
            git("update-index", "-z", "--index-info", cwd=self.top, variables=index, given=os.fsencode(lines))
            tree = git("write-tree", cwd=self.top, variables=index).decode().strip()
        self.commit = _commit_tree(self.top, tree, self.commit, message)
        self._entries = {path: entry for path, entry in (self._entries | changed).items() if entry}

    def _entry(self, path: str, before: Files, after: Files) -> _Entry | None:
        """A file keeps its committed mode unless the run has changed that, since a checkout's modes may be untrue."""
        if path not in after:
            return None
        mode = self._entries[path].mode if path in self._entries else _PLAIN
        was_executable = path in before and before[path][1]
        if after[path][1] != was_executable and _setting(self.top, "core.fileMode", default=True):
            mode = _EXECUTABLE if after[path][1] else _PLAIN
        return _Entry(mode, self._blob(after, path, "-w"))

    def _stored(self, path: str) -> str:
        return self._entries[path].hash if path in self._entries else ""

    def _blob(self, files: Files, path: str, *flags: str) -> str:
        """With the path, git converts line endings and the like as it does in `git add`."""
        if path not in files:
            return ""
        how = f"--path={path}"
        if path in self._verbatim and self._hash(self._baseline[path][0], how) != self._stored(path):
            how = "--no-filters"  # It was committed as it is, though git would now convert it.
        return self._hash(files[path][0], how, *flags)

    def _hash(self, content: bytes, *flags: str) -> str:
        return git("hash-object", *flags, "--stdin", cwd=self.top, given=content).decode().strip()

    def _committed_as_they_are(self) -> set[str]:
        """Hash them in one call of git, since a thousand files may be editable."""
        if not (paths := [path for path in self._paths if path in self._baseline and path in self._entries]):
            return set()
        with scratch() as folder:
            write_files(folder, {str(number): self._baseline[path] for number, path in enumerate(paths)})
            names = os.fsencode("".join(f"{folder}/{number}\n" for number in range(len(paths))))
            hashes = git("hash-object", "--no-filters", "--stdin-paths", cwd=self.top, given=names).decode().split()
        return {path for path, found in zip(paths, hashes, strict=True) if found == self._stored(path)}


def check_branch(place: Path, name: str) -> Path:
    """Return the top of the repository, and refuse now whatever would stop any commit on a new branch of this name."""
    require_access(place)
    if not (found := ask("rev-parse", "--show-toplevel", cwd=place)) or not (head := find_commit("HEAD", place)):
        raise BadInput("--branch makes commits in the repository that you are in; run it in your project's.")
    top = Path(found)
    if name.startswith("-") or ask("check-ref-format", "--branch", name, cwd=top) != name or not name:
        raise BadInput(f"--branch {name} is no name for a branch; write one such as faster-parser.")
    if find_commit(f"refs/heads/{name}", top):
        where = f" in {top}" if ask("rev-parse", "--show-superproject-working-tree", cwd=top) else ""
        raise BadInput(f"the branch {name} exists{where}; choose another name, or delete it first.")
    if not all(ask("var", f"GIT_{role}_IDENT", cwd=top) for role in ("AUTHOR", "COMMITTER")):
        raise BadInput(f"git does not know who you are in {top}; set user.name and user.email with `git config`.")
    with _explaining(f"git cannot make the branch {name}; choose another name, or mend this"):
        trial = f"start\ncreate refs/heads/{name} {head}\nprepare\nabort\n"
        git("update-ref", "--stdin", cwd=top, given=os.fsencode(trial))
    signs = _signs(top)
    cannot = "sign a commit, as commit.gpgSign asks; mend that, or set it to false" if signs else "write a commit"
    with _explaining(f"git cannot {cannot}"):
        _commit_tree(top, f"{head}^{{tree}}", head, "A trial, on no branch\n")
    return top


def check_sources(top: Path, name: str, files: Files, may_change: Callable[[str], bool], commit: str = "") -> None:
    """Refuse now whatever would stop the branch, whichever of these files a run were to change.

    Their paths start at the top of the repository.
    """
    files = {path: file for path, file in files.items() if may_change(path)}
    deleted = [path for path in _uncommitted(top) if may_change(path) and not os.path.lexists(top / path)]
    _start_for(top, name, commit, files, [*files, *deleted], has_run=False)


def check_task(top: Path, name: str, spec: Spec, baseline: Files) -> None:
    def may_change(path: str) -> bool:
        inside = _names_within(spec.patch_prefix, [path]) if spec.patch_prefix else [path]
        return any(is_editable(each, spec.editable) for each in inside)

    check_sources(top, name, _in_the_repository(spec, baseline), may_change, spec.commit or "")


def find_start(top: Path, name: str, spec: Spec, baseline: Files, steps: Iterable[Files]) -> Start:
    """Return where a branch with these steps starts: at the commit that the task was made from, or else at HEAD."""
    paths = {path for files in steps for path in {*files, *baseline} if files.get(path) != baseline.get(path)}
    placed = sorted(_place(spec, path) for path in paths)
    return _start_for(top, name, spec.commit or "", _in_the_repository(spec, baseline), placed, has_run=True)


def write_branch(start: Start, name: str, spec: Spec, baseline: Files, commits: Sequence[tuple[Files, str]]) -> None:
    """Each commit is given as its files and its message."""
    first, before = start.commit, _in_the_repository(spec, baseline)
    with _explaining("git made no branch"):
        for files, message in commits:
            start.add_commit(before, after := _in_the_repository(spec, files), message)
            before = after
        for each in start.repositories():
            git("branch", "--no-track", name, each.commit, cwd=each.top)
    if first != (head := find_commit("HEAD", start.top)):
        ahead = counted(int(ask("rev-list", "--count", f"{first}..{head}", cwd=start.top) or 0), "commit")
        warn(
            f"the repository has moved on by {ahead} since the run. The branch starts at {first[:12]}, which was "
            "measured; after a rebase, measure again with `waggle prove`"
        )


def _start_for(top: Path, name: str, measured: str, baseline: Files, paths: Collection[str], has_run: bool) -> Start:
    commits = dict.fromkeys(filter(None, [measured and find_commit(measured, top), find_commit("HEAD", top)]))
    faults = []
    with _explaining("git cannot read the commit at which the branch would start"):
        for commit in commits:
            start = Start(top, commit, baseline, paths)
            if not (differing := start.not_committed()):
                for submodule in start.repositories()[:-1]:
                    check_branch(submodule.top, name)
                return start
            faults.append(differing)
    raise _not_committed(faults[0], has_run)


def _not_committed(paths: list[str], has_run: bool) -> BadInput:
    if has_run:
        return BadInput(
            f"the run began from files that this repository has not committed ({some_of(paths)}). Commit them as they "
            "were, or leave out --branch and apply the patch. A file that needs a git filter takes the patch too, "
            "since no filter is run."
        )
    return BadInput(
        f"--branch starts at your last commit, which differs from files that agents may change ({some_of(paths)}). "
        "Commit or stash them, name others with --edit, or leave out --branch and apply the patch."
    )


def _uncommitted(top: Path) -> list[str]:
    """Return the files that are changed, new or deleted, also in submodules."""
    changed = ask("diff", "--name-only", "--no-renames", "--ignore-submodules=none", "-z", "HEAD", "--", cwd=top)
    names = f"{changed}\0{ask('ls-files', '--others', '--exclude-standard', '-z', cwd=top)}".split("\0")
    found = []
    for name in filter(None, names):
        is_a_repository = os.path.exists(top / name / ".git") and not (top / name).is_symlink()
        found += [str(PurePosixPath(name, each)) for each in _uncommitted(top / name)] if is_a_repository else [name]
    return found


def _entries_of(top: Path, commit: str) -> dict[str, _Entry]:
    if not os.path.exists(top / ".git"):
        raise BadInput(f"the submodule {top} is not checked out; run `git submodule update --init`.")
    lines = (line.partition("\t") for line in os.fsdecode(git("ls-tree", "-rz", commit, cwd=top)).split("\0") if line)
    return {path: _Entry(*about.split()[::2]) for about, _, path in lines}


def _commit_tree(top: Path, tree: str, parent: str, message: str) -> str:
    """Unlike `git commit`, this command signs only if it is told to."""
    command = "-c", "i18n.commitEncoding=UTF-8", "commit-tree", *(["-S"] if _signs(top) else [])
    return git(*command, "-p", parent, tree, cwd=top, given=message.encode()).decode().strip()


def _signs(top: Path) -> bool:
    """Return whether commits are to be signed. The program that does it must not be one that a branch can change."""
    if not _setting(top, "commit.gpgSign", default=False):
        return False
    cure = "set commit.gpgSign to false and sign the branch yourself, or leave out --branch"
    if file := configuration_in_the_work_tree(top):
        raise BadInput(f"{file} configures git, and could make signing run anything; {cure}.")
    for line in ask("config", "--get-regexp", r"^gpg\..*(program|defaultkeycommand)$", cwd=top).splitlines():
        key, *words = line.split()
        for file in ((top / word).resolve() for word in words):
            if file.is_file() and file.is_relative_to(top) and ask("ls-files", "--", str(file), cwd=top):
                raise BadInput(f"{key} runs {shlex.quote(str(file))}, which is the repository's own; {cure}.")
    return True


def _setting(top: Path, key: str, default: bool) -> bool:
    return ask("config", "--type=bool", f"--default={default}", key, cwd=top) == "true"


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except subprocess.CalledProcessError as problem:
        raise BadInput(f"{what}. It says:\n{complaint(problem)}") from None


def _place(spec: Spec, path: str) -> str:
    return str(PurePosixPath(spec.patch_prefix, path))


def _in_the_repository(spec: Spec, files: Files) -> Files:
    return {_place(spec, path): file for path, file in files.items()}


def _names_within(folder: str, paths: Iterable[str]) -> list[str]:
    return [path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")]


def _within(folder: str, files: Files) -> Files:
    return {name: files[f"{folder}/{name}"] for name in _names_within(folder, files)}
