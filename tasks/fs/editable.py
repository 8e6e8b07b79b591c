"""Decides which files are editable, and what a snapshot may hold."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, takewhile

from tasks.errors import RefusedFile
from tasks.fs.folders import NOT_SOURCE, Files, is_plain, lies_in
from tasks.units import show_size

MAX_FILE_SIZE = 8 * 2**20
MAX_SNAPSHOT_SIZE = 32 * 2**20
MAX_SNAPSHOT_FILES = 2000

BLOCK_START, BLOCK_END = b"EVOLVE-BLOCK-START", b"EVOLVE-BLOCK-END"
# Python and pytest run these without being asked, so they could rewrite a check. No glob covers them.
_HOOKS = ("sitecustomize", "sitecustomize.*", "usercustomize", "usercustomize.*", "conftest.*", "*.pth")
_HOOK = re.compile("|".join(map(fnmatch.translate, _HOOKS)))
_WILDCARD = re.compile(r"[*?[]")


def matches(pattern: str, name: str) -> bool:
    """Match a path to a glob. `*` stays within a folder, `**` crosses folders, and a folder stands for all in it."""

    def match(wanted: Sequence[str], parts: Sequence[str]) -> bool:
        if not wanted:
            return True
        if wanted[0] == "**":
            return any(match(wanted[1:], parts[start:]) for start in range(len(parts)))
        same = bool(parts) and (parts[0] == wanted[0] or fnmatch.fnmatchcase(parts[0], wanted[0]))
        return same and match(wanted[1:], parts[1:])

    wanted = pattern.split("/")
    return match(
        [part for i, part in enumerate(wanted) if part != "**" or wanted[i + 1 : i + 2] != ["**"]], name.split("/")
    )


def is_editable(name: str, patterns: Sequence[str]) -> bool:
    return name in patterns or (_is_open_to_globs(name) and any(matches(pattern, name) for pattern in patterns))


def editable_by_pattern(names: Iterable[str], patterns: Sequence[str]) -> dict[str, list[str]]:
    """Return the names that each pattern makes editable.

    A large project has a pattern for each folder, so a name meets only those that begin with one of its own folders.
    """
    found: dict[str, list[str]] = {pattern: [] for pattern in patterns}
    by_start = defaultdict(list)
    for pattern in found:
        fixed = takewhile(lambda part: not _WILDCARD.search(part), pattern.split("/"))
        by_start["".join(f"{part}/" for part in fixed)].append(pattern)
    for name in names:
        for start in accumulate((f"{part}/" for part in name.split("/")), initial=""):
            for pattern in by_start.get(start, ()):
                if is_editable(name, [pattern]):
                    found[pattern].append(name)
    return found


def only_editable(files: Files, patterns: Sequence[str]) -> Files:
    editable = {name for names in editable_by_pattern(files, patterns).values() for name in names}
    return {name: file for name, file in files.items() if name in editable}


def _is_open_to_globs(name: str) -> bool:
    return is_plain(name) and not any(part in NOT_SOURCE or _HOOK.match(part) for part in name.split("/"))


def check_snapshot(files: Files, patterns: Sequence[str]) -> None:
    """Refuse files that `capture` could not have made. A verifier does not trust the host to have checked them."""
    if len(files) > MAX_SNAPSHOT_FILES:
        raise RefusedFile(f"there are more than {MAX_SNAPSHOT_FILES:,} editable files")
    editable = only_editable(files, patterns)
    for name, (content, _) in files.items():
        if {"", ".", ".."} & set(name.split("/")) or not is_plain(name):
            raise RefusedFile(f"{name!r} is not a path inside the workspace")
        if name not in editable:
            raise RefusedFile(f"{name!r} is not editable")
        if len(content) > MAX_FILE_SIZE:
            raise RefusedFile(f"{name!r} is {show_size(len(content))}, past the limit of {show_size(MAX_FILE_SIZE)}")
    check_total(sum(len(content) for content, _ in files.values()))


def check_blocks(files: Files, baseline: Files) -> None:
    """Refuse changes outside the EVOLVE-BLOCK markers, in each file that has such markers in the baseline."""
    for name, (content, _) in baseline.items():
        if BLOCK_START in content and (name not in files or _frame(files[name][0]) != _frame(content)):
            raise RefusedFile(
                f"{name!r} was changed outside its EVOLVE-BLOCK markers; change only the lines between them"
            )


def _frame(content: bytes) -> list[bytes]:
    """Return the lines that lie outside the EVOLVE-BLOCK markers, and the markers themselves."""
    lines, inside = [], False
    for line in content.rstrip().splitlines():
        if not inside or BLOCK_END in line:
            lines.append(line.rstrip())
            inside = BLOCK_START in line
    return lines


def check_links(files: Files, links: Collection[str]) -> None:
    """Refuse a file that would replace one of the workspace's links."""
    for name in files if links else ():
        if lies_in(name, links):
            raise RefusedFile(f"{name!r} would replace a link; edit the file that the link leads to")


def check_total(size: int) -> None:
    if size > MAX_SNAPSHOT_SIZE:
        raise RefusedFile(f"the editable files add up to more than {show_size(MAX_SNAPSHOT_SIZE)}")
