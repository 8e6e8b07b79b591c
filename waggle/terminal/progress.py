"""Shows a run's progress: a line for each notable event, with a live panel below on a terminal."""

import os
import shutil
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TextIO

import anyio

from evidence_board.events import Event, Progressed
from evidence_board.nats.log import Listener
from evidence_board.state.run_state import RunState
from waggle.console import note, show
from waggle.text.event_lines import line_for, progress_report
from waggle.text.merge_queue import show_progress

_EVERY, _FIRST_AFTER = 10, 2

Latest = Callable[[], RunState | None]


@asynccontextmanager
async def run_progress(stream: TextIO) -> AsyncIterator[Listener]:
    """Show progress on the stream. Call the yielded listener with each event, after applying it to the state."""
    say = show if stream is sys.stdout else note
    latest = None

    def listen(state: RunState, event: Event) -> None:
        nonlocal latest
        latest = state
        if line := line_for(state, event):
            say(line)

    async with anyio.create_task_group() as tasks:
        if stream.isatty() and os.environ.get("TERM") != "dumb":
            from waggle.terminal.panel import keep_drawing

            tasks.start_soon(keep_drawing, stream, lambda: latest)
        else:
            tasks.start_soon(_keep_telling, say, lambda: latest)
        yield listen
        tasks.cancel_scope.cancel()


async def _keep_telling(say: Callable[[str], None], latest: Latest) -> None:
    while True:
        await anyio.sleep(_EVERY)
        if (state := latest()) and not state.finished:
            say(progress_report(state, time.time()))


@contextmanager
def measurement_progress() -> Iterator[Callable[[Progressed], None]]:
    """Yield a function that shows the progress of a measurement in this process, on standard error.

    A terminal gets one line that is rewritten.
    """
    live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    erase = "\r\x1b[K" if live else ""
    due = time.monotonic() + _FIRST_AFTER

    def tell(progress: Progressed) -> None:
        nonlocal due
        if time.monotonic() < due:
            return
        if live:
            print(erase + show_progress(progress)[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr)
            sys.stderr.flush()
        else:
            due = time.monotonic() + _EVERY
            note(show_progress(progress))

    try:
        yield tell
    finally:
        print(erase, end="", file=sys.stderr, flush=True)
