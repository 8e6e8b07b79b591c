"""Finds the run that a command means, and claims the folder of a new one."""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evidence_board.events import Event, Started
from evidence_board.folder import RunFolder
from tasks.files import remove
from waggle.errors import BadInput

RUNS = Path(".waggle/runs")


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
def claim(path: Path) -> Iterator[RunFolder]:
    """A folder for a new run. If the run never starts, it is left as it was, so the same command can be tried again."""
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
            for part in (folder.private, folder.best, path / "objects", folder.log_file, folder.seal_file):
                remove(part)
            if not existed:
                with suppress(OSError):
                    path.rmdir()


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


def read_run(name: str | None, nats: str | None) -> tuple[Iterable[Event], RunFolder | None]:
    """A run's events, from its folder or, by its id, from a server."""
    if name and not any((path / "events.jsonl").is_file() for path in (Path(name), RUNS / name)):
        from waggle.settings import read_settings

        if url := read_settings(nats=nats).nats:
            import anyio

            return anyio.run(_from_server, url, name), None
    folder = find_folder(name)
    return folder.events(), folder


async def _from_server(url: str, run: str) -> list[Event]:
    from evidence_board.connection import connect
    from evidence_board.log import open_log

    if not re.fullmatch("[a-z0-9-]+", run):
        raise BadInput(f"{run} is neither a run's folder nor its id; give the id that `waggle run` printed.")
    events: list[Event] = []
    async with connect(url) as connection, open_log(connection, run, lambda _, event: events.append(event)):
        return list(events)
