"""Computes the difference between two snapshots, as rows for the page to show."""

from itertools import takewhile
from typing import NamedTuple

from evidence_board import snapshots
from evidence_board.disk.run_folder import Objects
from tasks.fs.diff import LineMatcher
from waggle.console import plain

MOST_ROWS = 3000
LONGEST_ROW = 2000
_CONTEXT = 3

Row = tuple[str, int | None, int | None, str]
"""A row holds a sign (" ", "-", "+", or "@" for a gap), the line's old and new number, and its text."""


class FileDiff(NamedTuple):
    path: str
    note: str
    rows: list[Row]


def diff(objects: Objects, old: str, new: str) -> list[FileDiff]:
    before, after = (snapshots.listing(name, objects.get(name)) for name in (old, new))
    files, room = [], MOST_ROWS
    for path in sorted(before.keys() | after.keys()):
        one, two = before.get(path), after.get(path)
        if one == two:
            continue
        notes = []
        if one is None:
            notes.append("new")
        elif two is None:
            notes.append("deleted")
        if two and two.executable != bool(one and one.executable):
            notes.append("executable" if two.executable else "no longer executable")
        contents = [objects.get(file.sha256) if file else b"" for file in (one, two)]
        binary = any(b"\0" in content for content in contents)
        old_lines, new_lines = (content.splitlines(keepends=True) for content in contents)
        rows = [] if binary else _rows(old_lines, new_lines, room + 1)
        if binary:
            notes.append("binary")
        if len(rows) > room:
            notes.append(f"cut off: a diff shows at most {MOST_ROWS:,} lines")
        files.append(FileDiff(plain(path), ", ".join(notes), rows[:room]))
        room -= len(files[-1].rows)
    return files


def _rows(old: list[bytes], new: list[bytes], most: int) -> list[Row]:
    head = max(_common(old, new) - _CONTEXT, 0)
    tail = max(_common(old[head:][::-1], new[head:][::-1]) - 2 * _CONTEXT, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    rows: list[Row] = []
    for hunk in LineMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        if rows:
            rows.append(("@", None, None, ""))
        for kind, start, end, new_start, new_end in hunk:
            for index in range(start, end)[: max(most - len(rows), 0)]:
                new_number = head + new_start + index - start + 1 if kind == "equal" else None
                rows.append((" " if new_number else "-", head + index + 1, new_number, _text(old[index])))
            if kind == "equal":
                continue
            for index in range(new_start, new_end)[: max(most - len(rows), 0)]:
                rows.append(("+", None, head + index + 1, _text(new[index])))
    return rows


def _common(one: list[bytes], two: list[bytes]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, two, strict=False)))


def _text(line: bytes) -> str:
    """Decode a line for display, escaping characters that could disguise code, such as those that reverse it."""
    text = line.rstrip(b"\r\n").decode(errors="backslashreplace")
    shown = plain(text[:LONGEST_ROW])
    if len(text) > LONGEST_ROW:
        shown += f" [and {len(text) - LONGEST_ROW:,} more characters]"
    return shown
