"""Names a new run, and claims its folder."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from evidence_board.disk.run_folder import RunFolder
from evidence_board.events import Started
from tasks.fs.folders import remove
from waggle.console import note, warn
from waggle.errors import BadInput
from waggle.runs.home import HOME, stamp, unlinked

FAILED = HOME / "failed"


def new_id(task: str) -> str:
    """Return a new run id that is safe in a NATS subject, a stream's name and a path, whatever the task is called."""
    slug = re.sub("[^a-z0-9]+", "-", task.lower())[:32].strip("-") or "run"
    return f"{slug}-{secrets.token_hex(4)}"


def require_free(path: Path) -> None:
    """Refuse a path that exists and is not an empty folder."""
    if (unlinked(path) / "events.jsonl").exists():
        raise BadInput(f"{path} already holds a run; choose another --out, or remove that folder.")
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise BadInput(f"{path} is not an empty folder; choose another --out.")


@contextmanager
def claim(path: Path, run: str) -> Iterator[RunFolder]:
    """Create the folder for a new run. If the run never starts, empty it, so that the command can be tried again."""
    existed = path.exists()
    folder = RunFolder(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        folder.private.mkdir(mode=0o700)
    except FileExistsError:
        raise BadInput(f"{path} already holds a run; choose another --out.") from None
    except OSError as problem:
        raise BadInput(f"{path} cannot be made ({problem.strerror}); choose another --out.") from None
    stamp(folder)
    try:
        yield folder
    finally:
        if not (folder.log_file.exists() and any(isinstance(event, Started) for event in folder.events())):
            _set_aside(folder, FAILED / run)
            if not existed:
                with suppress(OSError):
                    path.rmdir()


def _set_aside(folder: RunFolder, place: Path) -> None:
    """Empty the folder of a run that never began.

    Any logs move to `place`, since they say what was spent and what went wrong.
    """
    folder.checkpoint_file.unlink(missing_ok=True)
    parts = folder.private, folder.best, folder.path / "objects", folder.log_file, folder.checksum_file
    remove(folder.private / "nats")
    if folder.log_file.exists() and not folder.log_file.stat().st_size:
        folder.log_file.unlink()
    if not (folder.log_file.exists() or any(folder.private.glob("*.log"))):
        for part in parts:
            remove(part)
        return
    try:
        unlinked(place).mkdir(parents=True)
        for part in filter(Path.exists, parts):
            shutil.move(part, place)
    except (OSError, BadInput) as problem:
        why = getattr(problem, "strerror", "a link is in the way")
        warn(f"{place} cannot be written ({why}), so the logs stay in {folder.path}")
    else:
        note(f"The run never began. Its logs, and the record of anything spent, are in {place}.")
