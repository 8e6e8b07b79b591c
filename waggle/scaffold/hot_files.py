"""Chooses the editable files for a user who has named none: the project's own code in which the time is spent."""

import glob
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import PurePosixPath

from evidence_board.results.profiles import show_profile
from tasks.fs.editable import MAX_FILE_SIZE, MAX_SNAPSHOT_FILES, is_editable
from tasks.fs.folders import Files
from tasks.fs.kinds import is_the_product
from tasks.fs.places import from_top, project_folder, within
from tasks.fs.stand_ins import regular_files
from tasks.profilers.registry import COMPILED, JAVASCRIPT, PYTHON
from tasks.sandbox.base import Sandbox
from verifier.api import NoProfile, Taken, summarize
from waggle.errors import BadInput
from waggle.scaffold.draft import Draft
from waggle.scaffold.sources import some_of
from waggle.scaffold.trial import TrialFailed, profile_of

MOST_FILES = 20
_SMALLEST_SHARE = 0.01
_C_FAMILY = {".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx"}


def named_files(command: str, files: Collection[str], folder: str = "") -> set[str]:
    """Return the files that a command in this folder names. After a `cd`, it names them by the end of their path."""
    words = {str(PurePosixPath(word)) for word in re.findall(r"[\w./+-]+", command)}
    words |= {f"{module.replace('.', '/')}.py" for module in re.findall(r"python[\d.]* +-m +([\w.]+)", command)}
    paths = {word: from_top(folder, word) for word in words}
    ends = tuple(f"/{word}" for word in words if "." in word[1:] and (paths[word] not in files or "cd " in command))
    named = set(paths.values())
    return {name for name in files if name in named or f"/{name}".endswith(ends)}


def own_sources(
    workspace: Files, timed: str, calls: str | None, check: str | None = None, folder: str = ""
) -> list[str]:
    """Return globs for all the code that could be editable. That is never a test, or a file that a command runs."""
    files, project = regular_files(workspace), project_folder(folder, workspace)
    near = within(project, files)
    named = named_files(" ".join([timed, *re.findall(r"(?:python[\d.]*|node) +\S+", check or "")]), files, folder)
    is_a_package = not timed.strip() and not {"pyproject.toml", "setup.py"}.isdisjoint(near)
    if calls or is_a_package or re.search(r"python|pytest|\basv\b|\.py\b", timed):
        has_extension = re.search(rb"Extension\w*\(|cythonize|ext_modules", near.get("setup.py", (b"", False))[0])
        kinds = PYTHON | _C_FAMILY if has_extension else frozenset({".py"})
    elif re.search(r"\b(?:node|npm|npx)\b", timed):
        kinds = JAVASCRIPT
    elif re.search(r"\bjava\b|\bmvn\b", timed):
        kinds = frozenset({".java"})
    else:
        kinds = max(
            COMPILED,
            frozenset({".py"}),
            JAVASCRIPT,
            key=lambda kinds: (_bytes_of(kinds, near), _bytes_of(kinds, files)),
        )
    of_a_kind = [name for name in files if PurePosixPath(name).suffix in kinds and is_editable(name, ["**"])]
    chosen = {name for name in of_a_kind if name not in named and is_the_product(name, project)}
    chosen = {name for name in chosen if len(files[name][0]) <= MAX_FILE_SIZE}
    if len(chosen) > MAX_SNAPSHOT_FILES and project:
        chosen = {name for name in chosen if name.startswith(f"{project}/")}
    if not 1 <= len(chosen) <= MAX_SNAPSHOT_FILES:
        count = f"{len(chosen):,} source files, over {MAX_SNAPSHOT_FILES:,}" if chosen else "no other source file"
        raise BadInput(f"beside its tests and what is timed, the project has {count}; name the files with --edit GLOB.")
    mixed = {_siblings(name) for name in of_a_kind if name not in chosen}
    return sorted({name if _siblings(name) in mixed else _siblings(name) for name in chosen})


def _bytes_of(kinds: frozenset[str], files: Files) -> int:
    own = filter(is_the_product, files)
    return sum(len(files[name][0]) for name in own if PurePosixPath(name).suffix in kinds)


def _siblings(name: str) -> str:
    path = PurePosixPath(name)
    return str(PurePosixPath(glob.escape(str(path.parent))) / f"*{path.suffix}")


def narrow_to_hot_files(draft: Draft, sandbox: Sandbox) -> Draft:
    """Keep only those editable files that the profile shows at work. Without a profile, keep all."""
    try:
        profile, stacks = profile_of(draft, sandbox)
    except NoProfile as advice:
        return draft.noting(f"All of its source is editable, because there is no profile: {advice}.")
    except TrialFailed:  # The baseline's verification says why, and may cure it.
        return draft.noting("All of its source is editable, because it could not be run for a profile.")
    sources = draft.editable_files
    at_work = Counter[str]()
    for stack, count in stacks.items():
        at_work.update(dict.fromkeys({f.file for f in stack if f.file in sources and f.function != "<module>"}, count))
    hottest = [spot.path for spot in profile.spots if spot.share >= _SMALLEST_SHARE]
    busy = [name for name, count in at_work.most_common() if count >= _SMALLEST_SHARE * profile.samples]
    if not (hot := list(dict.fromkeys([*hottest, *busy]))[:MOST_FILES]):
        raise BadInput(
            f"under {_SMALLEST_SHARE:.0%} of the time is spent in the project's own source, apart from its tests "
            "and the files that the command names. Give it more work, or name the files with --edit GLOB."
        )
    stems = {PurePosixPath(name).stem for name in hot if PurePosixPath(name).suffix in _C_FAMILY}
    hot += [name for name in sources if name not in hot and PurePosixPath(name).stem in stems and ".h" in name]
    narrowed = summarize(stacks, profile.profiler, {name: sources[name] for name in hot})
    draft = draft.noting(f"Agents may change the files where the time goes: {some_of(hot)}.\n{show_profile(narrowed)}")
    return replace(draft, editable=tuple(sorted(hot)), profile=Taken(narrowed, stacks))
