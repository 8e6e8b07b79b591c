"""Shows a run's progress: a line for each notable event, with a live panel below on a terminal."""

import logging
import os
import shutil
import sys
import threading
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import TextIO

import anyio

from evidence_board.events import Event, Progressed
from evidence_board.nats.log import Listener
from evidence_board.state.run_state import RunState
from verifier.api import ACTIVITY
from waggle.console import note, plain, show
from waggle.text.event_lines import line_for, progress_report
from waggle.text.merge_queue import show_progress

_EVERY, _FIRST_AFTER, _REDRAW = 10, 2, 0.5
_ERASE = "\r\x1b[K"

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


class _Activity(logging.Handler):
    """Keeps the last thing that the verifier in this process has said that it is doing. News is shown at once."""

    text = ""

    def __init__(self, erase: str) -> None:
        super().__init__()
        self._erase = erase

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.DEBUG:
            self.text = record.getMessage()
        else:
            print(self._erase, end="", file=sys.stderr)
            note(record.getMessage())


@contextmanager
def working(title: str, detail: Callable[[], str] = str) -> Iterator[None]:
    """Show on standard error what is going on, once the block has taken two seconds.

    A terminal gets one line that is rewritten. Nothing else may print meanwhile.
    """
    live = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
    began, done, activity = time.monotonic(), threading.Event(), _Activity(_ERASE if live else "")

    def keep_telling() -> None:
        wait: float = _FIRST_AFTER
        while not done.wait(wait):
            line = ": ".join(filter(None, [f"[{time.monotonic() - began:.0f}s] {title}", detail() or activity.text]))
            if live:
                line = plain(line)[: shutil.get_terminal_size().columns - 1]
                print(_ERASE + line, end="", file=sys.stderr, flush=True)
            else:
                note(line)
            wait = _REDRAW if live else _EVERY

    ACTIVITY.setLevel(logging.DEBUG)
    ACTIVITY.addHandler(activity)
    teller = threading.Thread(target=keep_telling, daemon=True)
    teller.start()
    try:
        yield
    finally:
        done.set()
        teller.join()
        ACTIVITY.removeHandler(activity)
        print(_ERASE if live else "", end="", file=sys.stderr, flush=True)


@contextmanager
def measurement_progress(title: str) -> Iterator[Callable[[Progressed], None]]:
    """Work like `working`, and yield the function to which a measurement in this process reports its pairs."""
    latest: deque[Progressed] = deque(maxlen=1)
    with working(title, lambda: show_progress(latest[0]) if latest else ""):
        yield latest.append
