"""Keeps the texts that leave an agent's context, and pages them back exactly."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

PAGE = 24_000
"""One read returns at most this many characters."""
HANDLE = re.compile(r"obs://([0-9a-f]{10})")
PACKED_ARGUMENT = re.compile(r"\[packed: obs://[0-9a-f]{10}\]$")
"""The mark at the end of an argument that the harness has shortened."""

_LONGEST_LINE = 4000


class ObservationStore:
    """Keeps texts in a folder, each under an `obs://` handle that is made from its hash."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._new: list[str] = []
        self._versions: dict[str, dict[str, int | None]] = {}

    @staticmethod
    def handle(text: str) -> str:
        return f"obs://{hashlib.sha256(text.encode()).hexdigest()[:10]}"

    def put(self, text: str, made_of: Iterable[str] = ()) -> str:
        """Store the text, and return its handle. `made_of` lists the texts that it holds, the latest last."""
        handle = self.handle(text)
        for part in made_of:
            self.note_versions(handle, self.versions(self.handle(part)))
        if not (path := self._folder / handle.removeprefix("obs://")).exists():
            path.write_bytes(text.encode())
            self._new.append(path.name)
        return handle

    def note_versions(self, handle: str, versions: Mapping[str, int | None]) -> None:
        """Remember that the handle's text, whether or not it is stored yet, shows these versions of these files."""
        if versions:
            self._versions.setdefault(handle, {}).update(versions)

    def versions(self, handle: str) -> Mapping[str, int | None]:
        return self._versions.get(handle, {})

    def shorten(self, text: str, size: int) -> str:
        """Cut the middle out of a text of over `size` characters, and leave a handle with which to read on."""
        if len(text) <= size:
            return text
        head, tail = text[: size // 3], text[size // 3 - size :]
        note = f"[{len(text) - size:,} characters left out; read {self.put(text)} with line={len(paged_lines(head))}]"
        return f"{head}\n{note}\n{tail}"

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
