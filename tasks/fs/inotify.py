"""Tells which paths under a folder have changed, at a cost that does not grow with those that have not."""

import ctypes
import os
import struct
from pathlib import Path

_EVENT = struct.Struct("=iIII")
_MODIFY, _ATTRIB, _CLOSE_WRITE = 0x2, 0x4, 0x8
_MOVED, _CREATE, _DELETE, _DELETE_SELF, _MOVE_SELF = 0xC0, 0x100, 0x200, 0x400, 0x800
_OVERFLOW, _IGNORED, _DONT_FOLLOW, _IS_FOLDER = 0x4000, 0x8000, 0x2000000, 0x40000000
_WATCHED = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVED | _CREATE | _DELETE | _DELETE_SELF | _MOVE_SELF | _DONT_FOLLOW
FIRST_OPEN = 0x20 | 0x80000000 | _DONT_FOLLOW
"""Only the first time that a file is opened is told, so a program that opens it often cannot fill the queue."""


class Watcher:
    """A watcher collects the changes to the paths that it is given, and to the entries of the folders among them."""

    def __init__(self, root: Path, events: int = _WATCHED) -> None:
        self._root, self._events = os.fsencode(root), events
        self._paths: dict[int, str] = {}
        self._libc = ctypes.CDLL(None, use_errno=True)
        start = getattr(self._libc, "inotify_init1", None)
        self._descriptor: int = start(os.O_NONBLOCK | os.O_CLOEXEC) if start else -1

    @property
    def is_reliable(self) -> bool:
        """Return whether every change has been seen.

        Some may be missed, for example past the user's limit of watches.
        """
        return self._descriptor >= 0

    def watch(self, name: str) -> None:
        if self.is_reliable:
            path = os.path.join(self._root, os.fsencode(name))
            watch = self._libc.inotify_add_watch(self._descriptor, path, self._events)
            self._paths[watch] = name
            if watch < 0:
                self.close()

    def changes(self) -> tuple[set[str], set[str]]:
        """Return the paths that changed since the last call, and the folders of which only the mode or dates did."""
        changed: set[str] = set()
        touched: set[str] = set()
        while self.is_reliable:
            try:
                events, place = os.read(self._descriptor, 2**16), 0
            except BlockingIOError:
                break
            while place < len(events):
                watch, mask, _, length = _EVENT.unpack_from(events, place)
                place += _EVENT.size + length
                name = os.fsdecode(events[place - length : place].rstrip(b"\0"))
                if mask & _OVERFLOW:
                    self.close()
                elif mask & _IGNORED:
                    self._paths.pop(watch, None)
                elif watch in self._paths:
                    path = "/".join(filter(None, [self._paths[watch], name]))
                    if mask == _ATTRIB | _IS_FOLDER:
                        touched.add(path)
                    else:
                        changed.add(path)
        return changed, touched

    def close(self) -> None:
        if self.is_reliable:
            os.close(self._descriptor)
            self._descriptor = -1
