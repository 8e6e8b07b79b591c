"""Guards the folder .waggle/. A clone, a branch or an archive can bring one, with links and runs of its own."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from evidence_board.disk.run_folder import RunFolder
from waggle.errors import BadInput
from waggle.git import ask

HOME = Path(".waggle")


def unlinked(path: Path) -> Path:
    """Return the path, unless .waggle, or a part of the path below it, is a link."""
    for part in (*reversed(path.parents), path):
        if HOME.name in part.parts and part.is_symlink():
            raise _is_a_link(part)
    return path


def refuse_links_in(folder: Path) -> None:
    """Refuse a folder in which a write could be led elsewhere. Waggle makes no links in its own."""
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink():
                raise _is_a_link(Path(entry.path))
            if entry.is_dir():
                refuse_links_in(Path(entry.path))


def _is_a_link(path: Path) -> BadInput:
    return BadInput(f"{path} is a link, which could lead Waggle to write over other files; remove it.")


def make_home(home: Path) -> None:
    unlinked(home).mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError), open(home / ".gitignore", "x") as file:
        file.write("*\n")


def claim_name(home: Path, stem: str) -> str:
    """Return a name for a task, its run, its patch and its note. Its empty task folder keeps others from taking it."""
    unlinked(home / "runs")
    make_home(home)
    unlinked(home / "tasks").mkdir(exist_ok=True)
    numbers = count(1)
    while True:
        name = stem if (number := next(numbers)) == 1 else f"{stem}-{number}"
        if not any(os.path.lexists(home / each) for each in (f"runs/{name}", f"{name}.patch", f"{name}.md")):
            with suppress(FileExistsError):
                (home / "tasks" / name).mkdir()
                return name


def is_tracked(path: Path) -> bool:
    """Return whether a checkout may have written in this folder, which lies below the current one."""
    if not shutil.which("git"):
        return False
    return bool(ask("ls-files", "--", f":(literal,icase){path}", cwd=Path()))


def stamp(folder: RunFolder) -> None:
    """Mark a new run as made here. No archive or copy can forge that, as only the kernel sets a file's ctime."""
    ignored = folder.private / ".gitignore"
    ignored.write_text("*\n")
    (folder.private / "stamp").write_text(str(ignored.lstat().st_ctime_ns))


def has_stamp(folder: RunFolder) -> bool:
    try:
        return (folder.private / "stamp").read_bytes() == b"%d" % (folder.private / ".gitignore").lstat().st_ctime_ns
    except OSError:
        return False
