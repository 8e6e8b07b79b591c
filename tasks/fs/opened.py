"""Tells which files of a folder a command has opened. That is how we know what a timed run is made of."""

import hashlib
import re
import stat
from contextlib import suppress
from pathlib import Path

from tasks.errors import RefusedFile
from tasks.fs.folders import walk
from tasks.fs.inotify import FIRST_OPEN, Watcher

Opened = dict[str, str]
"""The hash of each file that was opened, by its path."""

_COMPILED_PYTHON = re.compile(r"(.*?)__pycache__/([^/.]*)\.[^/]*\.pyc")


class OpenedFiles:
    """Watches the files that are there now. Close it afterwards."""

    def __init__(self, root: Path) -> None:
        self._root, self._watcher = root, Watcher(root, FIRST_OPEN)
        try:
            for name, status in walk(root):
                if stat.S_ISREG(status.st_mode):
                    self._watcher.watch(name)
        except RefusedFile:
            self.close()

    def so_far(self) -> Opened | None:
        """Return them, or None if some may have been missed. Python's compiled modules count as their source."""
        names = {_source_of(name) for name in self._watcher.changes()[0]}
        return {name: self._hash(name) for name in sorted(names)} if self._watcher.is_reliable else None

    def close(self) -> None:
        self._watcher.close()

    def _hash(self, name: str) -> str:
        """The command may have put anything in the file's place, so only a file inside the folder is read."""
        path = self._root / name
        with suppress(OSError):
            if path.resolve() == self._root.resolve() / name and path.is_file():
                with open(path, "rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest()
        return ""


def _source_of(name: str) -> str:
    compiled = _COMPILED_PYTHON.fullmatch(name)
    return f"{compiled[1]}{compiled[2]}.py" if compiled else name
