"""Defines the run folder, which holds the log as a file and the objects that it names. It needs no server."""

import hashlib
import json
import logging
import os
import platform
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path

import msgspec

from evidence_board import events as ev
from evidence_board import snapshots, upgrade
from evidence_board.errors import BoardError, CorruptData
from evidence_board.secrecy.quotes import REASONS_FILE
from evidence_board.secrecy.withheld import reveal
from evidence_board.snapshots import Files

CHAIN_KEY = b',"chain":"'
_LINE_FEED = ord("\n")
_SYNCS_AT_ONCE = 32

logger = logging.getLogger(__name__)


class Checksum(msgspec.Struct, frozen=True):
    """A checksum records where the log ends. Without it, events could be cut off the end unnoticed."""

    events: int
    chain: str


def next_link(previous: str, event: bytes) -> str:
    """Return the hash that chains an encoded event to the hash before it."""
    return hashlib.sha256(previous.encode() + event).hexdigest()


def is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file atomically, so that no reader sees a part of it."""
    _write_beside(path, content).replace(path)


def write_durably(files: Mapping[Path, bytes]) -> None:
    """Write each file atomically, and return when all of them would survive a power cut."""
    folders = {path.parent for path in files}
    for folder in list(folders):
        while not folder.exists():  # A new folder must be synced in its parent.
            folders.add(folder := folder.parent)
    partials = [_write_beside(path, content) for path, content in files.items()]
    _sync_all(partials)
    for partial, path in zip(partials, files, strict=True):
        partial.replace(path)
    _sync_all(folders)


def _write_beside(path: Path, content: bytes) -> Path:
    partial = path.with_name(f".{path.name}.part")
    try:
        partial.write_bytes(content)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_bytes(content)
    return partial


def _sync_all(paths: Collection[Path]) -> None:
    def sync(path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

    if len(paths) <= _SYNCS_AT_ONCE:
        list(map(sync, paths))
        return
    # The file system serves many waiting syncs with one write of its journal.
    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as pool:
        list(pool.map(sync, paths))


class Objects:
    """A folder that stores objects under their SHA-256, and checks each one when it is read."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def path(self, name: str) -> Path:
        if len(name) != 64 or not name.isalnum():
            raise CorruptData(f"{name[:80]!r} is not the name of an object")
        return self._root / name[:2] / name[2:]

    def names(self) -> list[str]:
        return sorted(path.parent.name + path.name for path in self._root.glob("*/[!.]*"))

    def get(self, name: str) -> bytes:
        try:
            return snapshots.checked(name, self.path(name).read_bytes())
        except FileNotFoundError:
            raise CorruptData(f"object {name} is missing") from None

    def get_files(self, name: str) -> Files:
        listing = snapshots.listing(name, self.get(name))
        return {path: (self.get(file.sha256), file.executable) for path, file in listing.items()}

    def put(self, content: bytes) -> str:
        name = snapshots.name_of(content)
        self.put_all({name: content})
        return name

    def put_files(self, files: Files) -> str:
        name, objects = snapshots.pack(files)
        self.put_all(objects)
        return name

    def put_all(self, objects: Mapping[str, bytes]) -> None:
        """Store the objects, by their names. They are on the disk on return, so the log may name them."""
        paths = {self.path(name): content for name, content in objects.items()}
        write_durably({path: content for path, content in paths.items() if not path.exists()})

    def has_files(self, name: str) -> bool:
        if not self.path(name).exists():
            return False
        return all(self.path(file.sha256).exists() for file in snapshots.listing(name, self.get(name)).values())


class RunFolder:
    """Knows the paths inside a run folder, and reads its log."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.log_file = path / "events.jsonl"
        self.checksum_file = path / "seal.json"
        self.checkpoint_file = path / "checkpoint.json"
        self.best = path / "best"
        self.report = path / "report.html"
        self.private = path / "private"
        self.address = self.private / "address"
        """How to reach the run's NATS server. It is kept while the server may know more of the run than
        the folder does."""
        self.origin = self.private / "origin"
        """The path of the task's folder."""
        self.reasons = path / REASONS_FILE
        """What was withheld from the log, for the run's owner."""
        self.objects = Objects(path / "objects")
        self.private_objects = Objects(self.private / "objects")

    def events(self) -> Iterator[ev.Event]:
        """Yield the events that have been written so far."""
        for event in self.follow():
            if event is None:
                return
            yield event

    def follow(self) -> Iterator[ev.Event | None]:
        """Yield every event for as long as the log has a writer, and None whenever there is nothing new yet."""
        number, in_order = 0, True
        for line in self._lines():
            if not line:
                yield None
                continue
            number += 1
            event = self._decode(number, line)
            if event.seq != number and in_order:
                logger.warning(
                    "line %d of %s holds event %d: the log is damaged there", number, self.log_file, event.seq
                )
                in_order = False
            yield event

    def chained_events(self) -> Iterator[tuple[ev.Event, str]]:
        """Yield each event with its hash in the chain. Raise `CorruptData` if one was changed, moved or removed."""
        chain = ""
        for number, line in enumerate(takewhile(bool, self._lines()), start=1):
            event = self._decode(number, line)
            if event.seq != number:
                raise CorruptData(f"line {number} holds event {event.seq}: event {number} was removed or moved")
            body, _, stored = line.rpartition(CHAIN_KEY)
            chain = next_link(chain, body + b"}")
            if stored.rstrip() != chain.encode() + b'"}':
                raise CorruptData(f"event {number} ({ev.type_of(event)}) does not match its hash: it is not as written")
            yield event, chain

    def reveal(self, event: ev.Result | ev.Remeasured) -> str:
        """Return what was withheld from an event of this log, which takes the secret under private/."""
        opened = next(self.events())
        assert isinstance(opened, ev.Opened)
        return reveal(event, self.private_objects.get(opened.task.secret))

    def checksum(self) -> Checksum | None:
        try:
            return msgspec.json.decode(self.checksum_file.read_bytes(), type=Checksum)
        except FileNotFoundError:
            return None
        except ValueError:
            raise CorruptData("seal.json cannot be read") from None

    def is_being_written(self) -> bool:
        if platform.system() == "Windows":
            return False  # Only a container can write a run there, and its locks do not show.
        import fcntl

        try:
            with open(self.log_file, "rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass  # A run that never started takes its log away.
        return False

    def _lines(self) -> Iterator[bytes]:
        """Yield the lines of the log. An empty one means that the reader has caught up with the writer."""
        with open(self.log_file, "rb") as file:
            while True:
                alive = self.is_being_written()
                for line in file:
                    if line[-1] == _LINE_FEED or (not alive and is_json(line)):
                        yield line
                    elif alive:
                        file.seek(-len(line), os.SEEK_CUR)
                        break
                    else:
                        logger.warning("the last line of %s was cut off, and is passed over", self.log_file)
                if not alive:
                    return
                yield b""

    def _decode(self, number: int, line: bytes) -> ev.Event:
        try:
            if number == 1:
                self._require_known_format(line)
            return upgrade.decode(line)
        except ValueError as problem:
            raise CorruptData(f"line {number} of {self.log_file} is not an event ({problem})") from None

    def _require_known_format(self, first_line: bytes) -> None:
        first = json.loads(first_line)
        if isinstance(first, dict) and isinstance(version := first.get("format"), int) and version > ev.FORMAT:
            raise BoardError(
                f"{self.log_file} has format {version}, and this Waggle reads {ev.FORMAT}; upgrade Waggle."
            )


def snapshots_named(event: ev.Event) -> list[str]:
    """Return the names of the sets of files that must be in the folder before this event is written."""
    match event:
        case ev.Opened():
            inherited = [event.plan.warm_start.snapshot] if event.plan.warm_start else []
            return [event.task.workspace, event.task.baseline, *inherited]
        case ev.EvaluationRequested() | ev.Submitted() | ev.Saved() | ev.BatchMerged() | ev.Promoted():
            return [event.snapshot]
        case ev.AnalysisRequested():
            return [event.snapshot]
        case ev.Delivered():
            return [step.snapshot for step in event.steps]
        case ev.Profiled() if event.stacks:
            return [event.stacks]
        case ev.Posted() if event.shared:
            return [event.shared.name]
        case ev.GrantSettled() if event.transcript:
            return [event.transcript]
        case ev.Baselined() if event.dev_inputs:
            return [event.dev_inputs]
    return []
