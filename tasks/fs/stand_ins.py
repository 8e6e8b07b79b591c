"""Lets a workspace travel as regular files with plain names, whatever else it holds.

A link, an empty folder and a file with an unprintable name each have a stand-in: an entry under .waggle/, where no
project's file can lie and no glob of `editable` reaches. Only `write_workspace` turns one back.
"""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote_to_bytes

from tasks.errors import RefusedFile
from tasks.fs.folders import NOT_SOURCE, Files, is_plain, read_regular, require_regular, walk, write_files
from tasks.units import show_size

Kind = Literal["link", "folder", "file"]
_PREFIX = ".waggle/"
_MOST_LINKS = 40


def stand_in(kind: Kind, name: str) -> str:
    return f"{_PREFIX}{kind}/{quote(os.fsencode(name), safe='')}"


def stand_ins(workspace: Files, kind: Kind) -> Files:
    """Return the stand-ins of this kind, under the names of what they stand for."""
    prefix = f"{_PREFIX}{kind}/"
    found = {name.removeprefix(prefix): file for name, file in workspace.items() if name.startswith(prefix)}
    return {os.fsdecode(unquote_to_bytes(name)): file for name, file in found.items()}


def regular_files(workspace: Files) -> Files:
    return {name: file for name, file in workspace.items() if not name.startswith(_PREFIX)}


def links_of(workspace: Files) -> dict[str, str]:
    return {name: os.fsdecode(text) for name, (text, _) in stand_ins(workspace, "link").items()}


def follow(name: str, links: dict[str, str]) -> str:
    """Return the path that this one leads to through the links. It may lie outside the workspace."""
    for _ in range(_MOST_LINKS):
        parts = name.split("/")
        steps = ("/".join(parts[:count]) for count in range(1, len(parts) + 1))
        if (link := next((step for step in steps if step in links), None)) is None:
            break
        name = os.path.normpath(os.path.join(os.path.dirname(link), links[link]) + name.removeprefix(link))
    return name


def without_links(workspace: Files) -> Files:
    """Return the regular files, and a copy of each for every link that leads to it."""
    files, links = dict(regular_files(workspace)), links_of(workspace)
    originals = list(files.items())
    for link in links:
        target = follow(link, links)
        files |= {link + name[len(target) :]: file for name, file in originals if f"{name}/".startswith(f"{target}/")}
    return files


def read_entries(root: Path, names: Sequence[str], limit: int) -> Files:
    """Read these files, links and empty folders of a folder that the user trusts."""
    statuses = {name: (root / name).lstat() for name in names}
    if sum(status.st_size for status in statuses.values()) > limit:
        raise RefusedFile(f"the files add up to more than {show_size(limit)}")
    files = {}
    for name, status in statuses.items():
        if stat.S_ISDIR(status.st_mode):
            files[stand_in("folder", name)] = b"", False
        elif stat.S_ISLNK(status.st_mode):
            files[stand_in("link", name)] = os.fsencode(_link_text(root, name)), False
        else:
            require_regular(name, status)
            entry = name if is_plain(name) else stand_in("file", name)
            files[entry] = read_regular(root / name, entry, limit)
    return files


def read_workspace(root: Path, limit: int) -> Files:
    root = root.resolve()
    return read_entries(root, list(leaves([name for name, _ in walk(root, NOT_SOURCE, folders=True)])), limit)


def leaves(names: Sequence[str]) -> Iterator[str]:
    """Yield the paths that hold none of the others."""
    parents = {name[:place] for name in names for place, letter in enumerate(name) if letter == "/"}
    return (name for name in names if name not in parents)


def write_workspace(root: Path, workspace: Files) -> None:
    write_files(root, {**regular_files(workspace), **stand_ins(workspace, "file")})
    links = links_of(workspace)
    for name in (*stand_ins(workspace, "folder"), *map(os.path.dirname, links)):
        with suppress(FileExistsError, NotADirectoryError):  # A snapshot has put a file in an empty folder's place.
            (root / name).mkdir(parents=True)
    for name, text in links.items():
        with suppress(FileExistsError):
            (root / name).symlink_to(text)


def _link_text(root: Path, name: str) -> str:
    """An absolute link into the folder is made relative, so that it leads into each copy."""
    text = os.readlink(root / name)
    if os.path.isabs(text) and (target := Path(os.path.realpath(text))).is_relative_to(root):
        return os.path.relpath(target, (root / name).parent)
    return text
