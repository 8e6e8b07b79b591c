"""Adds an event to the log of a run that has finished."""

import time
import uuid
from typing import TypeVar

from msgspec.structs import replace

from evidence_board.disk.log_file import LogFile
from evidence_board.events import Event
from evidence_board.fold.dispatch import apply
from evidence_board.state.run_state import RunState

AnEvent = TypeVar("AnEvent", bound=Event)


def append_after_the_end(file: LogFile, state: RunState, event: AnEvent, author: str) -> AnEvent:
    """Write the event straight to the log file, since a finished run has no server, and apply it to `state`."""
    event = replace(event, seq=file.checksum.events + 1, id=uuid.uuid4().hex, time=time.time(), author=author)
    file.append(event)
    file.sync()
    apply(state, event)
    return event
