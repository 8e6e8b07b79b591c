"""Moves files between folders and memory, without trusting what a folder holds."""

import os
import shutil
import stat
import subprocess
import tempfile
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from io import BufferedReader
from itertools import islice
from pathlib import Path

from tasks.errors import RefusedFile
from tasks.units import show_size

Files = Mapping[str, tuple[bytes, bool]]
"""Maps each relative path to the file's content and whether it is executable."""

NOT_SOURCE = frozenset({".git", ".venv", ".waggle", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
MAX_ENTRIES = 250_000
"""Room for a repository of 100,000 files, with its folders and what is built from it."""
_SMALL = 2**18


def walk(root: Path, skip: Collection[str] = (), folders: bool = False) -> Iterator[tuple[str, os.stat_result]]:
    """Yield every entry under root, parents first. No link is followed."""
    pending, seen = [""], 0
    while pending:
        prefix = pending.pop()
        try:
            with os.scandir(root / prefix) as listing:
                entries = sorted((entry.name, entry.stat(follow_symlinks=False)) for entry in listing)
        except OSError as problem:
            raise RefusedFile(f"{prefix[:200] or './'} cannot be listed ({problem.strerror})") from None
        seen += len(entries)
        if seen > MAX_ENTRIES:
            raise RefusedFile(f"there are more than {MAX_ENTRIES:,} files and folders")
        for name, status in entries:
            if name in skip:
                continue
            if stat.S_ISDIR(status.st_mode):
                pending.append(f"{prefix}{name}/")
            if folders or not stat.S_ISDIR(status.st_mode):
                yield prefix + name, status


def is_plain(name: str) -> bool:
    """Return whether a name is safe to show: it is UTF-8, and all that does not print in it is a kind of space."""
    return name.isprintable() or all(each.isprintable() or unicodedata.category(each) == "Zs" for each in name)


def lies_in(name: str, others: Collection[str]) -> bool:
    """Return whether the relative path is one of the others, or lies under one."""
    while name:
        if name in others:
            return True
        name = name.rpartition("/")[0]
    return False


def require_regular(name: str, status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode):
        kind = {stat.S_IFLNK: "a symbolic link", stat.S_IFDIR: "a folder", stat.S_IFIFO: "a FIFO"}
        raise RefusedFile(f"{name!r} is {kind.get(stat.S_IFMT(status.st_mode), 'special')}, not a regular file")


def read_regular(path: Path, name: str, limit: int, exactly: bool = False) -> tuple[bytes, bool]:
    """Return a regular file's content and whether it is executable, or raise `RefusedFile`.

    With `exactly`, no link is followed on the way to it either, even one that a live process has just put there.
    """
    if not is_plain(name):
        raise RefusedFile(f"the name {name!r} is not printable UTF-8")
    try:
        status = path.lstat()
        require_regular(name, status)
        if status.st_size > limit:
            raise RefusedFile(f"{name!r} is {show_size(status.st_size)}, past the limit of {show_size(limit)}")
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if exactly:
                require_regular(name, os.fstat(file.fileno()))
                if os.readlink(f"/proc/self/fd/{file.fileno()}") != str(path):
                    raise RefusedFile(f"{name!r} was moved while it was read")
            return _read(file, status.st_size, limit), bool(status.st_mode & stat.S_IXUSR)
    except OSError as problem:
        raise RefusedFile(f"{name!r} cannot be read ({problem.strerror})") from None


def _read(file: BufferedReader, size: int, limit: int) -> bytes:
    """Python takes memory for all that is asked for, so ask for the limit only if the file has grown."""
    content = file.read(size)
    return content + file.read(limit - size) if file.peek(1) else content


def read_folder(root: Path, limit: int) -> Files:
    """Read a folder that a task's author wrote. A link to a file inside it is read as that file."""
    root = root.resolve()
    entries = list(walk(root, NOT_SOURCE))
    if sum(status.st_size for _, status in entries) > limit:
        raise RefusedFile(f"the files add up to more than {show_size(limit)}")
    files = {}
    for name, _ in entries:
        path = Path(os.path.realpath(root / name))
        if not path.is_relative_to(root) or not path.is_file():
            require_regular(name, (root / name).lstat())
        files[name] = read_regular(path, name, limit)
    return files


def write_files(root: Path, files: Files) -> None:
    """Write the files as new, so that their dates are newer than anything built from their old versions."""
    root.mkdir(parents=True, exist_ok=True)
    folders = {""}
    for name, (content, executable) in files.items():
        path = root / name
        if (folder := name.rpartition("/")[0]) not in folders:
            for parent in reversed(Path(name).parents[:-1]):
                if (root / parent).is_symlink() or (root / parent).is_file():
                    (root / parent).unlink()
            path.parent.mkdir(parents=True, exist_ok=True)
            folders.add(folder)
        if os.path.lexists(path):
            if path.is_dir():
                folders = {""}
            remove(path)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o755 if executable else 0o644), "wb") as file:
            file.write(content)


def copy_folder(source: Path, target: Path) -> list[tuple[str, os.stat_result]]:
    """Copy files and links as `copy_entry` does, and return what was copied, parents first."""
    target.mkdir()
    copied = []
    for name, status in walk(source, folders=True):
        try:
            if copy_entry(f"{source}/{name}", f"{target}/{name}", status):
                copied.append((name, status))
        except PermissionError:
            raise RefusedFile(f"{name!r} cannot be read") from None
    return copied


def copy_entry(source: str, target: str, status: os.stat_result) -> bool:
    """Copy a file with its dates and mode, a link as a link, or a folder without its entries. Leave the rest behind.

    The caller's `status` spares the system calls with which `shutil.copy2` would look again.
    """
    if stat.S_ISDIR(status.st_mode):
        os.mkdir(target)
        return True
    if stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(source), target)
    elif stat.S_ISREG(status.st_mode):
        with open(source, "rb", buffering=0) as old, open(target, "xb", buffering=0) as new:
            left = status.st_size
            while left and (sent := os.sendfile(new.fileno(), old.fileno(), None, left)):
                left -= sent
            os.fchmod(new.fileno(), stat.S_IMODE(status.st_mode))
    else:
        return False
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns), follow_symlinks=False)
    return True


def is_small(path: Path) -> bool:
    """Return whether the path is missing, a small file, or a folder with nothing but a few small files."""
    try:
        status = path.lstat()
        if not stat.S_ISDIR(status.st_mode):
            return status.st_size <= _SMALL
        with os.scandir(path) as listing:
            entries = [entry.stat(follow_symlinks=False) for entry in islice(listing, 5)]
    except OSError as problem:
        return isinstance(problem, FileNotFoundError)
    return len(entries) < 5 and all(stat.S_ISREG(each.st_mode) and each.st_size <= _SMALL for each in entries)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        # A command locked a folder or nested it very deeply. These two cope, and follow no link inside it.
        subprocess.run(["chmod", "-R", "u+rwX", "--", path], stderr=subprocess.DEVNULL)
        subprocess.run(["rm", "-rf", "--", path], stderr=subprocess.DEVNULL)


@contextmanager
def scratch(parent: Path | None = None) -> Iterator[Path]:
    """Make a private folder with a name that tells nothing, and remove it afterwards."""
    folder = Path(tempfile.mkdtemp(prefix="waggle-", dir=parent)).resolve()
    try:
        yield folder
    finally:
        remove(folder)
