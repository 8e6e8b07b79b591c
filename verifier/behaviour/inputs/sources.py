"""Finds the files that a command reads: those of its cases, or else the data in its workspace."""

import hashlib
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import PurePosixPath

from anyio import to_thread

from tasks.errors import RefusedFile
from tasks.fs.folders import lies_in, read_folder
from tasks.fs.kinds import is_the_product
from tasks.fs.places import from_folder
from tasks.fs.stand_ins import regular_files
from verifier.behaviour.inputs.answers import Input, opened_by
from verifier.behaviour.version import Version
from verifier.execution.cases import SPLITS, Case
from verifier.execution.run import MAX_INPUT, input_of

_MOST_SOURCES = 3
"""Each costs some runs to cut down, and cases of one task are much alike."""
_CODE = re.compile(
    r"\.(?:py[ixd]?|pxd|[ch](?:c|h|pp|xx)?|inc|s|rs|go|[cm]?[jt]sx?|java|kt|scala|clj|cs|swift|(?:ba|z)?sh|awk|sed|rb"
    r"|p[lm]|php|lua|tcl|r|jl|ml|hs|exs?|erl|nim|zig|f\d*|cu|cl|sql|jq|so|a|o|jar|class|wasm|node)$",
    re.IGNORECASE,
)
_SETTINGS = re.compile(
    r"(?:^|/)(?:\.|(?:GNUm|[Mm])akefile$|CMake|go\.(?:mod|sum|work)$|(?:package|[jt]sconfig)[^/]*\.json$|pom\.xml$)"
    r"|\.(?:ini|cfg|lock|mk|cmake|gradle|pth)$|(?:^|/)(?:pyproject|Cargo)\.toml$|\.(?:egg|dist)-info/"
)
"""What tools read, on their way to starting the program."""


def open_cases(old: Version, new: Version) -> list[Case]:
    """Return the cases that a witness may come from. Between two revisions there is no agent to hide any from."""
    context = old.context
    if new.context.prepared is context.prepared or not context.prepared.spec.judge.inputs:
        return context.cases("dev")
    # The deal is new each time, and the answer should not be.
    return sorted((case for split in SPLITS for case in context.cases(split)), key=lambda case: case.source or "")


def edited_data(old: Version, new: Version) -> frozenset[str]:
    """Return the data files that are part of the change, and so are no input to it."""
    if old.context.prepared.spec.holds_out_cases:
        return frozenset()
    return frozenset(name for name in _data_files(old) if old.files[name] != new.files.get(name))


async def find_sources(old: Version, cases: list[Case], edited: Collection[str]) -> list[Input]:
    """Return the inputs as they are, at their whole size."""
    prepared, sources = old.context.prepared, []
    for case in cases[:_MOST_SOURCES]:
        files = {}
        if prepared.spec.holds_out_cases:
            with suppress(RefusedFile):
                files = dict(await to_thread.run_sync(read_folder, await input_of(old.context, case), MAX_INPUT))
        else:
            files = {name: old.files[name] for name in await _data_read(old, case) if name not in edited}
        contents = {name: content for name, (content, _) in sorted(files.items()) if not _is_a_pickle(content)}
        if contents:
            sources.append(Input(case, contents, has_the_rest=len(contents) < len(files)))
    return sources


async def _data_read(old: Version, case: Case) -> list[str]:
    async def find() -> list[str]:
        data = _data_files(old)
        opened = await opened_by(old, case) if data else {}
        # A file with another hash was written by the build or by the run.
        return [name for name in data if opened.get(name) == hashlib.sha256(old.files[name][0]).hexdigest()]

    return await old.context.prepared.once(("data read", case), find)


def _data_files(version: Version) -> list[str]:
    """A table that lies among the project's code is part of the program, and a right change may build it in."""
    files, run = regular_files(version.files), version.context.prepared.spec.run
    code = {name for name, (content, _) in files.items() if _CODE.search(name) or content.startswith(b"#!")}
    packages = {str(PurePosixPath(name).parent) for name in code if is_the_product(name)}
    return [
        name
        for name, (content, _) in files.items()
        if not (name in code or _SETTINGS.search(name) or content.startswith(b"\x7fELF"))
        and (from_folder(run.folder, name) in run.command or not (is_the_product(name) and lies_in(name, packages)))
    ]


def _is_a_pickle(content: bytes) -> bool:
    """Python's values are varied as the arguments of calls."""
    return content.startswith((b"\x80\x04", b"\x80\x05")) and content.endswith(b".")
