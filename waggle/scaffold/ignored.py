"""Brings the files that git ignores and the project needs, such as a generated version file, into its workspace."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

import anyio

from tasks.errors import RefusedFile
from tasks.fs.editable import is_editable
from tasks.fs.folders import Files, lies_in, read_regular
from tasks.fs.places import from_folder, from_top
from tasks.fs.stand_ins import links_of, regular_files
from tasks.sandbox.base import Sandbox
from verifier.api import ERRORS, needed_files
from waggle.config.project_flags import ProjectOptions
from waggle.scaffold.credentials import may_be_secret
from waggle.scaffold.draft import Draft, changed
from waggle.scaffold.sources import list_ignored

_LARGEST = 2**26
_MOST_IN_A_FOLDER = 1000
"""A folder of more files is a build or a cache."""
_BUILT = re.compile(
    r"(?:^|/)(?:\.[^/]*|node_modules|target|build|dist|htmlcov|[^/]*\.egg-info|__pycache__)(?:/|$)"
    r"|\.(?:py[co]|so|[oa]|class|jar|wasm|node|log|lock)$"
)
"""Hidden files are the user's own. What was built from one revision must not stand in for another's build."""
_MARKS_A_TOOLS_FOLDER = {"pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", "conda-meta", "task.toml", ".git"}
_WORD = re.compile(rb"\w+")


def with_ignored_files(draft: Draft, top: Path, options: ProjectOptions, sandbox: Sandbox) -> Draft:
    """Offer the baseline, in the sandbox, each harmless one that the project names. Keep those that it opens."""
    if not (offered := _offered(draft, top.resolve(), options)):
        return draft
    trial = replace(draft, run=changed(draft.run, command=_first_steps(draft, options)))
    try:
        names = anyio.run(needed_files, trial.task, offered, sandbox)
    except ERRORS:  # The baseline's verification meets the same fault, and explains it.
        return draft
    workspace = {**draft.workspace, **{name: offered[name] for name in names}}
    editable = draft.editable
    # No commit could carry a change to one of them. But the user's own globs stay, since they also admit new files.
    if not options.edit and any(is_editable(name, editable) for name in names):
        editable = tuple(sorted(map(glob.escape, draft.editable_files)))
    return replace(draft, workspace=workspace, editable=editable, brought=tuple(names))


def _first_steps(draft: Draft, options: ProjectOptions) -> str:
    """Return a command that opens what the timed one will. Of a function, only its imports are known yet."""
    if options.command or options.suite:
        return options.suite or draft.run.command
    packages = (name for name in draft.editable_files if name.endswith("/__init__.py"))
    tops = [name for name in packages if f"{PurePosixPath(name).parent.parent}/__init__.py" not in draft.workspace]
    names = (
        [options.call, options.make_input]
        if options.call
        else [f"{from_folder(draft.run.folder, top)}:_" for top in tops]
    )
    find = "import sys; from waggle_calls.names import find; find(sys.argv[1].replace('::', ':'))"
    return "\n".join(shlex.join(["python", "-c", find, name]) for name in names if name) or ":"


def _offered(draft: Draft, top: Path, options: ProjectOptions) -> Files:
    links = links_of(draft.workspace)
    folders = {
        str(folder)
        for each in set(map(os.path.dirname, draft.workspace))
        for folder in PurePosixPath(each, "_").parents
    }
    homes = [each for each in sorted(folders) if each == "." or _is_a_submodule(top / each)]
    entries = [from_top(home, entry) for home in homes for entry in list_ignored(top / home)]
    names = [name for entry in entries for name in _files_in(top, entry)]
    names = [name for name in names if name not in draft.workspace and not lies_in(name, links)]
    words = _words_of(draft, options) if names else set()
    inputs, offered, room = {content for content, _ in draft.judge_files.values()}, {}, 4 * _LARGEST
    for name in names:
        path = PurePosixPath(name)
        if _is_named(path.stem, words) or (str(path.parent) not in folders and _is_named(path.parent.name, words)):
            with suppress(RefusedFile):
                file = read_regular(top / name, name, min(room, _LARGEST), exactly=True)
                if not (file[0] in inputs or file[0].startswith(b"\x7fELF")):
                    offered[name], room = file, room - len(file[0])
    secrets = may_be_secret(top, offered)
    return {name: file for name, file in offered.items() if name not in secrets}


def _is_a_submodule(folder: Path) -> bool:
    return os.path.exists(folder / ".git") and folder.resolve() == folder


def _files_in(top: Path, entry: str) -> Iterator[str]:
    if _BUILT.search(entry) or (top / entry).is_symlink():
        return
    found = [] if (top / entry).is_dir() else [entry]
    for folder, inner, files in os.walk(top / entry):
        if _MARKS_A_TOOLS_FOLDER & {*inner, *files}:
            inner[:], files = [], []
        inner[:] = [each for each in inner if not _BUILT.search(each)]
        found += [os.path.relpath(os.path.join(folder, each), top) for each in files if not _BUILT.search(each)]
        if len(found) > _MOST_IN_A_FOLDER:
            return
    yield from sorted(found)


def _words_of(draft: Draft, options: ProjectOptions) -> set[bytes]:
    texts = [text for name, (text, _) in regular_files(draft.workspace).items() if not name.endswith("ignore")]
    commands = options.command, options.suite, options.call, draft.run.setup, draft.run.check
    texts += [os.fsencode(command) for command in commands if command]
    return {word for text in texts if b"\0" not in text[:1000] for word in _WORD.findall(text)}


def _is_named(name: str, words: set[bytes]) -> bool:
    return words.issuperset(_WORD.findall(os.fsencode(name)))
