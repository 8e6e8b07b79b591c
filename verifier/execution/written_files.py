"""Adds the files that a command writes in its workspace to its output, so that they are compared too."""

import hashlib
import os
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tasks.fs.folders import lies_in
from tasks.fs.workspace_pool import WorkspaceCopy
from tasks.same_output.compare import Tolerance, in_files
from verifier.execution.commands import files_in

FOLDER = "the workspace"
"""In the output, they lie in this folder, under their own paths."""
_LARGEST_COPY = 32 * 2**20
"""Of a larger file, only the hash is kept."""
_CACHE = re.compile(
    r"(?:^|/)(?:\.[^/]*|__pycache__|[^/]*\.egg-info)/|(?:^|/)\.coverage|\.(?:d|gcda|profraw|prof|pstats)$"
)
_COMPILED = (b"\x7fELF", b"!<arch>\n", b"\xca\xfe\xba\xbe")
"""Programs, libraries and Java's classes. Like a cache, they change with the code and not with its behaviour."""

Stamps = dict[str, tuple[int, int, int]]


class Varying(NamedTuple):
    """What the baseline itself does not write the same way twice, such as a log. It is left out by name."""

    names: frozenset[str] = frozenset()
    steady: frozenset[str] = frozenset()
    folders: frozenset[str] = frozenset()
    """In these, the very names of the files vary, so only the `steady` ones count."""

    def leaves_out(self, name: str) -> bool:
        is_loose = any(str(folder) in self.folders for folder in PurePosixPath(name).parents)
        return name in self.names or (is_loose and name not in self.steady)


def stamps_of(workspace: WorkspaceCopy) -> Stamps:
    """Return a stamp for each file that may differ from the original workspace. Any write changes it."""
    return {name: (each.st_ino, each.st_ctime_ns, each.st_size) for name, each in workspace.changed_files()}


def collect(workspace: WorkspaceCopy, before: Stamps, own: Collection[str], varying: Varying, output: Path) -> None:
    """Copy what has been written since `before`. `own` are the project's files; others that were there are built."""
    after = stamps_of(workspace)
    caches = {name.rpartition("/")[0] for name in after if name.endswith("/CACHEDIR.TAG")}
    for name, stamp in after.items():
        is_built = name not in own and (name in before or workspace.had(name))
        is_left_out = is_built or _CACHE.search(name) or lies_in(name, caches) or varying.leaves_out(name)
        if stamp != before.get(name) and not is_left_out:
            _copy(workspace.path / name, output / FOLDER / name, stamp[2], workspace.path, output.parent)


def _copy(source: Path, target: Path, size: int, workspace: Path, job: Path) -> None:
    with open(source, "rb") as file:
        if file.read(8).startswith(_COMPILED):
            return
        file.seek(0)
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "xb") as copy:
            if size > _LARGEST_COPY:
                copy.write(f"sha256 {hashlib.file_digest(file, 'sha256').hexdigest()}\n".encode())
            else:
                copy.write(without_paths(file.read(), workspace, job))


def without_paths(text: bytes, workspace: Path, job: Path) -> bytes:
    """These paths differ from run to run, and a command may well name a file."""
    return text.replace(os.fsencode(job), b"JOB").replace(os.fsencode(workspace), b"WORKSPACE")


def names_in(output: Path) -> set[str]:
    return {str(file.relative_to(output / FOLDER)) for file in files_in(output / FOLDER)}


def varying_between(one: Path, other: Path, tolerance: Tolerance) -> Varying:
    """Compare the outputs of two runs of the baseline."""
    first, second = names_in(one), names_in(other)
    steady = {
        name
        for name in first & second
        if not in_files((one / FOLDER / name).read_bytes(), (other / FOLDER / name).read_bytes(), tolerance)
    }
    folders = [{folder for name in names for folder in PurePosixPath(name).parents} for names in (first, second)]
    shared = folders[0] & folders[1] | {PurePosixPath()}
    loose = {str(next(each for each in PurePosixPath(name).parents if each in shared)) for name in first ^ second}
    return Varying(frozenset((first | second) - steady), frozenset(steady), frozenset(loose))
