"""Shows a run as it goes: a live panel under its story on a terminal, and plain lines anywhere else."""

import os
import sys
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TextIO

import anyio

from evidence_board.events import Event
from evidence_board.log import Listener
from evidence_board.state import RunState
from waggle.monitor.story import line_for, pulse
from waggle.monitor.terminal import note, show

_EVERY = 10

Latest = Callable[[], RunState | None]


@asynccontextmanager
async def showing_progress(stream: TextIO) -> AsyncIterator[Listener]:
    """Give the listener each event, once the state shows it."""
    say, latest = show if stream is sys.stdout else note, None

    def listen(state: RunState, event: Event) -> None:
        nonlocal latest
        latest = state
        if line := line_for(state, event):
            say(line)

    async with anyio.create_task_group() as tasks:
        if stream.isatty() and os.environ.get("TERM") != "dumb":
            from waggle.monitor.panel import keep_drawing

            tasks.start_soon(keep_drawing, stream, lambda: latest)
        else:
            tasks.start_soon(_keep_telling, say, lambda: latest)
        yield listen
        tasks.cancel_scope.cancel()


async def _keep_telling(say: Callable[[str], None], latest: Latest) -> None:
    while True:
        await anyio.sleep(_EVERY)
        if (state := latest()) and not state.finished:
            say(pulse(state, time.time()))
