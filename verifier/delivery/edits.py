"""Finds the edits between two snapshots, function by function, and tells whether another patch has them too.

Lines are compared by their words and operators, so an edit is still found after a formatter has been over it.
"""

import ast
import hashlib
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

from tasks.fs.folders import Files

Share = Literal["all", "some", "none"]

MODE = "its mode"
"""Whether a file is executable counts as one more place in it."""
_TOKEN = re.compile(r"""\w+|[^\w\s'"(),\\]""")
_SAYS_LITTLE = re.compile(r"(?:import|from|use|# include|package) .*|[\W ]*|(?:else|try|return|break|continue)\W*")
"""Unrelated changes often share such a line."""
_CALL = re.compile(r"(?<!def )\b([^\W\d]\w*)\(|^\s*(assert|raise|throw)\b", re.MULTILINE)
_HEADING = re.compile(r"(?:[A-Za-z_$].*?)??\b(?!func\b)([A-Za-z_]\w*)(?:<.*>)?\(.*[^;]")
"""As git has it, a function begins with a line that is not indented."""
_LONGEST_TO_SEARCH = 20_000
"""In a longer place only whole lines are matched, since a search for each line would take quadratic time."""


class _Text:
    """What one version of a file has in one place."""

    def __init__(self, lines: list[str]) -> None:
        self.raw = "\n".join(line for line in lines if line.strip())

    @cached_property
    def lines(self) -> Counter[str]:
        return Counter(filter(None, (" ".join(_TOKEN.findall(line)) for line in self.raw.split("\n"))))

    @cached_property
    def _words(self) -> str:
        return f" {' '.join(_TOKEN.findall(self.raw))} "

    def count(self, line: str) -> int:
        """The line may have been wrapped or joined."""
        return self._words.count(f" {line} ") if len(self.raw) <= _LONGEST_TO_SEARCH else self.lines[line]

    @property
    def calls(self) -> Counter[str]:
        return Counter(call or keyword for call, keyword in _CALL.findall(self.raw))


_NOTHING = _Text([])


class Place(NamedTuple):
    path: str
    name: str
    """A function or a class. It is empty for the rest of the file."""


class Edit(NamedTuple):
    """The old and the new text of a place."""

    old: _Text
    new: _Text

    def growth(self, line: str) -> int:
        return self.new.count(line) - self.old.count(line)

    @property
    def lines(self) -> dict[str, int]:
        """Return the lines that it adds, with a number above zero, and those that it takes out."""
        differing = (self.old.lines - self.new.lines) + (self.new.lines - self.old.lines)
        return {line: growth for line in differing if (growth := self.growth(line))}

    @property
    def calls_removed(self) -> list[str]:
        """Return what the place no longer calls at all. A guard that was taken out is among them."""
        return sorted(self.old.calls.keys() - self.new.calls.keys()) if self.new.raw else []


Edits = Mapping[Place, Edit]


def edits_between(before: Files, after: Files) -> Edits:
    found: dict[Place, Edit] = {}
    for path in sorted(before.keys() | after.keys()):
        if before.get(path) != after.get(path):
            old, new = (_places(path, *files[path]) if path in files else {} for files in (before, after))
            edits = {name: Edit(old.get(name, _NOTHING), new.get(name, _NOTHING)) for name in {**old, **new}}
            changed = {name: edit for name, edit in edits.items() if edit.old.raw != edit.new.raw}
            # Otherwise only blank lines or the order of its functions have changed, or the file is empty.
            changed = changed or {"": Edit(_whole(before.get(path)), _whole(after.get(path)))}
            found |= {Place(path, name): edit for name, edit in changed.items()}
    return found


def share_of(edits: Edits, patch: Edits) -> Share:
    """Return how much of these edits the patch has too."""
    found = [each for place, edit in edits.items() for each in _look_for(edit, patch.get(place))]
    if found and all(is_there for is_there, _ in found):
        return "all"
    return "some" if any(is_there and is_telling for is_there, is_telling in found) else "none"


def _look_for(edit: Edit, other: Edit | None) -> Iterator[tuple[bool, bool]]:
    """For each line of the edit, yield whether the other has it, and whether that would tell much."""
    if not (lines := edit.lines):  # Lines have only moved, or changed their indentation.
        yield other is not None and other.new.raw == edit.new.raw, True
    for line, growth in lines.items():
        yield other is not None and other.growth(line) * growth > 0, not _SAYS_LITTLE.fullmatch(line)


def _whole(file: tuple[bytes, bool] | None) -> _Text:
    return _Text([hashlib.sha256(file[0]).hexdigest()]) if file else _NOTHING


@lru_cache(maxsize=64)
def _places(path: str, content: bytes, is_executable: bool) -> dict[str, _Text]:
    mode = {MODE: _Text(["executable"])} if is_executable else {}
    if b"\0" in content:
        return {"": _whole((content, False)), **mode}
    lines = [line.decode(errors="replace") for line in content.splitlines()]
    names = (path.endswith((".py", ".pyi")) and _python_names(content, len(lines))) or _names_by_headings(lines)
    by_name = defaultdict(list)
    for name, line in zip(names, lines, strict=True):
        by_name[name].append(line)
    return {name: _Text(some) for name, some in by_name.items()} | mode


def _python_names(content: bytes, length: int) -> list[str]:
    """Return the name of each line's function or class, or nothing if the file is no valid Python."""
    names = [""] * length

    def mark(node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                start = min(each.lineno for each in (child, *child.decorator_list)) - 1
                end = min(child.end_lineno or start, length)
                names[start:end] = [prefix + child.name] * (end - start)
                if isinstance(child, ast.ClassDef):
                    mark(child, f"{prefix}{child.name}.")
            elif isinstance(child, ast.stmt | ast.ExceptHandler):
                mark(child, prefix)

    try:
        with warnings.catch_warnings(action="ignore"):
            mark(ast.parse(content), "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    return names


def _names_by_headings(lines: list[str]) -> list[str]:
    names, name = [], ""
    for line in lines:
        if line[:1].isalpha() or line[:1] in ("_", "$"):
            name = found[1] if (found := _HEADING.fullmatch(line[:200].rstrip())) else ""
        names.append(name)
        if line.startswith("}"):
            name = ""
    return names
