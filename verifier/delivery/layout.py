"""Takes out of a patch what cannot change its behaviour: reformatted Python, and new `tune:` comments.

Only Python's layout is touched, because only there can we check that the syntax tree has stayed the same.
"""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from tasks.fs.diff import LineMatcher
from tasks.fs.folders import Files
from tasks.fs.knobs import without_new_marks

_LAYOUT = re.compile(rb"""[\s'"(),\\]""")


class _Edit(NamedTuple):
    """Puts `lines` in place of the old ones from `start` up to `end`, counted from 0."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def without_layout(baseline: Files, files: Files) -> Files:
    tidied = dict(files)
    for path, (content, executable) in files.items():
        if content != (old := baseline.get(path, (b"", False))[0]):
            content = without_new_marks(content, old)
            tidied[path] = _in_the_old_layout(old, content) if path.endswith((".py", ".pyi")) else content, executable
    return tidied


def _in_the_old_layout(old: bytes, new: bytes) -> bytes:
    """Undo as many of the edits that look like layout as halving them finds to leave the syntax tree alone."""
    lines, tree = old.splitlines(keepends=True), _tree(new)
    kept = set(_edits(lines, new.splitlines(keepends=True)))
    pending = [sorted(edit for edit in kept if _bare(edit.lines) == _bare(lines[edit.start : edit.end]))]
    while pending and tree:
        some = pending.pop()
        if _tree(_applied(lines, kept - set(some))) == tree:
            kept -= set(some)
        elif len(some) > 1:
            pending += [some[len(some) // 2 :], some[: len(some) // 2]]
    return _applied(lines, kept)


def _edits(old: list[bytes], new: list[bytes]) -> Iterator[_Edit]:
    """Lines are matched whatever their layout, which parts a real edit from the reformatted lines around it."""
    old_keys, new_keys = ([_bare([line]) for line in lines] for lines in (old, new))
    for kind, start, end, new_start, new_end in LineMatcher(old_keys, new_keys).get_opcodes():
        if kind != "equal":
            yield _Edit(start, end, tuple(new[new_start:new_end]))
        else:
            pairs = enumerate(new[new_start:new_end], start)
            yield from (_Edit(place, place + 1, (line,)) for place, line in pairs if line != old[place])


def _bare(lines: Iterable[bytes]) -> bytes:
    return _LAYOUT.sub(b"", b"".join(lines))


def _applied(old: list[bytes], edits: Iterable[_Edit]) -> bytes:
    lines = list(old)
    for edit in sorted(edits, reverse=True):
        lines[edit.start : edit.end] = edit.lines
    return b"".join(lines)


def _tree(content: bytes) -> str | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(content))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
