"""Keeps the texts that leave an agent's context, and pages them back exactly."""

import hashlib
import re
from pathlib import Path

PAGE = 24_000
"""Characters that one read returns at most."""
HANDLE = re.compile(r"obs://([0-9a-f]{10})")

_LONGEST_LINE = 4000


class ObservationStore:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._new: list[str] = []

    @staticmethod
    def handle(text: str) -> str:
        return f"obs://{hashlib.sha256(text.encode()).hexdigest()[:10]}"

    def put(self, text: str) -> str:
        handle = self.handle(text)
        if not (path := self._folder / handle.removeprefix("obs://")).exists():
            path.write_bytes(text.encode())
            self._new.append(path.name)
        return handle

    def get(self, handle: str) -> str | None:
        match = HANDLE.fullmatch(handle)
        return (self._folder / match[1]).read_bytes().decode() if match and (self._folder / match[1]).exists() else None

    def take_new(self) -> dict[str, bytes]:
        names, self._new = self._new, []
        return {name: (self._folder / name).read_bytes() for name in names}


def split_lines(text: str) -> list[str]:
    """With their ends. Only a line feed ends a line, as in an editor."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def paged_lines(text: str) -> list[str]:
    """A very long line counts as several, so that every character can be reached."""
    return [
        line[start : start + _LONGEST_LINE]
        for line in split_lines(text)
        for start in range(0, len(line), _LONGEST_LINE)
    ]


def page(lines: list[str], first: int, count: int | None = None) -> tuple[range, str]:
    """Which lines to show, counted from 0, and what to say after them."""
    end, size = first - 1, 0
    while end < min(len(lines), first - 1 + (count or len(lines))):
        size += len(lines[end])
        if size > PAGE and end >= first:
            break
        end += 1
    return range(first - 1, end), f"\n[{len(lines)} lines in all; go on with line={end + 1}]" if end < len(
        lines
    ) else ""
