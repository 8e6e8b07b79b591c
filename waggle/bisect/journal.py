"""Keeps what a search has measured, so that it can go on after an interruption.

It lies in the user's cache, where no repository can put a proof of its own.
"""

import hashlib
import os
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct, field

from evidence_board.events import Gain
from waggle import __version__
from waggle.bisect.search import Grown, Proved
from waggle.config.user_folder import cache_folder

KEPT_FOR = 24 * 3600
"""Seconds since its last entry. After that, other packages may well be installed."""


class Entries(Struct):
    """Each key is a benchmark's name, and then one commit or two."""

    failures: dict[str, str] = field(default_factory=dict)
    """Why a commit cannot be run. It is empty for one that can."""
    estimates: dict[str, Gain] = field(default_factory=dict)
    proofs: dict[str, Proved] = field(default_factory=dict)
    profiles: dict[str, tuple[Grown, ...]] = field(default_factory=dict)
    proofs_begun: int = 0
    """One that was interrupted has spent its share of the error rate too."""


class Journal:
    def __init__(self, about: Iterable[object], ends: Collection[str], fresh: bool) -> None:
        """`about` is all that makes this search the same as an earlier one."""
        folder = cache_folder() / "bisect"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._file = folder / hashlib.sha256(repr([__version__, *about]).encode(errors="replace")).hexdigest()
        for file in folder.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - file.stat().st_mtime > KEPT_FOR or (fresh and file == self._file):
                    file.unlink()
        self.entries = Entries()
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self.entries = msgspec.json.decode(self._file.read_bytes(), type=Entries)
        # The user may have mended an end of the range, and the machine may be calmer.
        entries = self.entries
        entries.failures = {
            key: why for key, why in entries.failures.items() if not (why and key.endswith(tuple(ends)))
        }
        entries.proofs = {key: each for key, each in entries.proofs.items() if each.outcome != "cannot_tell"}

    def save(self) -> None:
        new = Path(f"{self._file}.{os.getpid()}")
        new.write_bytes(msgspec.json.encode(self.entries))
        new.replace(self._file)
