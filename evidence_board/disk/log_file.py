"""Appends to a run folder's events.jsonl, and extends its hash chain."""

import fcntl
import os
import re
import textwrap
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from evidence_board import events as ev
from evidence_board.disk.run_folder import CHAIN_KEY, Checksum, RunFolder, is_json, next_link, write_durably
from evidence_board.errors import BoardError, CorruptData
from evidence_board.state.board import SHORT_ID

_LONGEST_LINE = 2**21


class LogFile:
    """The one writer of events.jsonl. Its lock keeps others out, and tells readers that the run is alive."""

    def __init__(self, folder: RunFolder) -> None:
        self._folder = folder
        self._file = open(folder.log_file, "a+b", buffering=0)  # noqa: SIM115 - `close` does it
        self.checksum = Checksum(0, "")
        for attempts_left in reversed(range(50)):  # A reader holds the lock for a moment, to see whether it is free.
            with suppress(BlockingIOError):
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if not attempts_left:
                self.close()
                raise BoardError(f"the run in {folder.path} is still going; end it with `waggle stop` first.")
            time.sleep(0.02)

    def read_back(self) -> Iterator[ev.Event]:
        """Check and yield the events that the file already holds, so that new ones can be appended after them.

        A last line that was cut off is repaired first: it is ended if it is whole JSON, and removed otherwise.
        """
        size, checksum = os.fstat(self._file.fileno()).st_size, self._folder.checksum()
        if torn := os.pread(self._file.fileno(), _LONGEST_LINE, max(size - _LONGEST_LINE, 0)).rpartition(b"\n")[2]:
            if is_json(torn):
                self._file.write(b"\n")
            else:
                self._file.truncate(size - len(torn))
        for event, chain in self._folder.chained_events():
            self.checksum = Checksum(event.seq, chain)
            if checksum and checksum.events == event.seq and checksum != self.checksum:
                raise CorruptData(f"events 1 to {event.seq} do not match seal.json: the log was rewritten")
            yield event
        if checksum and checksum.events > self.checksum.events:
            raise CorruptData(f"event {self.checksum.events + 1} is missing: seal.json counts {checksum.events} events")

    def append(self, event: ev.Event) -> None:
        """Write the whole event or nothing, so that the call can be repeated after an OSError."""
        body = ev.encode(event)
        checksum = Checksum(event.seq, next_link(self.checksum.chain, body))
        line, stored = body[:-1] + CHAIN_KEY + checksum.chain.encode() + b'"}\n', 0
        try:
            while stored < len(line):
                stored += self._file.write(line[stored:])
        except OSError:
            self._file.truncate(os.fstat(self._file.fileno()).st_size - stored)
            raise
        self.checksum = checksum
        if isinstance(event, ev.Result | ev.Remeasured) and event.withheld:
            self._keep_reason(event)

    def _keep_reason(self, event: ev.Result | ev.Remeasured) -> None:
        """The log has the event by now, and can give its reason again, so a failure here must not stop the run."""
        with suppress(OSError, CorruptData), open(self._folder.reasons, "a", encoding="utf-8") as file:
            about = f", of snapshot {event.snapshot[:SHORT_ID]}" if isinstance(event, ev.Result) else ""
            text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", self._folder.reveal(event))  # People `cat` the file.
            file.write(f"Event {event.seq} ({ev.type_of(event)}){about}:\n{textwrap.indent(text, '    ')}\n\n")

    def sync(self) -> None:
        """Flush the log to the disk, and record its end in seal.json."""
        os.fsync(self._file.fileno())
        write_durably({self._folder.checksum_file: msgspec.json.encode(self.checksum) + b"\n"})

    def close(self) -> None:
        self._file.close()
