"""Implements `waggle say` and `waggle stop`, the two commands with which a person steers a live run."""

import anyio

from coordinator.rules import stopping
from evidence_board import events as ev
from evidence_board.fold.dispatch import fold
from evidence_board.nats.connection import connect
from evidence_board.nats.log import publish
from evidence_board.state.board import LONGEST_HINT
from waggle.commands.status import tell_status
from waggle.console import note, show, warn
from waggle.errors import BadInput
from waggle.runs.follow import follow_run
from waggle.runs.locate import Nats, Remote, is_run, live_server, locate, read_events, require_group

AUTHOR = "user"


def say(words: list[str], group: int | None, nats: Nats) -> None:
    if len(words) > 2 or (len(words) == 1 and words[0] and is_run(words[0])):
        raise BadInput('`waggle say` takes a run and one text; write the text in quotes: waggle say RUN "try this".')
    text = words[-1].encode(errors="replace").decode().strip()
    if not 0 < len(text) <= LONGEST_HINT:
        raise BadInput(f"the hint has {len(text):,} characters; write between 1 and {LONGEST_HINT:,}.")
    place = locate(words[0] if words[1:] else None, nats)
    state = fold(read_events(place))
    require_group(state, group)
    if state.stopping:
        raise BadInput(f"run {state.opened.run} has stopped, so no agent would read the hint; start another run.")
    anyio.run(_append, live_server(place, state.opened.run), ev.Hinted(text=text, group=group))
    show(f"The hint is on {f'the board of group {group}' if group else 'every board'} of run {state.opened.run}.")
    if state.plan.has_tuners and state.members_ordered and not state.guests:
        warn("this run's agents are tuners, which cannot read it")


def stop(name: str | None, nats: Nats, json: bool) -> None:
    place = locate(name, nats)
    state = fold(read_events(place))
    if not (state.sealing or state.finished):
        anyio.run(_append, live_server(place, state.opened.run), stopping.stop(state, "user"))
    if not state.finished:
        note(f"Run {state.opened.run} is stopping. Waiting for its sealed score; Ctrl-C leaves it to finish alone.")
        state = anyio.run(follow_run, place)
    tell_status(state, place, alive=False, json=json)


async def _append(remote: Remote, event: ev.Event) -> None:
    async with connect(remote.access) as connection:
        await connection.require_role("coordinator")
        await publish(connection, remote.run, event, AUTHOR)
