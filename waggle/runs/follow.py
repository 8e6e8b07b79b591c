"""Follows a run as it goes, in its folder or on its server."""

from collections.abc import Callable

import anyio

from evidence_board.disk.run_folder import RunFolder
from evidence_board.events import Event
from evidence_board.fold.dispatch import advance, begin
from evidence_board.nats.connection import connect
from evidence_board.nats.heartbeats import INTERVAL, MOST_MISSED, wait_for_coordinator
from evidence_board.nats.log import Listener, open_log
from evidence_board.state.run_state import RunState
from waggle.runs.locate import Remote

_POLL = 0.02
_AT_A_TIME = 1000


async def follow_folder(
    folder: RunFolder, take: Callable[[Event], None], pause: Callable[[bool], None] = lambda caught_up: None
) -> None:
    """Pass each event to `take`, until the log has no writer and no more events.

    `pause` is called after each batch of events, and is told whether the reader has caught up.
    """
    for count, event in enumerate(folder.follow()):
        if event:
            take(event)
        if event is None or count % _AT_A_TIME == _AT_A_TIME - 1:
            pause(event is None)
            await anyio.sleep(0 if event else _POLL)


async def has_live_coordinator(remote: Remote) -> bool:
    """Return whether the run's coordinator is sending heartbeats."""
    async with connect(remote.access) as connection:
        return await wait_for_coordinator(connection, remote.run, 3 * INTERVAL)


async def follow_run(place: RunFolder | Remote, listener: Listener = lambda state, event: None) -> RunState:
    """Follow a run until it has ended or has no coordinator, and return its state."""
    if isinstance(place, Remote):
        async with connect(place.access) as connection, open_log(connection, place.run, listener) as log:

            async def until_heartbeats_stop() -> None:
                while await wait_for_coordinator(connection, log.run, MOST_MISSED * INTERVAL) or not connection.online:
                    pass

            await log.unless(lambda _: False, until_heartbeats_stop)
            return log.state
    state: RunState | None = None

    def take(event: Event) -> None:
        nonlocal state
        state = advance(state, event)
        listener(state, event)

    await follow_folder(place, take)
    return state or begin(None)
