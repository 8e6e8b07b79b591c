"""Takes the difference between two snapshots apart into edits, any of which can be applied without the others."""

import ast
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from tasks.fs.diff import LineMatcher
from tasks.fs.folders import Files
from tasks.fs.knobs import without_new_marks

_PYTHON = (".py", ".pyi")
_LAYOUT_OF_PYTHON = re.compile(rb"""[\s'"(),\\]""")
_TOKEN = re.compile(rb""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|\w+|\S""")


class Edit(NamedTuple):
    """An edit puts `lines` in place of the baseline's from `start` up to `end`, counted from 0."""

    path: str
    start: int = 0
    end: int = 0
    lines: tuple[bytes, ...] = ()
    is_whole: bool = False
    """The edit adds, deletes or replaces the whole file, which is then `file`."""
    file: tuple[bytes, bool] | None = None


def lines_of(files: Files, path: str) -> list[bytes]:
    return files[path][0].splitlines(keepends=True) if path in files else []


def edits_between(old: Files, new: Files) -> list[Edit]:
    """Return the edits that turn the old files into the new ones, less any new `tune:` comments."""
    edits: list[Edit] = []
    for path in sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path)):
        before, after = old.get(path), new.get(path)
        after = after and (without_new_marks(after[0], before[0] if before else b""), after[1])
        if before and after and before[1] == after[1] and b"\0" not in before[0] + after[0]:
            edits += _in_text(path, lines_of(old, path), after[0].splitlines(keepends=True))
        else:
            edits.append(Edit(path, is_whole=True, file=after))
    return edits


def _in_text(path: str, old: list[bytes], new: list[bytes]) -> Iterator[Edit]:
    """Lines are matched whatever their layout, which parts a real edit from the reformatted lines around it."""
    old_keys, new_keys = ([_key(path, line) for line in lines] for lines in (old, new))
    for kind, start, end, new_start, new_end in LineMatcher(old_keys, new_keys).get_opcodes():
        if kind != "equal":
            yield Edit(path, start, end, tuple(new[new_start:new_end]))
        else:
            pairs = enumerate(new[new_start:new_end], start)
            yield from (Edit(path, place, place + 1, (line,)) for place, line in pairs if line != old[place])


def _key(path: str, line: bytes) -> bytes:
    """A last line without an end matches no other, or the lines after it could be kept without the break."""
    return _bare(path, [line]) + b"\n" * line.endswith((b"\n", b"\r"))


def _bare(path: str, lines: Iterable[bytes]) -> bytes:
    text = b"".join(lines)
    return _LAYOUT_OF_PYTHON.sub(b"", text) if path.endswith(_PYTHON) else b" ".join(_TOKEN.findall(text))


def applied(base: Files, edits: Iterable[Edit]) -> Files:
    files, texts = dict(base), dict[str, list[bytes]]()
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end), reverse=True):
        if not edit.is_whole:
            lines = texts[edit.path] if edit.path in texts else texts.setdefault(edit.path, lines_of(base, edit.path))
            lines[edit.start : edit.end] = edit.lines
        elif edit.file:
            files[edit.path] = edit.file
        else:
            del files[edit.path]
    return files | {path: (b"".join(lines), base[path][1]) for path, lines in texts.items()}


def changes_only_layout(base: Files, edits: Collection[Edit]) -> set[Edit]:
    """Return those of the edits that leave the code's meaning and its comments as they are.

    In Python an indent or a comma can matter, so there the syntax tree must stay the same too.
    """
    found = set[Edit]()
    for path in {edit.path for edit in edits if not edit.is_whole}:
        old, of_file = lines_of(base, path), {edit for edit in edits if edit.path == path}
        alike = sorted(edit for edit in of_file if _bare(path, edit.lines) == _bare(path, old[edit.start : edit.end]))
        found.update(_same_tree_without(alike, {path: base[path]}, of_file) if path.endswith(_PYTHON) else alike)
    return found


def _same_tree_without(suspects: list[Edit], base: Files, edits: set[Edit]) -> set[Edit]:
    """Return as many of the suspects as halving them finds."""
    dropped, pending = set[Edit](), [suspects] if suspects else []
    tree = _tree(applied(base, edits)) if suspects else None
    while pending and tree:
        some = pending.pop()
        if _tree(applied(base, edits - dropped - set(some))) == tree:
            dropped.update(some)
        elif len(some) > 1:
            pending += [some[len(some) // 2 :], some[: len(some) // 2]]
    return dropped


def _tree(file: Files) -> str | None:
    ((content, _),) = file.values()
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.dump(ast.parse(content))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
