"""Finds the run that a command means, in a folder or on a server, and reads its events."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import msgspec

from evidence_board.checkpoint import Standing, current_standing, standing_of
from evidence_board.disk.run_folder import RunFolder
from evidence_board.events import Event
from evidence_board.fold.dispatch import fold
from evidence_board.nats.access import Access
from evidence_board.state.run_state import RunState
from waggle.console import warn
from waggle.errors import BadInput
from waggle.runs.home import HOME, has_stamp, is_tracked, refuse_links_in, unlinked

RUNS = HOME / "runs"


def find_folder(name: str | None) -> RunFolder:
    """Return the run folder with this path or id, or the latest one here if `name` is None."""
    if name is None:
        logs = list(RUNS.glob("*/events.jsonl"))
        if not logs:
            raise BadInput(f"there is no run under {RUNS} here; name a run's folder, or start one with `waggle run`.")
        latest = unlinked(max(logs, key=lambda log: log.lstat().st_mtime).parent)
        if is_tracked(latest):
            raise _not_known_as_yours(latest, "is in git")
        return RunFolder(latest)
    for path in (Path(name), RUNS / name):
        if (path / "events.jsonl").is_file():
            return RunFolder(path)
    raise BadInput(f"{name} is not a run's folder (it has no events.jsonl); name one, such as {RUNS}/ID.")


def find_folder_to_change(name: str | None) -> RunFolder:
    folder = find_folder(name)
    refuse_links_in(unlinked(folder.path))
    return folder


def find_folder_to_run(name: str | None) -> RunFolder:
    """Return a run whose judge may be run, and whose plan obeyed: one that the user has named, or has made here."""
    folder = find_folder_to_change(name)
    if name is None and not has_stamp(folder):
        raise _not_known_as_yours(folder.path, "was copied here, or made by an earlier Waggle")
    return folder


def _not_known_as_yours(path: Path, why: str) -> BadInput:
    return BadInput(
        f"the latest run, {path}, {why}, so it may be a stranger's. Name the run that you mean. Name only one that "
        "you trust: its judge runs unconfined, and its plan says where your key goes."
    )


@dataclass(frozen=True)
class Remote:
    """Identifies a run on a NATS server."""

    access: Access
    run: str


Nats = tuple[str | None, str | None]
"""How the user said to reach a NATS server."""


def server_of(folder: RunFolder) -> Access | None:
    """Return the access to the server that the run folder records, if it records one."""
    try:
        return msgspec.json.decode(folder.address.read_bytes(), type=Access)
    except (FileNotFoundError, ValueError):
        return None


def live_server(place: RunFolder | Remote, run: str) -> Remote:
    """Return the run on its server, and refuse a folder that no coordinator is writing."""
    if isinstance(place, Remote):
        return place
    if not place.is_being_written() or not (access := server_of(place)):
        raise BadInput(f"no process is writing {place.path}: the run was killed, or this is a copy. Name a live run.")
    return Remote(access, run)


def locate(name: str | None, nats: Nats) -> RunFolder | Remote:
    """Return the run's folder if there is one, and otherwise the run with that id on the settings' NATS server."""
    if name and not is_run(name):
        from waggle.config.settings import read_settings

        if access := read_settings(nats=nats[0], nats_creds=nats[1]).access:
            if not re.fullmatch("[a-z0-9-]+", name):
                raise BadInput(f"{name} is neither a run's folder nor its id; give the id that `waggle run` printed.")
            return Remote(access, name)
    return find_folder(name)


def is_run(name: str) -> bool:
    return any(os.path.isfile(path / "events.jsonl") for path in (Path(name), RUNS / name))


def read_events(place: RunFolder | Remote, at: int | None = None) -> Iterator[Event]:
    """Return the run's events so far, or only the first `at` of them."""
    if at is not None and not 1 <= at < 2**63:
        raise BadInput(f"--at is {at}; give the number of an event, from 1.")
    if isinstance(place, RunFolder):
        return islice(place.events(), at)
    import anyio

    return islice(anyio.run(_from_server, place), at)


async def _from_server(remote: Remote) -> list[Event]:
    from evidence_board.nats.connection import connect
    from evidence_board.nats.log import open_log

    events: list[Event] = []
    async with (
        connect(remote.access) as connection,
        open_log(connection, remote.run, lambda _, event: events.append(event)),
    ):
        return list(events)


def read_standing(place: RunFolder | Remote) -> Standing:
    """Return how the run stands, from its checkpoint if that is current, and otherwise from its whole log."""
    standing = current_standing(place) if isinstance(place, RunFolder) else None
    return standing or standing_of(fold(read_events(place)))


def require_group(groups: int, group: int | None) -> None:
    if group is not None and not 1 <= group <= groups:
        raise BadInput(f"--group is {group}, and this run has groups 1 to {groups}; give one of those.")


def warn_if_past_the_end(state: RunState, at: int | None) -> None:
    if at is not None and at > len(state.seen):
        warn(f"--at is {at}, and the log has only {len(state.seen):,} events, so this is its end")
