"""Reads a commit's files as the user's own checkout would hold them: as sparse, and with the same line ends."""

import os
import subprocess
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tasks.fs.folders import Files, scratch
from tasks.fs.stand_ins import links_of, regular_files, write_workspace
from waggle.errors import BadInput
from waggle.git import ask, complaint, git
from waggle.scaffold.sources import read_named


class _LineEnds(NamedTuple):
    """A file's line ends, in the words of `git ls-files --eol`."""

    stored: str
    on_disk: str


def files_of(commit: str, root: Path) -> Files:
    """Check the commit out into a temporary folder. Submodules come from `root`."""
    top, prefix = Path(ask("rev-parse", "--show-toplevel", cwd=root)), ask("rev-parse", "--show-prefix", cwd=root)
    with scratch() as folder:
        tree = folder / "tree"
        tree.mkdir()
        variables = {"GIT_INDEX_FILE": str(folder / "index"), "GIT_WORK_TREE": str(tree)}
        variables["GIT_DIR"] = ask("rev-parse", "--absolute-git-dir", cwd=top)
        in_the_copy = partial(git, "-C", str(tree), "--literal-pathspecs", cwd=top, variables=variables)
        try:
            if prefix:  # The rest of the repository may be too large to check out.
                in_the_copy("read-tree", commit)
                in_the_copy("checkout-index", "-z", "--stdin", given=in_the_copy("ls-files", "-z", "--", prefix))
            else:  # Only a merge applies the patterns of a sparse checkout.
                in_the_copy("read-tree", "-m", "-u", commit)
            listed = in_the_copy("ls-files", "--stage", "-z").split(b"\0")[:-1]
            _copy_line_ends(top, tree, _line_ends(in_the_copy("ls-files", "--eol", "-z")))
        except subprocess.CalledProcessError as problem:
            raise BadInput(f"git cannot read {commit[:12]}: {complaint(problem)}") from None
        names, tree = [], tree / prefix
        for about, _, path in (os.fsdecode(entry).partition("\t") for entry in listed):
            if path.startswith(prefix):
                names.append(name := path.removeprefix(prefix))
                if about.startswith("160000") and _is_checked_out(root.resolve() / name):
                    names += _put(tree, name, files_of(about.split()[1], root / name))
        return read_named(tree, names, tree / ".waggle", [])


def _copy_line_ends(top: Path, tree: Path, ours: Mapping[str, _LineEnds]) -> None:
    """The user's files may have been checked out under other settings or attributes than hold now."""
    theirs = _line_ends(git("ls-files", "--eol", "-z", cwd=top))
    both = [name for name in ours.keys() & theirs.keys() if ours[name].stored == theirs[name].stored]
    differing = {name for name in both if {ours[name].on_disk, theirs[name].on_disk} == {"w/lf", "w/crlf"}}
    # If only files that the user has edited differ, their line ends are a part of the change.
    if differing and differing - set(ask("ls-files", "--modified", "-z", cwd=top).split("\0")):
        for path, name in ((tree.resolve() / name, name) for name in differing):
            if path.resolve() == path:
                text = path.read_bytes().replace(b"\r\n", b"\n")
                path.write_bytes(text.replace(b"\n", b"\r\n") if theirs[name].on_disk == "w/crlf" else text)


def _line_ends(printed: bytes) -> dict[str, _LineEnds]:
    listed = os.fsdecode(printed).split("\0")[:-1]
    return {name: _LineEnds(*about.split()[:2]) for about, _, name in (entry.partition("\t") for entry in listed)}


def _is_checked_out(submodule: Path) -> bool:
    """A branch may have put a link there, to another of the user's repositories."""
    return (submodule / ".git").exists() and submodule.resolve() == submodule


def _put(tree: Path, name: str, files: Files) -> list[str]:
    write_workspace(tree / name, files)
    return [f"{name}/{each}" for each in (*regular_files(files), *links_of(files))]
