"""Merges two snapshots three-way, and reports what conflicts. It never picks a winner by guessing.

git calls edits of neighbouring lines a conflict. Constants and knobs often stand side by side, so here they are taken
when each side has rewritten lines that the other has left alone.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple, TypeVar

from tasks.fs.diff import LineMatcher, matching_lines
from tasks.fs.folders import Files

T = TypeVar("T")
File = tuple[bytes, bool]


class Conflict(NamedTuple):
    path: str
    line: int
    """The line in the merged file, counted from 1. It is 0 if the file as a whole conflicts."""
    ours: bytes = b""
    theirs: bytes = b""


class Merge(NamedTuple):
    files: Files
    """Where there is a conflict, the files hold our side, and no markers."""
    conflicts: list[Conflict]


class _Edit(NamedTuple):
    start: int
    end: int
    lines: tuple[bytes, ...]


def merge(base: Files, ours: Files, theirs: Files) -> Merge:
    files, conflicts = {}, []
    for path in sorted(ours.keys() | theirs.keys()):
        file, found = _merge_file(path, base.get(path), ours.get(path), theirs.get(path))
        conflicts += found
        if file:
            files[path] = file
    for path in _in_the_way(files, ours):
        del files[path]
        conflicts.append(Conflict(path, 0))
    return Merge(files, conflicts)


def _merge_file(
    path: str, base: File | None, ours: File | None, theirs: File | None
) -> tuple[File | None, list[Conflict]]:
    if _agree(base, ours, theirs):
        return _changed(base, ours, theirs), []
    if base is None or ours is None or theirs is None:
        return ours, [Conflict(path, 0)]  # Both have added it, or one has deleted what the other has edited.
    executable, contents = _changed(base[1], ours[1], theirs[1]), (base[0], ours[0], theirs[0])
    if _agree(*contents):
        return (_changed(*contents), executable), []
    if any(b"\0" in content for content in contents):
        return ours, [Conflict(path, 0)]
    content, conflicts = _merge_text(path, *contents)
    return (content, executable), conflicts


def _agree(base: T, ours: T, theirs: T) -> bool:
    return ours == theirs or base in (ours, theirs)


def _changed(base: T, ours: T, theirs: T) -> T:
    return theirs if ours == base else ours


def _merge_text(path: str, *contents: bytes) -> tuple[bytes, list[Conflict]]:
    merged, conflicts = list[bytes](), []
    for base, ours, theirs in _regions(*(content.splitlines(keepends=True) for content in contents)):
        if _agree(base, ours, theirs):
            merged += _changed(base, ours, theirs)
        elif (both := _side_by_side(base, ours, theirs)) is not None:
            merged += both
        else:
            conflicts.append(Conflict(path, len(merged) + 1, b"".join(ours), b"".join(theirs)))
            merged += ours
    return b"".join(merged), conflicts


def _regions(base: list[bytes], ours: list[bytes], theirs: list[bytes]) -> Iterator[list[list[bytes]]]:
    """Cut the three versions before and after each line that both sides have kept, and yield the pieces in threes."""
    in_ours, in_theirs = dict(matching_lines(base, ours)), dict(matching_lines(base, theirs))
    cuts = [(0, 0, 0)]
    for place in sorted(in_ours.keys() & in_theirs.keys()):
        cuts += [(place + step, in_ours[place] + step, in_theirs[place] + step) for step in (0, 1)]
    for starts, ends in pairwise([*cuts, (len(base), len(ours), len(theirs))]):
        yield [lines[start:end] for lines, start, end in zip((base, ours, theirs), starts, ends, strict=True)]


def _side_by_side(base: Sequence[bytes], ours: Sequence[bytes], theirs: Sequence[bytes]) -> list[bytes] | None:
    """Apply both sides' edits. Return None if two meet in a line, or one inserts where the other begins or ends."""
    lines, last = list(base), None
    for edit in sorted({*_edits(base, ours), *_edits(base, theirs)}, reverse=True):
        if last:
            inserts = edit.start == edit.end or last.start == last.end
            if edit.end > last.start or (inserts and edit.end == last.start):
                return None
        lines[edit.start : edit.end] = edit.lines
        last = edit
    return lines


def _edits(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[_Edit]:
    """Yield the edits that turn the old lines into the new ones.

    A block that is replaced by as many lines is split into one edit a line, since both sides may have made some of
    those edits.
    """
    for kind, start, end, new_start, new_end in LineMatcher(old, new).get_opcodes():
        if kind == "replace" and end - start == new_end - new_start:
            pairs = zip(range(start, end), new[new_start:new_end], strict=True)
            yield from (_Edit(place, place + 1, (line,)) for place, line in pairs if line != old[place])
        elif kind != "equal":
            yield _Edit(start, end, tuple(new[new_start:new_end]))


def _in_the_way(files: Files, ours: Files) -> list[str]:
    """Return their new files that stand where we have a folder, or lie under what is a file of ours."""
    folders = {str(parent) for path in files for parent in PurePosixPath(path).parents}
    both = folders & files.keys()
    return [path for path in files if path not in ours and both & {path, *map(str, PurePosixPath(path).parents)}]
