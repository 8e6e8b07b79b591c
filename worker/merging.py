"""Merges two snapshots three-way, line by line. Unlike git it takes changes to neighbouring lines, as of two knobs."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple

from tasks.files import Files

_MOST_LINES = 20_000


class Change(NamedTuple):
    start: int
    end: int
    lines: list[bytes]


def merge(base: Files, ours: Files, theirs: Files) -> Files:
    """Where both have changed the same thing, ours stands. Only an evaluation can tell whether the result is sound."""
    merged = {}
    for path in ours.keys() | theirs.keys():
        old, one, two = base.get(path), ours.get(path), theirs.get(path)
        if old and one and two and old not in (one, two):
            one = _merge_text(old[0], one[0], two[0]), two[1] if one[1] == old[1] else one[1]
        if file := two if one == old else one:
            merged[path] = file
    return merged


def _merge_text(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    lines, *sides = (content.splitlines(keepends=True) for content in (base, ours, theirs))
    if b"\0" in base + ours + theirs or max(map(len, (lines, *sides))) > _MOST_LINES:
        return ours
    kept = list(_changes(lines, sides[0]))
    kept += [change for change in _changes(lines, sides[1]) if not any(_clash(change, other) for other in kept)]
    for start, end, new in sorted(kept, reverse=True):
        lines[start:end] = new
    return b"".join(lines)


def _changes(old: list[bytes], new: list[bytes]) -> Iterator[Change]:
    for kind, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        if kind == "replace" and end - start == new_end - new_start:
            pairs = zip(range(start, end), new[new_start:new_end], strict=True)
            yield from (Change(index, index + 1, [line]) for index, line in pairs if line != old[index])
        elif kind != "equal":
            yield Change(start, end, new[new_start:new_end])


def _clash(one: Change, other: Change) -> bool:
    return one[:2] == other[:2] or (one.start < other.end and other.start < one.end)
