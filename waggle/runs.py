"""Finds the run that a command means, and claims the folder of a new one."""

import os
import re
import secrets
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from evidence_board.access import Access
from evidence_board.events import Event, Started
from evidence_board.fold import apply
from evidence_board.folder import LogFile, RunFolder
from evidence_board.state import RunState
from tasks.files import remove
from waggle.errors import BadInput
from waggle.monitor.terminal import note, warn

AnEvent = TypeVar("AnEvent", bound=Event)

RUNS, FAILED = Path(".waggle/runs"), Path(".waggle/failed")


def new_id(task: str) -> str:
    """Safe in a subject, a stream's name and a path, whatever the task is called."""
    slug = re.sub("[^a-z0-9]+", "-", task.lower())[:32].strip("-") or "run"
    return f"{slug}-{secrets.token_hex(4)}"


def require_free(path: Path) -> None:
    if (path / "events.jsonl").exists():
        raise BadInput(f"{path} already holds a run; choose another --out, or remove that folder.")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise BadInput(f"{path} is not an empty folder; choose another --out.")


@contextmanager
def claim(path: Path, run: str) -> Iterator[RunFolder]:
    """A folder for a new run. If the run never starts, it is emptied, so that the same command can be tried again."""
    existed = path.exists()
    folder = RunFolder(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        folder.private.mkdir(mode=0o700)
    except FileExistsError:
        raise BadInput(f"{path} already holds a run; choose another --out.") from None
    except OSError as problem:
        raise BadInput(f"{path} cannot be made ({problem.strerror}); choose another --out.") from None
    (folder.private / ".gitignore").write_text("*\n")
    try:
        yield folder
    finally:
        if not (folder.log_file.exists() and any(isinstance(event, Started) for event in folder.events())):
            _set_aside(folder, FAILED / run)
            if not existed:
                with suppress(OSError):
                    path.rmdir()


def _set_aside(folder: RunFolder, place: Path) -> None:
    """Its log says what was spent, and the processes' logs say what went wrong."""
    parts = folder.private, folder.best, folder.path / "objects", folder.log_file, folder.seal_file
    remove(folder.private / "nats")
    if folder.log_file.exists() and not folder.log_file.stat().st_size:
        folder.log_file.unlink()
    if not (folder.log_file.exists() or any(folder.private.glob("*.log"))):
        for part in parts:
            remove(part)
        return
    try:
        place.mkdir(parents=True)
        for part in filter(Path.exists, parts):
            shutil.move(part, place)
    except OSError as problem:
        warn(f"{place} cannot be written ({problem.strerror}), so the logs stay in {folder.path}")
    else:
        note(f"The run never began. Its logs, and the record of anything spent, are in {place}.")


def find_folder(name: str | None) -> RunFolder:
    if name is None:
        logs = list(RUNS.glob("*/events.jsonl"))
        if not logs:
            raise BadInput(f"there is no run under {RUNS} here; name a run's folder, or start one with `waggle run`.")
        return RunFolder(max(logs, key=lambda log: log.stat().st_mtime).parent)
    for path in (Path(name), RUNS / name):
        if (path / "events.jsonl").is_file():
            return RunFolder(path)
    raise BadInput(f"{name} is not a run's folder (it has no events.jsonl); name one, such as {RUNS}/ID.")


@dataclass(frozen=True)
class Remote:
    """A run on a server."""

    access: Access
    run: str


Nats = tuple[str | None, str | None]
"""The flags that name a server and its credentials."""


def server_of(folder: RunFolder) -> Access | None:
    try:
        return msgspec.json.decode(folder.address.read_bytes(), type=Access)
    except (FileNotFoundError, ValueError):
        return None


def live_server(place: RunFolder | Remote, run: str) -> Remote:
    if isinstance(place, Remote):
        return place
    if not place.is_being_written() or not (access := server_of(place)):
        raise BadInput(f"no process is writing {place.path}: the run was killed, or this is a copy. Name a live run.")
    return Remote(access, run)


def locate(name: str | None, nats: Nats) -> RunFolder | Remote:
    """A folder if there is one, and otherwise an id on the server that the settings name."""
    if name and not is_run(name):
        from waggle.settings import read_settings

        if access := read_settings(nats=nats[0], nats_creds=nats[1]).access:
            if not re.fullmatch("[a-z0-9-]+", name):
                raise BadInput(f"{name} is neither a run's folder nor its id; give the id that `waggle run` printed.")
            return Remote(access, name)
    return find_folder(name)


def is_run(name: str) -> bool:
    return any(os.path.isfile(path / "events.jsonl") for path in (Path(name), RUNS / name))


def read_events(place: RunFolder | Remote, at: int | None = None) -> Iterator[Event]:
    """Those so far, or the first `at`."""
    if at is not None and not 1 <= at < 2**63:
        raise BadInput(f"--at is {at}; give the number of an event, from 1.")
    if isinstance(place, RunFolder):
        return islice(place.events(), at)
    import anyio

    return islice(anyio.run(_from_server, place), at)


async def _from_server(remote: Remote) -> list[Event]:
    from evidence_board.connection import connect
    from evidence_board.log import open_log

    events: list[Event] = []
    async with (
        connect(remote.access) as connection,
        open_log(connection, remote.run, lambda _, event: events.append(event)),
    ):
        return list(events)


def require_group(state: RunState, group: int | None) -> None:
    if group is not None and group not in state.groups:
        raise BadInput(f"--group is {group}, and this run has groups 1 to {len(state.groups)}; give one of those.")


def warn_if_past_the_end(state: RunState, at: int | None) -> None:
    if at is not None and at > len(state.seen):
        warn(f"--at is {at}, and the log has only {len(state.seen):,} events, so this is its end")


def append_after_the_end(file: LogFile, state: RunState, event: AnEvent, author: str) -> AnEvent:
    """A finished run has no server, so the event goes straight into its folder."""
    event = replace(event, seq=file.seal.events + 1, id=uuid.uuid4().hex, time=time.time(), author=author)
    file.append(event)
    file.sync()
    apply(state, event)
    return event
