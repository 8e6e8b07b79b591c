"""Keeps the texts that leave an agent's context, and pages them back exactly."""

import hashlib
import re
from pathlib import Path

PAGE = 24_000
"""One read returns at most this many characters."""
HANDLE = re.compile(r"obs://([0-9a-f]{10})")

_LONGEST_LINE = 4000


class ObservationStore:
    """Keeps texts in a folder, each under an `obs://` handle that is made from its hash."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._new: list[str] = []

    @staticmethod
    def handle(text: str) -> str:
        return f"obs://{hashlib.sha256(text.encode()).hexdigest()[:10]}"

    def put(self, text: str) -> str:
        """Store the text, and return its handle."""
        handle = self.handle(text)
        if not (path := self._folder / handle.removeprefix("obs://")).exists():
            path.write_bytes(text.encode())
            self._new.append(path.name)
        return handle

    def get(self, handle: str) -> str | None:
        match = HANDLE.fullmatch(handle)
        return (self._folder / match[1]).read_bytes().decode() if match and (self._folder / match[1]).exists() else None

    def take_new(self) -> dict[str, bytes]:
        """Return the texts stored since the last call, by file name, so that they can go into the transcript."""
        names, self._new = self._new, []
        return {name: (self._folder / name).read_bytes() for name in names}


def split_lines(text: str) -> list[str]:
    """Split the text into lines, keeping their endings. Only a line feed ends a line, as in an editor."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def paged_lines(text: str) -> list[str]:
    """Split the text for paging. A very long line counts as several, so that every character can be reached."""
    return [
        line[start : start + _LONGEST_LINE]
        for line in split_lines(text)
        for start in range(0, len(line), _LONGEST_LINE)
    ]


def page(lines: list[str], first: int, count: int | None = None) -> tuple[range, str]:
    """Return the indexes of the lines to show, and a note on how to read on if more follow.

    `first` counts from 1, and the indexes count from 0.
    """
    end, size = first - 1, 0
    while end < min(len(lines), first - 1 + (count or len(lines))):
        size += len(lines[end])
        if size > PAGE and end >= first:
            break
        end += 1
    note = f"\n[{len(lines)} lines in all; go on with line={end + 1}]" if end < len(lines) else ""
    return range(first - 1, end), note
